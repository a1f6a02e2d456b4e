"""Hands each event to every listener."""

from __future__ import annotations

import logging
from collections.abc import Callable

from emberline.events.types import Event

Listener = Callable[[Event], None]

log = logging.getLogger("emberline.events")


class EventBus:
    """Listeners run on the publisher's thread, so they must be quick; one that does I/O queues the event."""

    def __init__(self) -> None:
        self._listeners: tuple[Listener, ...] = ()

    def subscribe(self, listener: Listener) -> None:
        self._listeners += (listener,)

    def unsubscribe(self, listener: Listener) -> None:
        self._listeners = tuple(other for other in self._listeners if other != listener)

    def publish(self, event: Event) -> None:
        for listener in self._listeners:
            try:
                listener(event)
            except Exception:
                log.exception("A listener failed on %s", type(event).__name__)
