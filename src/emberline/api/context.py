"""SparkContext: starts and stops an application. Its other methods come from its topics."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, ClassVar, NoReturn, Self

from emberline.api.call_site import call_site
from emberline.api.conf import SparkConf, launch_defaults
from emberline.api.context_control import JobControl
from emberline.api.context_files import SharedFiles
from emberline.api.context_sources import Sources
from emberline.api.file_inputs import FileInputs
from emberline.api.jvm import Gateway, JavaContext, Jvm
from emberline.api.log_levels import set_log_level
from emberline.api.profiler import BasicProfiler, MemoryProfiler, Profiler, ProfilerCollector, UDFBasicProfiler
from emberline.api.progress import start_progress
from emberline.api.serializers import CloudPickleSerializer, Serializer
from emberline.api.status import StatusTracker
from emberline.cluster.masters import open_launcher
from emberline.config import application, cluster, console
from emberline.config.application import ALLOW_IN_TASKS
from emberline.config.catalog import check_settings
from emberline.config.execution import CHECKPOINT_DIR
from emberline.config.setting import Settings
from emberline.errors import PySparkRuntimeError
from emberline.errors.scope import outside_core
from emberline.events.bus import EventBus
from emberline.events.log import start_event_log
from emberline.events.types import ApplicationEnd, ApplicationStart
from emberline.executor.current import running_task
from emberline.version import __version__

_DEFAULT_SERIALIZER = CloudPickleSerializer()


class SparkContext(Sources, FileInputs, JobControl, SharedFiles):
    """A running application: a scheduler in this process, and executors in others. A process has one at a time.

    Arguments win over `conf`, which wins over the settings given to `emberline submit`.
    """

    _active_spark_context: ClassVar[SparkContext | None] = None
    _lock: ClassVar[threading.RLock] = threading.RLock()
    _jvm = Jvm()
    _gateway = Gateway()

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: Iterable[str] | None = None,
        environment: Mapping[str, Any] | None = None,
        batchSize: int = 0,
        serializer: Serializer = _DEFAULT_SERIALIZER,
        conf: SparkConf | None = None,
        gateway: Any = None,
        jsc: Any = None,
        profiler_cls: type[Profiler] = BasicProfiler,
        udf_profiler_cls: type = UDFBasicProfiler,
        memory_profiler_cls: type = MemoryProfiler,
    ) -> None:
        if running_task() is not None and not Settings(dict(conf.getAll() if conf else ()))[ALLOW_IN_TASKS]:
            raise _only_on_the_driver()
        if gateway is not None or jsc is not None:
            raise outside_core("A SparkContext on an existing JVM")
        super().__init__()
        self._conf = _merge(conf, master, appName, sparkHome, environment or {})
        self._settings = Settings(dict(self._conf.getAll()))
        check_settings(self._settings)
        self.master, self.appName = self._settings[cluster.MASTER], self._settings[application.NAME]
        self.sparkHome = self._conf.get("spark.home")
        self.environment = _executor_environment(self._conf)
        self.pythonExec, self.pythonVer = sys.executable, "{}.{}".format(*sys.version_info)
        self.serializer, self._batchSize = serializer, batchSize
        self._call_site, self._pid = call_site(), os.getpid()
        with SparkContext._lock:
            _check_none_is_active()
            with ExitStack() as started:
                self._start(started)
                self._apply_settings(pyFiles or (), profiler_cls)
                self._started = started.pop_all()
            SparkContext._active_spark_context = self
        atexit.register(self.stop)

    def _start(self, started: ExitStack) -> None:
        """Each part pushes its own undoing, so `stop` and a failed start both end them in reverse."""
        settings, now = self._settings, time.time()
        self._bus = bus = EventBus()
        launcher = open_launcher(settings)
        started.callback(launcher.stop)
        # Imported only now, while the agents are starting on other cores.
        from emberline.cluster.driver import Driver
        from emberline.ui.live import start_ui

        self._start_time, self._app_id = int(now * 1000), _application_id(self.master, now)
        for key, value in (("spark.app.id", self._app_id), ("spark.app.startTime", str(self._start_time))):
            settings.raw[key] = value
            self._conf.set(key, value)
        if (event_log := start_event_log(settings, bus, self._app_id)) is not None:
            started.callback(event_log.close)
        self._status = StatusTracker(bus)
        ui = start_ui(settings, bus, _Controls(self))
        self._ui_url = ui.url if ui else None
        for part in (ui, start_progress(settings, bus)):
            if part is not None:
                started.callback(part.stop)
        bus.publish(ApplicationStart(now, self._app_id, self.appName, self.sparkUser(), dict(settings.raw)))
        started.callback(lambda: bus.publish(ApplicationEnd(time.time())))
        self._driver = Driver(settings, bus, self._app_id, launcher)
        started.callback(self._driver.stop)

    def _apply_settings(self, py_files: Iterable[str], profiler_cls: type[Profiler]) -> None:
        settings = self._settings
        for path in (*settings[application.PY_FILES], *py_files):
            self.addPyFile(path)
        for path in settings[application.FILES]:
            self.addFile(path, recursive=True)
        for path in settings[application.ARCHIVES]:
            self.addArchive(path)
        if (folder := settings[CHECKPOINT_DIR]) is not None:
            self.setCheckpointDir(folder)
        if settings[console.PROFILE]:
            self.profiler_collector = ProfilerCollector(profiler_cls, None, None, settings[console.PROFILE_DUMP])

    def stop(self) -> None:
        """Cancel running jobs, end the executors and delete their files. Harmless when repeated."""
        if os.getpid() != self._pid:
            return  # a process that the program forked: the application is still its parent's
        with SparkContext._lock:
            if self._stopped:
                return
            self._stopped = True
            SparkContext._active_spark_context = None
            atexit.unregister(self.stop)
            sys.path[:] = [entry for entry in sys.path if not str(entry).startswith(self._driver.files_root)]
            self._started.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, type: object, value: object, trace: object) -> None:
        self.stop()

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or a new one made from `conf`."""
        with SparkContext._lock:
            return SparkContext._active_spark_context or SparkContext(conf=conf)

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Set a default for the contexts and `SparkConf`s that are made from now on."""
        launch_defaults[key] = str(value)

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        """What `setSystemProperty` or the command line set; else the running context's setting."""
        active = SparkContext._active_spark_context
        return launch_defaults.get(key, active._conf.get(key) if active else None)

    @property
    def version(self) -> str:
        """The version of Spark whose API this is."""
        return __version__

    @property
    def applicationId(self) -> str:
        """The application's id, as in the event log's name."""
        return self._app_id

    @property
    def uiWebUrl(self) -> str | None:
        """The address of the web UI, unless it is off."""
        return self._ui_url

    @property
    def startTime(self) -> int:
        """When the context started, in milliseconds since the epoch."""
        return self._start_time

    @property
    def resources(self) -> dict[str, Any]:
        """Empty: GPUs and the like are not scheduled."""
        return {}

    def sparkUser(self) -> str:
        """The name of the user who runs the application."""
        import getpass

        try:
            return os.environ.get("SPARK_USER") or getpass.getuser()
        except (KeyError, OSError):  # a container's user may have no name
            return str(os.getuid())

    def getConf(self) -> SparkConf:
        """A copy of the application's settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    def setLogLevel(self, logLevel: str) -> None:
        """Set the level of the `emberline` loggers, here and in the executors, by its Log4j name."""
        set_log_level(logLevel)
        self._driver.set_log_level(logLevel)

    def statusTracker(self) -> StatusTracker:
        """The progress of jobs and stages."""
        return self._status

    def show_profiles(self) -> None:
        """Print what the profiler has gathered."""
        self._profiles().show_profiles()

    def dump_profiles(self, path: str) -> None:
        """Write what the profiler has gathered to a folder, a file for each RDD."""
        self._profiles().dump_profiles(path)

    def _profiles(self) -> ProfilerCollector:
        if self.profiler_collector is None:
            raise PySparkRuntimeError(
                "Nothing was profiled. Set 'spark.python.profile' to 'true'.", errorClass="INCORRECT_CONF_FOR_PROFILE"
            )
        return self.profiler_collector

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def _repr_html_(self) -> str:
        from html import escape

        link = f' <a href="{escape(self._ui_url)}">Web UI</a>' if self._ui_url else ""
        return f"<p><b>Emberline</b> {escape(self.appName)} on <code>{escape(self.master)}</code>{link}</p>"

    def __getnewargs__(self) -> NoReturn:
        raise _only_on_the_driver()

    @property
    def _temp_dir(self) -> str:
        return self._driver.scratch_dir

    @property
    def _jsc(self) -> JavaContext | None:
        """None once stopped, which is how libraries tell."""
        return None if self._stopped else JavaContext(self)


class _Controls:
    """The UI has to be listening before the driver exists, and only calls it later."""

    def __init__(self, ctx: SparkContext) -> None:
        self._ctx = ctx

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ctx._driver, name)


def _merge(
    conf: SparkConf | None, master: str | None, name: str | None, home: str | None, environment: Mapping[str, Any]
) -> SparkConf:
    if not isinstance(master, str | None):
        raise TypeError(f"The master must be a string, not {type(master).__name__}. Pass a SparkConf as conf=.")
    merged = SparkConf().setAll(conf.getAll() if conf else ())
    arguments = {cluster.MASTER.key: master, application.NAME.key: name, "spark.home": home}
    merged.setAll((key, value) for key, value in arguments.items() if value)
    merged.setExecutorEnv(pairs=environment.items())
    for setting in (cluster.MASTER, application.NAME):
        merged.setIfMissing(setting.key, setting.default)
    if (compat := sys.modules.get("emberline.compat")) is not None and compat.is_installed():
        merged.setIfMissing(cluster.PYSPARK_ALIAS.key, "true")
    return merged


def _executor_environment(conf: SparkConf) -> dict[str, str]:
    prefix = cluster.EXECUTOR_ENV_PREFIX
    return {key.removeprefix(prefix): value for key, value in conf.getAll() if key.startswith(prefix)}


def _application_id(master: str, now: float) -> str:
    if master.startswith("local") and not master.startswith("local-cluster"):
        return f"local-{int(now * 1000)}"
    return f"app-{time.strftime('%Y%m%d%H%M%S', time.localtime(now))}-{int(now * 10000) % 10000:04d}"


def _check_none_is_active() -> None:
    if (active := SparkContext._active_spark_context) is not None:
        raise ValueError(
            f"Cannot run multiple SparkContexts at once; {active!r} was made by {active._call_site}. "
            "Stop it first, or use SparkContext.getOrCreate()."
        )


def _only_on_the_driver() -> PySparkRuntimeError:
    return PySparkRuntimeError(
        "The SparkContext is used inside a task, or is being broadcast, but only the driver can use it (SPARK-5063). "
        "If the function is a method, its object may hold the context: copy what it needs into local variables.",
        errorClass="CONTEXT_ONLY_VALID_ON_DRIVER",
    )
