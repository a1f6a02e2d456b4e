"""Starts the event log. Every run imports this module, so the writer is imported only when logging is on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from emberline.config.event_log import ENABLED

if TYPE_CHECKING:
    from emberline.config.setting import Settings
    from emberline.events.bus import EventBus
    from emberline.events.log_writer import EventLogWriter


def start_event_log(settings: Settings, bus: EventBus, app_id: str) -> EventLogWriter | None:
    """A writer that logs what `bus` publishes until it is closed, or None when `spark.eventLog.enabled` is off."""
    if not settings[ENABLED]:
        return None
    from emberline.events.log_writer import EventLogWriter

    return EventLogWriter(settings, bus, app_id)
