"""The UI on real loopback sockets."""

import contextlib
import threading
from unittest.mock import Mock

import httpx

from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.ui.address import listen, url_of
from emberline.ui.controls import Controls
from emberline.ui.history import HistoryCatalog
from emberline.ui.live import start_ui
from emberline.ui.server import build_app, build_server


def client_of(url):
    return httpx.Client(base_url=url, trust_env=False, verify=False, timeout=120)


@contextlib.contextmanager
def history(folder):
    """A client of a history server for that folder."""
    server = build_server(build_app(HistoryCatalog(str(folder))))
    with listen("127.0.0.1", 0, None, token_option="") as listener, client_of(url_of(listener)) as client:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield client
        finally:
            server.should_exit = True
            thread.join()


@contextlib.contextmanager
def live(script, settings=None):
    """A client of a live UI that has seen the script's events, with its `bus` and mock `controls` attached."""
    bus, controls = EventBus(), Mock(spec=Controls)
    controls.pending_reason.return_value = controls.waiting_tasks.return_value = None
    ui = start_ui(Settings({"spark.ui.port": "0"} | (settings or {})), bus, controls)
    try:
        for event in script.events:
            bus.publish(event)
        with client_of(ui.url) as client:
            client.bus, client.controls = bus, controls
            yield client
    finally:
        ui.stop()
