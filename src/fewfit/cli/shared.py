"""The options and the output that all commands have in common."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Model = Annotated[
    Path, typer.Argument(help="A model's folder, an exported .onnx file, or hf-hub:OWNER/NAME.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed for every random choice.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Ray = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Work on a running Ray cluster: HOST:PORT, or auto."),
]


def show(as_json: bool, result: Mapping[str, Any], text: str) -> None:
    """Print a command's result on standard output."""
    print(json.dumps(result, default=str, allow_nan=False) if as_json else text)
