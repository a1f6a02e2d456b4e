"""Decides which requests the server answers at all, and tells browsers to run nothing but its own files.

Other web sites can make a browser send requests here, even to loopback. The Host check stops those that point a name
of theirs at this machine, and the Origin check those that post a form.
"""

from __future__ import annotations

import hashlib
import hmac
import ipaddress
import re
import socket
from collections.abc import Iterable
from urllib.parse import unquote, unquote_plus

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+))(?::\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    """ASGI middleware. Without a token it answers to loopback names only; with one, to this machine's too."""

    def __init__(self, app: ASGIApp, token: str | None, allowed_hosts: Iterable[str]) -> None:
        self._app = app
        self._token = token
        self._names = {"localhost", *(name.lower() for name in allowed_hosts)}
        if token:
            self._names.add(socket.gethostname().lower())
            # A cookie goes to every port of a host, so it holds a digest, under a name that other tokens don't share.
            self._cookie = hashlib.sha256(f"cookie {token}".encode()).hexdigest()
            self._cookie_name = "emberline-" + hashlib.sha256(self._cookie.encode()).hexdigest()[:8]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = Request(scope)
        answer = self._check_host(request) or self._check_token(request) or _check_origin(request)
        await (answer or self._app)(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> Response | None:
        match = _HOST.fullmatch(request.headers.get("host", "").lower())
        if match and self._answers_to(match[1] or match[2]):
            return None
        remedy = "List it in spark.emberline.ui.allowedHosts, or pass --allow-host to `emberline history`."
        return PlainTextResponse(f"This server does not answer to that host name. {remedy}", 400)

    def _answers_to(self, name: str) -> bool:
        if name in self._names:
            return True
        try:
            return ipaddress.ip_address(name).is_loopback or self._token is not None
        except ValueError:
            return False

    def _check_token(self, request: Request) -> Response | None:
        if self._token is None:
            return None
        if (query := _without_token(request.url.query, self._token)) is not None:
            return None if request.scope["path"].startswith("/api/") else self._sign_in(request, query)
        if _same(request.headers.get("authorization", ""), f"Bearer {self._token}"):
            return None
        if _same(request.cookies.get(self._cookie_name, ""), self._cookie):
            return None
        remedy = (
            "Add ?token=TOKEN to the address, with %23 for any #, or send the header `Authorization: Bearer TOKEN`."
        )
        return PlainTextResponse(f"This server needs its token. {remedy}", 401, {"WWW-Authenticate": "Bearer"})

    def _sign_in(self, request: Request, query: str) -> Response:
        """Swaps the token in the address for a cookie, so that it stays out of bookmarks and screenshots."""
        response = RedirectResponse("/" + request.url.path.lstrip("/\\") + (f"?{query}" if query else ""), 303)
        response.set_cookie(self._cookie_name, self._cookie, httponly=True, samesite="lax")
        return response


def _without_token(query: str, token: str) -> str | None:
    """The rest of a query that has the token, whether that was encoded or pasted as it is, with any + & or %."""
    fields = query.split("&")
    start = next((index for index, field in enumerate(fields) if field.startswith("token=")), len(fields))
    for end in (start + 1, start + 1 + token.count("&")):
        given = "&".join(fields[start:end]).removeprefix("token=")
        if any(_same(reading, token) for reading in (given, unquote(given), unquote_plus(given))):
            return "&".join(fields[:start] + fields[end:])
    return None


def _check_origin(request: Request) -> Response | None:
    if request.method in ("GET", "HEAD"):
        return None
    if request.headers.get("origin", "").partition("://")[2].lower() == request.headers["host"].lower():
        return None
    return PlainTextResponse("Only this server's own pages may post to it: the Origin header must name it.", 403)


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode(errors="replace"))
