"""Lets open pages see how the application ended.

The server goes with the application, so a page that only polls never learns the outcome of the last job. Each open page
therefore leaves one request waiting, which is answered on the way out. A page that is still loading has not done so
yet, as when a click on Cancel is what ends the program, and the server stays a moment for that one.
"""

from __future__ import annotations

import asyncio
import contextlib
import time

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

_MOST_PER_CLIENT = 4  # a browser makes six connections to a server, and polls and clicks need the others
_LOADING_S = 3.0


class Watchers:
    """For the server's event loop only."""

    def __init__(self) -> None:
        self._waiting: dict[asyncio.Future[bool], str] = {}  # the oldest first, each with its client's address
        self._has_ended = False
        self._loaded = asyncio.Event()  # set once the page that was last opened is watching
        self._loading_until = 0.0

    def __bool__(self) -> bool:
        return bool(self._waiting) or (not self._loaded.is_set() and time.monotonic() < self._loading_until)

    def around(self, app: ASGIApp) -> ASGIApp:
        """The same application, but noting when a browser opens a page."""

        async def noting(scope: Scope, receive: Receive, send: Send) -> None:
            if not self._has_ended and "text/html" in Request(scope).headers.get("accept", ""):
                self._loading_until = time.monotonic() + _LOADING_S
                self._loaded.clear()
            await app(scope, receive, send)

        return noting

    async def until_end(self, request: Request) -> bool:
        """False if the client goes first, or has opened so many newer pages that this one must give way."""
        self._loaded.set()
        if self._has_ended:
            return True
        client = request.client.host if request.client else ""
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting[answer] = client
        for older in [one for one, whose in self._waiting.items() if whose == client][:-_MOST_PER_CLIENT]:
            self._release(older, False)
        leaving = asyncio.create_task(_disconnection(request))
        leaving.add_done_callback(lambda _: self._release(answer, False))
        try:
            return await answer
        finally:
            leaving.cancel()

    async def end(self) -> None:
        """Returns when the server may go."""
        self._has_ended = True
        for answer in list(self._waiting):
            self._release(answer, True)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._loaded.wait(), self._loading_until - time.monotonic())

    def _release(self, answer: asyncio.Future[bool], has_ended: bool) -> None:
        self._waiting.pop(answer, None)
        if not answer.done():
            answer.set_result(has_ended)


async def _disconnection(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
