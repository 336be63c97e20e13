"""Listen, and serve a model or a folder."""

import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI

from fewfit.errors import InputError
from fewfit.web.app import build_app
from fewfit.web.guard import is_loopback
from fewfit.web.opening import Options, open_session


def open_app(
    subject: Path, images: Path | None = None, *, token: str | None = None, **options: Any
) -> FastAPI:
    """The ASGI application. Without a token it answers only under a loopback name.

    `subject` is a model, or else the images. `options` are the fields of `opening.Options`.
    """
    opened, labelling = open_session(subject.expanduser(), images, Options(**options))
    return build_app(subject.resolve().name, opened, labelling, token)


def token_for(host: str) -> str | None:
    """FEWFIT_TOKEN if it is set; otherwise a new token for any address but loopback."""
    token = os.environ.get("FEWFIT_TOKEN")
    if token and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise InputError("FEWFIT_TOKEN needs 16 or more letters, digits, or any of . _ ~ -")
    return token or (None if is_loopback(host) else secrets.token_urlsafe(24))


def serve(
    subject: Path,
    images: Path | None = None,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    announce: Callable[[str, str | None], None],
    **options: Any,
) -> None:
    """Run until interrupted. `announce` gets the address and the token once it is listening."""
    token = token_for(host)
    with _listen(host, port) as listener:
        app = open_app(subject, images, token=token, **options)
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
