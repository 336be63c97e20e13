"""fewfit push"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Json, show


def register(app: typer.Typer) -> None:
    app.command()(push)


def push(
    model: Annotated[Path, typer.Argument(help="The model's folder.")],
    name: Annotated[str, typer.Argument(metavar="OWNER/NAME", help="Its repository on the hub.")],
    public: Annotated[bool, typer.Option("--public", help="Let anyone download it.")] = False,
    teachable: Annotated[
        bool,
        typer.Option("--teachable", help="Also upload its images' features and file names."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Upload a model to the Hugging Face Hub, with a model card. It is private unless you say."""
    from fewfit.workflows.push import push

    done = push(model, name, public=public, teachable=teachable)
    text = (
        f"Pushed {done.size_mb:.1f} MB to {done.url}, which is "
        f"{'private' if done.private else 'public'}. Use it with:\n"
        f"  fewfit predict {done.name} IMAGES"
    )
    show(as_json, asdict(done), text)
