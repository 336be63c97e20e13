"""fewfit export"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The .onnx file, or with --web a folder.")
    ],
    web: Annotated[
        bool, typer.Option("--web", help="Add a page and a module that run it in a browser.")
    ] = False,
    int8: Annotated[
        bool, typer.Option("--int8", help="Smaller, and for a transformer faster.")
    ] = False,
    check: Annotated[
        list[Path] | None, typer.Option(help="Your own images to check the export on, too.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Write the whole classifier as one ONNX file, checked against the model."""
    from fewfit.workflows.export import export

    done = export(model, output, int8=int8, web=web, check=check)
    text = (
        f"Wrote {output} ({done.size_mb:.1f} MB). On {done.images} images its probabilities "
        f"differ from the model's by {done.mean_difference:.4f} on average."
    )
    if changed := round((1 - done.same_label) * done.images):
        text += f" It gives {changed} of them another label."
    if web:
        text += (
            "\nTo try it, run this in that folder, and open http://127.0.0.1:8000\n"
            "  npm install\n  python -m http.server --bind 127.0.0.1"
        )
    show(as_json, {"output": output, "int8": int8, "web": web, **asdict(done)}, text)
