"""The UI of a running application, which costs next to nothing until someone opens it.

Starting it binds a port and subscribes a buffer to the bus. The web server, the templates and the status store are
imported only when the first connection arrives, so nothing that this module imports may be heavy.
"""

from __future__ import annotations

import contextlib
import logging
import selectors
import socket
import threading

from emberline.config import ui as config
from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.ui.address import listen, url_of
from emberline.ui.buffer import EventBuffer
from emberline.ui.controls import Controls

log = logging.getLogger("emberline.ui")

_STOP_WAIT_S = 5.0


class LiveUi:
    def __init__(self, settings: Settings, bus: EventBus, controls: Controls) -> None:
        self._settings = settings
        self._bus = bus
        self._controls = controls
        self._buffer = EventBuffer(settings[config.UI_RETAINED_JOBS], settings[config.UI_RETAINED_TASKS])
        for switch in (config.UI_KILL_ENABLED, config.UI_THREAD_DUMPS):
            settings[switch]  # a bad value is reported now, not to the first visitor
        self._listener = listen(
            settings[config.UI_HOST],
            settings[config.UI_PORT],
            settings[config.UI_TOKEN],
            token_option=config.UI_TOKEN.key,
        )
        self.url = url_of(self._listener)
        self._stop_signal, self._stop_trigger = socket.socketpair()
        self._thread = threading.Thread(target=self._run, name="emberline-ui", daemon=True)
        bus.subscribe(self._buffer.append)
        self._thread.start()

    def stop(self) -> None:
        """Frees the port. Harmless when repeated."""
        with contextlib.suppress(OSError):
            # Closing alone would go unseen while a forked child of the user's holds a copy.
            self._stop_trigger.shutdown(socket.SHUT_WR)
        self._stop_trigger.close()
        self._thread.join(_STOP_WAIT_S)

    def _run(self) -> None:
        try:
            if self._await_visitor():
                from emberline.ui.server import serve_live

                serve_live(self._listener, self._stop_signal, self._settings, self._buffer, self._controls)
        except Exception:
            log.exception("The web UI stopped; the application carries on without it")
        finally:
            self._bus.unsubscribe(self._buffer.append)
            self._listener.close()
            self._stop_signal.close()

    def _await_visitor(self) -> bool:
        with selectors.DefaultSelector() as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            selector.register(self._stop_signal, selectors.EVENT_READ)
            return all(key.fileobj is self._listener for key, _ in selector.select())


def start_ui(settings: Settings, bus: EventBus, controls: Controls) -> LiveUi | None:
    """Call before the first event is published. None when `spark.ui.enabled` is false."""
    return LiveUi(settings, bus, controls) if settings[config.UI_ENABLED] else None
