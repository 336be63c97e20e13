"""Who may ask, and how much they may send. Decided from the headers, before any body is read."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_BYTES, MAX_JSON_BYTES = 256_000_000, 64_000
_UPLOAD_PATHS = ("/predict", "/labels")
_COOKIE = "fewfit-token"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token, a request must name loopback as its host.

    That stops a web page whose own name has been pointed at this machine. With a token any name
    will do, since such a page does not have the token.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        early = self._check_caller(request) or _check_size(request)
        await (early or self._app)(scope, receive, send_with_headers)

    def _check_caller(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            return _refusal(403, "Requests from other sites are refused.")
        if not self._token:
            is_local = is_loopback(_host_name(host))
            return None if is_local else _refusal(403, "Call this server localhost or 127.0.0.1.")
        if request.scope["path"] == "/" and self._is_token(request.query_params.get("token", "")):
            response = RedirectResponse("/", 303)
            response.set_cookie(_COOKIE, self._token, httponly=True)
            return response
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(request.cookies.get(_COOKIE, "")):
            return None
        advice = "Open the address that `fewfit serve` printed, or send its token as a Bearer."
        return JSONResponse({"detail": advice}, 401, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), (self._token or "").encode())


def _check_size(request: Request) -> Response | None:
    length = request.headers.get("content-length", "0")
    if "transfer-encoding" in request.headers or not length.isdecimal():
        return _refusal(411, "Send a Content-Length.")
    limit = MAX_UPLOAD_BYTES if request.scope["path"] in _UPLOAD_PATHS else MAX_JSON_BYTES
    if int(length) > limit:
        return _refusal(413, f"The request is over the limit of {limit / 1e6:g} MB. Send less.")
    return None


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _refusal(status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)
