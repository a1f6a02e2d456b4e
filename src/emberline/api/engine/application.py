"""Starts and stops an application's parts: executors, event log, UI, progress bar and driver."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from emberline.api.monitoring.progress import start_progress
from emberline.api.monitoring.status import StatusTracker
from emberline.cluster.masters import open_launcher
from emberline.config.application import NAME
from emberline.config.cluster import MASTER
from emberline.config.setting import Settings
from emberline.events.bus import EventBus
from emberline.events.log import start_event_log
from emberline.events.types import ApplicationEnd, ApplicationStart

_DRIVER_HOST = "spark.driver.host"
_hosts_found: dict[str | None, str] = {}  # by application id


class Application:
    """Each part pushes its own undoing on `started`, so a stop and a failed start both end them in reverse."""

    def __init__(self, settings: Settings, bus: EventBus, started: ExitStack) -> None:
        now = time.time()
        if "HADOOP_CONF_DIR" in os.environ:
            from emberline.config.hadoop_site import site_settings

            settings.raw.update(site_settings(settings.raw))
        if settings.raw.get(_DRIVER_HOST) == _hosts_found.get(settings.raw.get("spark.app.id")):
            settings.raw.pop(_DRIVER_HOST, None)  # it came with an earlier context's conf, and may not suit this master
        self.resources: Mapping[str, tuple[str, ...]] = {}
        if any(key.startswith("spark.driver.resource.") for key in settings.raw):
            from emberline.cluster.discovery import driver_resources

            self.resources = driver_resources(settings)
        launcher = open_launcher(settings)
        started.callback(launcher.stop)
        # Imported only now, while the agents are starting on other cores.
        from emberline.cluster.driver import Driver
        from emberline.ui.live import start_ui

        self.id, self.start_time_ms = _application_id(settings[MASTER], now), int(now * 1000)
        if _DRIVER_HOST not in settings.raw:
            settings.raw[_DRIVER_HOST] = _hosts_found[self.id] = launcher.bind_host or "localhost"
        self.facts = {
            "spark.app.id": self.id,
            "spark.app.startTime": str(self.start_time_ms),
            _DRIVER_HOST: settings.raw[_DRIVER_HOST],
        }
        """The settings whose values are found out at the start."""
        settings.raw.update(self.facts)
        if (event_log := start_event_log(settings, bus, self.id)) is not None:
            started.callback(event_log.close)
        self.status = StatusTracker(bus)
        ui = start_ui(settings, bus, _Controls(self))
        self.ui_url = ui.url if ui else None
        for part in (ui, start_progress(settings, bus)):
            if part is not None:
                started.callback(part.stop)
        bus.publish(ApplicationStart(now, self.id, settings[NAME], user_name(), dict(settings.raw)))
        started.callback(lambda: bus.publish(ApplicationEnd(time.time())))
        self.driver = Driver(settings, bus, self.id, launcher)
        started.callback(self.driver.stop)


class _Controls:
    """The UI has to be listening before the driver exists, and only calls it later."""

    def __init__(self, application: Application) -> None:
        self._application = application

    def __getattr__(self, name: str) -> Any:
        return getattr(self._application.driver, name)


def user_name() -> str:
    import getpass

    try:
        return os.environ.get("SPARK_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return str(os.getuid())


def _application_id(master: str, now: float) -> str:
    if master.startswith("local") and not master.startswith("local-cluster"):
        return f"local-{int(now * 1000)}"
    return f"app-{time.strftime('%Y%m%d%H%M%S', time.localtime(now))}-{int(now * 10000) % 10000:04d}"
