"""fewfit serve"""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fewfit.cli.shared import Device, Json, Model, Seed, show


def register(app: typer.Typer) -> None:
    app.command()(serve)


def serve(
    model: Model,
    images: Annotated[Path | None, typer.Argument(help="Unlabelled images to label.")] = None,
    photos: Annotated[
        Path | None, typer.Option(help="The training images, to show beside each answer.")
    ] = None,
    predict_only: Annotated[
        bool, typer.Option("--predict-only", help="Let nobody label, refit or save.")
    ] = False,
    host: Annotated[str, typer.Option(help="Any but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Start a local page to try and teach a model, and an HTTP API."""
    from fewfit.web.server import serve

    def announce(url: str, token: str | None) -> None:
        page = f"{url}/?token={token}" if token else url
        show(as_json, {"url": url, "token": token}, f"Open {page}\nStop with Ctrl-C.")
        sys.stdout.flush()

    serve(
        model,
        images,
        photos=photos,
        predict_only=predict_only,
        host=host,
        port=port,
        seed=seed,
        device=device,
        announce=announce,
    )
