"""`emberline history`: the web UI and REST API for a folder of event logs."""

from __future__ import annotations

import contextlib

import click

from emberline.errors import EmberlineError

TOKEN_VARIABLE = "EMBERLINE_UI_TOKEN"


@click.command("history")
@click.argument("folder", metavar="DIR")
@click.option("--port", type=click.IntRange(0, 65535), default=18080, show_default=True, help="Or the next free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="Any address but loopback needs a token.")
@click.option("--token", envvar=TOKEN_VARIABLE, show_envvar=True, help="A secret that every request must carry.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another host name to answer to, such as a proxy's.")
def command(folder: str, port: int, host: str, token: str | None, allow_host: tuple[str, ...]) -> None:
    """Browse finished runs, Emberline's or Spark's.

    DIR is a folder of event logs, or one log, on disk or at any fsspec URL.
    """
    from emberline.ui.address import listen, url_of
    from emberline.ui.history import HistoryCatalog
    from emberline.ui.server import build_app, build_server

    try:
        catalog = HistoryCatalog(folder)
        listener = listen(host, port, token, token_option=f"{TOKEN_VARIABLE} (or --token)")
    except EmberlineError as error:
        raise click.ClickException(str(error)) from None
    click.echo(f"Serving at {url_of(listener)}  (Ctrl-C stops)")
    with listener, contextlib.suppress(KeyboardInterrupt):
        build_server(build_app(catalog, token, (*allow_host, host))).run([listener])
