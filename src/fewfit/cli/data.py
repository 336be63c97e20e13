"""`fewfit data list | get | augment`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Json, Seed, show


def register(app: typer.Typer) -> None:
    data = typer.Typer(
        help="List, download and augment data sets.", no_args_is_help=True, rich_markup_mode=None
    )
    data.command("list")(list_)
    data.command()(get)
    data.command()(augment)
    app.add_typer(data, name="data")


def list_(as_json: Json = False) -> None:
    """List the data sets that are known by name."""
    from fewfit.workflows.data import as_table, list_datasets

    datasets = list_datasets()
    show(as_json, {"datasets": [asdict(dataset) for dataset in datasets]}, as_table(datasets))


def get(
    name: Annotated[str, typer.Argument(help="A name from `fewfit data list`.")],
    as_json: Json = False,
) -> None:
    """Download a data set from its official source, and print where it is."""
    from fewfit.workflows.data import get_dataset

    path = get_dataset(name)
    show(as_json, {"name": name, "path": path}, str(path))


def augment(
    data: Annotated[Path, typer.Argument(help="Class folders, a label table, a zip or a name.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    longest: Annotated[
        int, typer.Option(min=8, help="Shrink the copies to at most this many pixels a side.")
    ] = 1024,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write each training image with twelve rotated, noisy copies that stay grouped with it."""
    from fewfit.workflows.augment import augment

    done = augment(data, output, longest=longest, seed=seed)
    show(as_json, asdict(done), done.summary())
