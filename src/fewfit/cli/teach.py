"""fewfit teach"""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed


def register(app: typer.Typer) -> None:
    app.command()(teach)


def teach(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    data: Annotated[Path, typer.Argument(help="More labelled images, of any classes.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save here, and leave MODEL as it is.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Add images or classes to a model, without its first photos."""
    from fewfit.cli.wording import show_fit
    from fewfit.workflows.teach import teach

    taught = teach(model, data, output=output or model, seed=seed, device=device)
    show_fit(taught, output or model, as_json)
