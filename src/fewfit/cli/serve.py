"""fewfit serve"""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Seed, show
from fewfit.cli.sort import Backbone, Classes, Effort, Link, split_names


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    subject: Annotated[
        Path,
        typer.Argument(
            metavar="IMAGES|MODEL", help="Images with no labels, or a model's folder or export."
        ),
    ],
    images: Annotated[Path | None, typer.Argument(help="With a model: images to label.")] = None,
    classes: Classes = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Where the page may save the model.")
    ] = None,
    sorted_output: Annotated[
        Path | None, typer.Option("--sorted", help="Where the page may write sorted folders.")
    ] = None,
    link: Link = False,
    photos: Annotated[
        Path | None, typer.Option(help="A model's training images, to show and correct.")
    ] = None,
    predict_only: Annotated[
        bool, typer.Option("--predict-only", help="Let nobody label, refit or save.")
    ] = False,
    effort: Effort = None,
    backbone: Backbone = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Start a local page to label and sort images or try a model, and an HTTP API."""
    from fewfit.web.server import serve

    def announce(url: str, token: str | None) -> None:
        shown = "YOUR_FEWFIT_TOKEN" if os.environ.get("FEWFIT_TOKEN") else token  # logs are kept
        page = f"{url}/?token={shown}" if token else url
        show(as_json, {"url": url, "token": token}, f"Open {page}\nStop with Ctrl-C.")
        sys.stdout.flush()

    serve(
        subject,
        images,
        classes=split_names(classes) if classes else (),
        output=output,
        sorted_output=sorted_output,
        link=link,
        photos=photos,
        predict_only=predict_only,
        effort=effort,
        backbone=backbone,
        host=host,
        port=port,
        seed=seed,
        device=device,
        announce=announce,
    )
