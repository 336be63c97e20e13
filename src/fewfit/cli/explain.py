"""fewfit explain"""

from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(explain)


def explain(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    images: Annotated[list[Path], typer.Argument(help="Images, folders, zips or tables.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the maps.")],
    label: Annotated[
        str | None,
        typer.Option("--class", metavar="CLASS", help="Map this class, not the predicted one."),
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Draw heat maps of what spoke for each image's predicted class, or for another."""
    from fewfit.workflows.explain import write_explanations

    rows = write_explanations(model, images, output, label=label, device=device)
    lines = [
        f"{row['path']}: {row['label']} ({row['confidence']:.0%}), {output / row['map']}"
        if row["map"]
        else f"{row['path']}: unreadable ({row['reason']})"
        for row in rows
    ]
    show(as_json, {"output": output, "explanations": rows}, "\n".join(lines))
