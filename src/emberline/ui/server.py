"""Puts the pages, the REST API and the guard together, and runs them on a socket that is already listening."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import socket
from collections.abc import Iterable

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from emberline.config import ui as config
from emberline.config.setting import Settings
from emberline.insight.logs.source import LogError
from emberline.ui import pages, rest
from emberline.ui.buffer import EventBuffer
from emberline.ui.catalog import Catalog, UnknownRunError
from emberline.ui.controls import Controls
from emberline.ui.guard import Guard
from emberline.ui.live_catalog import LiveCatalog

_CATCH_UP_S = 0.5


def build_app(catalog: Catalog, token: str | None = None, allowed_hosts: Iterable[str] = ()) -> ASGIApp:
    routes = [
        Mount("/api/v1", routes=rest.routes(catalog)),
        Mount("/static", StaticFiles(packages=[("emberline.ui", "static")])),
        *(pages.live_routes(catalog) if isinstance(catalog, LiveCatalog) else pages.history_routes(catalog)),
    ]
    refusals = dict.fromkeys((HTTPException, UnknownRunError, LogError), pages.refusal)
    return Guard(Starlette(routes=routes, exception_handlers=refusals), token, allowed_hosts)


def build_server(app: ASGIApp) -> uvicorn.Server:
    """A server that leaves the process's logging and event loop policy alone, since they are the user's."""
    options = uvicorn.Config(
        app, log_config=None, lifespan="off", ws="none", http="h11", proxy_headers=False, server_header=False
    )
    return uvicorn.Server(options)


def serve_live(
    listener: socket.socket, stop_signal: socket.socket, settings: Settings, buffer: EventBuffer, controls: Controls
) -> None:
    """Serves until `stop_signal` becomes readable."""
    logging.getLogger("uvicorn").setLevel(logging.getLogger("uvicorn").level or logging.WARNING)
    catalog = LiveCatalog(settings, buffer, controls)
    hosts = (*settings[config.UI_ALLOWED_HOSTS], settings[config.UI_HOST])
    server = build_server(catalog.watchers.around(build_app(catalog, settings[config.UI_TOKEN], hosts)))

    stopped = asyncio.Event()

    async def stop_when_told() -> None:
        asyncio.get_running_loop().add_reader(stop_signal, stopped.set)
        await stopped.wait()
        asyncio.get_running_loop().remove_reader(stop_signal)
        await catalog.close()
        server.should_exit = True

    async def serve() -> None:
        await asyncio.gather(server.serve([listener]), _keep_up(catalog, stopped), stop_when_told())

    asyncio.run(serve())


async def _keep_up(catalog: LiveCatalog, stopped: asyncio.Event) -> None:
    """Empties the buffer even when nobody is looking any more."""
    while not stopped.is_set():
        await run_in_threadpool(catalog.catch_up)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(stopped.wait(), _CATCH_UP_S)
