"""`fewfit train`."""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show
from fewfit.extras import require


def register(app: typer.Typer) -> None:
    app.command()(train)


def train(
    recipe: Annotated[
        str,
        typer.Argument(
            help="A TOML file, or omniglot-hard, omniglot-common, mini-imagenet or "
            "tiered-imagenet; add -quick for a schedule that suits a processor. Also "
            "conv4-mini-imagenet, and a rival's, such as omniglot-hard-maml."
        ),
    ],
    data: Annotated[Path, typer.Option(help="The benchmark's folder or archive.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    overrides: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, as in meta.tau=0.3."),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Pre-train and meta-train an encoder. The same command again resumes the run."""
    from fewfit.training.recipe import load_recipe

    # A mistyped recipe is refused before torch has loaded.
    settings = load_recipe(recipe, overrides or ())
    require("torch", "Training")

    from fewfit.workflows.train import train as run_training

    run = run_training(settings, data, output, seed=seed, device=device)
    show(as_json, {"run": output, **run.model_dump(mode="json")}, f"{run}\nSaved in {output}")
