"""Open a model and serve it."""

import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from fewfit.classifier.classifier import Classifier
from fewfit.errors import InputError
from fewfit.web.serving import warm_up
from fewfit.web.session import Labelling, stamp_of
from fewfit.workflows.saving import load

if TYPE_CHECKING:
    from fastapi import FastAPI

_EXTRA = ("fastapi", "python_multipart", "uvicorn")


def open_app(
    model: Path,
    images: Path | None = None,
    *,
    photos: Path | None = None,
    predict_only: bool = False,
    token: str | None = None,
    seed: int = 0,
    device: str = "auto",
) -> "FastAPI":
    """The ASGI application. Without a token it answers only under a loopback name."""
    _check_extra()
    from fewfit.web.app import build_app

    folder = model.expanduser().absolute()
    stamp = stamp_of(folder)
    opened, labelling = load(model, device=device), None
    if (images or photos) and (predict_only or not isinstance(opened, Classifier)):
        raise InputError(
            "An exported file, or --predict-only, offers no labelling and shows no folder. "
            "Give the model's folder to label images."
        )
    warm_up(opened)
    if isinstance(opened, Classifier) and not predict_only:
        labelling = Labelling(opened, folder, stamp, images, photos, seed)
    return build_app(model.resolve().name, opened, labelling, token)


def token_for(host: str) -> str | None:
    """FEWFIT_TOKEN if it is set; otherwise a new token for any address but loopback."""
    from fewfit.web.guard import is_loopback

    token = os.environ.get("FEWFIT_TOKEN")
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise InputError("FEWFIT_TOKEN needs 16 or more letters, digits, or any of . _ ~ -")
    return token or (None if is_loopback(host) else secrets.token_urlsafe(24))


def serve(
    model: Path,
    images: Path | None = None,
    *,
    photos: Path | None = None,
    predict_only: bool = False,
    host: str = "127.0.0.1",
    port: int = 8000,
    seed: int = 0,
    device: str = "auto",
    announce: Callable[[str, str | None], None],
) -> None:
    """Run until interrupted. `announce` gets the address and the token once it is listening."""
    _check_extra()
    import uvicorn

    token = token_for(host)
    with _listen(host, port) as listener:
        app = open_app(
            model,
            images,
            photos=photos,
            predict_only=predict_only,
            token=token,
            seed=seed,
            device=device,
        )
        name = socket.gethostname() if host in ("0.0.0.0", "::") else host
        name = f"[{name}]" if ":" in name else name
        announce(f"http://{name}:{listener.getsockname()[1]}", token)
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=10)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port or --host."
        ) from error
    # Connections inherit it. Otherwise each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _check_extra() -> None:
    if not all(map(find_spec, _EXTRA)):
        raise InputError('Serving needs an extra. Install it with: pip install "fewfit[serve]"')
