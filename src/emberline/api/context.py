"""SparkContext: PySpark's names and signatures, over an `Engine`."""

from __future__ import annotations

import atexit
import importlib
import operator
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

from emberline.api.conf import SparkConf, drop_inherited, inherit
from emberline.api.engine import sources
from emberline.api.engine.application import Application, user_name
from emberline.api.engine.call_site import call_site
from emberline.api.engine.core import Engine
from emberline.api.jvm import Gateway, JavaContext, Jvm
from emberline.api.monitoring.log_levels import set_log_level
from emberline.api.monitoring.profiler import (
    BasicProfiler,
    MemoryProfiler,
    Profiler,
    ProfilerCollector,
    UDFBasicProfiler,
)
from emberline.api.monitoring.status import StatusTracker
from emberline.api.rdd import RDD, Path, unwrap, wrap
from emberline.api.tasks.accumulators import Accumulator, AccumulatorParam, new_accumulator
from emberline.api.tasks.broadcast import Broadcast
from emberline.api.values.partitioner import partition_count
from emberline.api.values.serializers import CloudPickleSerializer, Serializer
from emberline.config import application, cluster, console
from emberline.config.application import ALLOW_IN_TASKS
from emberline.config.catalog import check_settings
from emberline.config.execution import CHECKPOINT_DIR
from emberline.config.setting import Setting, Settings
from emberline.errors import EmberlineError, IllegalArgumentException, PySparkRuntimeError
from emberline.errors.scope import outside_core
from emberline.events.bus import EventBus
from emberline.executor.current import running_task
from emberline.version import __version__

if TYPE_CHECKING:
    from emberline.cluster.added_files import Kind

T = TypeVar("T")
U = TypeVar("U")

_DEFAULT_SERIALIZER = CloudPickleSerializer()
_BATCH = 1024
_TAGS = "spark.job.tags"


class SparkContext:
    """A running application: a scheduler in this process, and executors in others. A process has one at a time.

    Arguments win over `conf`, which wins over the settings of the command line and the environment.
    """

    PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")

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
        self._conf = _merge(conf, master, appName, sparkHome, environment or {})
        self.sparkHome = self._conf.get("spark.home")
        self.environment = _executor_environment(self._conf)
        self.pythonExec, self.pythonVer = sys.executable, "{}.{}".format(*sys.version_info)
        self.serializer, self._batchSize = serializer, batchSize
        self._call_site, self._pid = call_site(), os.getpid()
        self._stopped = False
        py_files = list(pyFiles or ())
        with SparkContext._lock:
            _check_none_is_active()
            while SparkContext._active_spark_context is None:
                try:
                    self._start(py_files, profiler_cls)
                except (EmberlineError, OSError) as error:
                    if not drop_inherited(self._conf, error):
                        raise
        atexit.register(self.stop)

    def _start(self, py_files: Iterable[str], profiler_cls: type[Profiler]) -> None:
        for setting in (cluster.MASTER, application.NAME):
            self._conf.setIfMissing(setting.key, setting.default)
        settings = Settings(dict(self._conf.getAll()))
        check_settings(settings)
        self.master, self.appName = settings[cluster.MASTER], settings[application.NAME]
        self._bus = EventBus()
        self._added: dict[str, Kind] = {}
        self._profiler_collector: ProfilerCollector | None = None
        with ExitStack() as started:
            self._application = Application(settings, self._bus, started)
            self._driver = self._application.driver
            self.engine = Engine(settings, self._driver)
            self._apply_settings(py_files, profiler_cls)
            self._conf.setAll(self._application.facts.items())
            self._started = started.pop_all()
        SparkContext._active_spark_context = self

    def _apply_settings(self, py_files: Iterable[str], profiler_cls: type[Profiler]) -> None:
        settings = self.engine.settings
        for path in (*self._expanded(application.PY_FILES), *py_files):
            self.addPyFile(path)
        for path in self._expanded(application.FILES):
            self.addFile(path, recursive=True)
        for path in self._expanded(application.ARCHIVES):
            self.addArchive(path)
        if (folder := settings[CHECKPOINT_DIR]) is not None:
            self.setCheckpointDir(folder)
        if settings[console.PROFILE]:
            self.profiler_collector = ProfilerCollector(profiler_cls, None, None, settings[console.PROFILE_DUMP])

    def _expanded(self, paths: Setting[tuple[str, ...]]) -> Sequence[str]:
        if not (given := self.engine.settings[paths]):
            return ()
        from emberline.api.engine.shipped import expand

        found = expand(given, self.engine.settings)
        self._application.facts[paths.key] = ",".join(found)
        return found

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
    def _ensure_initialized(cls, instance: object = None, gateway: object = None, conf: object = None) -> None:
        """Programs call it to make `SparkConf()` show the settings of the environment before there is a context."""
        inherit()

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or a new one made from `conf`."""
        with SparkContext._lock:
            return SparkContext._active_spark_context or SparkContext(conf=conf)

    # Making RDDs and shared variables

    def emptyRDD(self) -> RDD[Any]:
        """An RDD with no partitions."""
        return wrap(self, sources.empty(self.engine))

    def parallelize(self, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
        """An RDD of the items that `c` has now. A `range` is never expanded on the driver."""
        slices = self.defaultParallelism if numSlices is None else partition_count(int(numSlices), "numSlices")
        return wrap(self, sources.parallelize(self.engine, c, slices, self._batchSize or _BATCH))

    def makeRDD(self, seq: Iterable[tuple[T, Sequence[str]]]) -> RDD[T]:
        """A partition for each `(record, hosts)`, whose tasks prefer those hosts. It comes from Spark's Scala API.

        A place is a host's name or address, or `executor_<host>_<id>`.
        """
        items = list(seq)
        if any(isinstance(hosts, str) for _, hosts in items):
            raise TypeError('makeRDD takes each record with a list of hosts, as in [(record, ["host-1"])].')
        rdd = self.parallelize([record for record, _ in items], len(items)) if items else self.emptyRDD()
        unwrap(self, [rdd])[0].dataset.node.source_hosts = [tuple(hosts) for _, hosts in items]
        return rdd

    def range(self, start: int, end: int | None = None, step: int = 1, numSlices: int | None = None) -> RDD[int]:
        """An RDD of the numbers that Python's `range` gives."""
        return self.parallelize(range(0, start, step) if end is None else range(start, end, step), numSlices)

    def union(self, rdds: Sequence[RDD[T]]) -> RDD[T]:
        """The records of all the RDDs. If they have the same partitioner, so has the result."""
        return wrap(self, sources.union(self.engine, unwrap(self, rdds)))

    def broadcast(self, value: T) -> Broadcast[T]:
        """A read-only value that each executor fetches once. Tasks read it as `.value`."""
        self.engine.check_running()
        return Broadcast(self, value)

    def accumulator(self, value: T, accum_param: AccumulatorParam[T] | None = None) -> Accumulator[T]:
        """A variable that tasks add to and the driver reads. Types other than numbers need an `accum_param`."""
        return new_accumulator(value, accum_param)

    # Reading files. A path is a file, a folder, a glob or a comma list of them, on any fsspec file system.

    def textFile(
        self, name: Path, minPartitions: int | None = None, use_unicode: bool = True, *, encoding: str | None = None
    ) -> RDD[str]:
        """The lines of text files, without their endings. With `use_unicode=False` they are bytes.

        Text is UTF-8, with bad bytes replaced, unless a byte-order mark or `encoding` says otherwise. A file is
        decompressed if its name ends in .gz, .bz2, .zst, .deflate, .snappy or .lz4.
        """
        from emberline.api.engine import inputs

        return wrap(self, inputs.text_lines(self.engine, name, self._wanted(minPartitions), use_unicode, encoding))

    def wholeTextFiles(
        self, path: Path, minPartitions: int | None = None, use_unicode: bool = True, *, encoding: str | None = None
    ) -> RDD[tuple[str, str]]:
        """A (path, content) pair for each text file. Small files share a partition."""
        from emberline.api.engine import inputs

        return wrap(self, inputs.whole_texts(self.engine, path, self._wanted(minPartitions), use_unicode, encoding))

    def binaryFiles(self, path: Path, minPartitions: int | None = None) -> RDD[tuple[str, bytes]]:
        """A (path, bytes) pair for each file, which is not decompressed. Small files share a partition."""
        from emberline.api.engine import inputs

        return wrap(self, inputs.whole_binaries(self.engine, path, self._wanted(minPartitions)))

    def binaryRecords(self, path: Path, recordLength: int) -> RDD[bytes]:
        """The records of files in which each has `recordLength` bytes."""
        from emberline.api.engine import inputs

        return wrap(self, inputs.fixed_records(self.engine, path, recordLength))

    def pickleFile(self, name: Path, minPartitions: int | None = None) -> RDD[Any]:
        """The records that `saveAsPickleFile` saved, here or in PySpark. Loading a pickle can run any code."""
        from emberline.api.engine import inputs

        return wrap(self, inputs.pickled_records(self.engine, name, self._wanted(minPartitions)))

    def sequenceFile(
        self,
        path: Path,
        keyClass: str | None = None,
        valueClass: str | None = None,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        minSplits: int | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs of SequenceFiles. Each file's header, and not `keyClass` or `valueClass`, gives their types."""
        sequence_format = "org.apache.hadoop.mapred.SequenceFileInputFormat"
        return self._from_hadoop(path, sequence_format, (keyConverter, valueConverter), None, self._wanted(minSplits))

    def hadoopFile(
        self,
        path: Path,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """The pairs that TextInputFormat, KeyValueTextInputFormat or SequenceFileInputFormat gives."""
        return self._from_hadoop(path, inputFormatClass, (keyConverter, valueConverter), conf, self._wanted(None))

    def newAPIHadoopFile(
        self,
        path: Path,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `hadoopFile`, but only the split sizes in `conf` decide the partitions."""
        return self._from_hadoop(path, inputFormatClass, (keyConverter, valueConverter), conf, None)

    def hadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `hadoopFile`, with the path in `conf` under `mapreduce.input.fileinputformat.inputdir`."""
        return self._from_hadoop(None, inputFormatClass, (keyConverter, valueConverter), conf, self._wanted(None))

    def newAPIHadoopRDD(
        self,
        inputFormatClass: str,
        keyClass: str,
        valueClass: str,
        keyConverter: str | None = None,
        valueConverter: str | None = None,
        conf: dict[str, str] | None = None,
        batchSize: int = 0,
    ) -> RDD[tuple[Any, Any]]:
        """As `newAPIHadoopFile`, with the path in `conf` under `mapreduce.input.fileinputformat.inputdir`."""
        return self._from_hadoop(None, inputFormatClass, (keyConverter, valueConverter), conf, None)

    def _from_hadoop(
        self,
        path: Path | None,
        java_class: str,
        converters: tuple[str | None, str | None],
        conf: dict[str, str] | None,
        wanted: int | None,
    ) -> RDD[Any]:
        from emberline.api.engine import inputs

        return wrap(self, inputs.hadoop_pairs(self.engine, path, java_class, converters, conf, wanted))

    def _wanted(self, min_partitions: int | None) -> int:
        return operator.index(min_partitions or self.defaultMinPartitions)

    # Labelling, running and cancelling jobs. Labels belong to the thread that sets them.

    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterator[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """What `partitionFunc` gives for the chosen partitions, or for all of them."""
        count = unwrap(self, [rdd])[0].num_partitions
        chosen = None if partitions is None else list(map(operator.index, partitions))
        for partition in chosen or ():
            if not 0 <= partition < count:
                raise IllegalArgumentException(f"There is no partition {partition}: the RDD has {count}, from 0.")
        return unwrap(self, [rdd.mapPartitions(partitionFunc)])[0].collect(chosen)

    def setLocalProperty(self, key: str, value: str | None) -> None:
        """Set a property of this thread's jobs, such as `spark.scheduler.pool`. None removes it."""
        if value is None:
            self.engine.properties.pop(key, None)
        else:
            self.engine.properties[key] = str(value)

    def getLocalProperty(self, key: str) -> str | None:
        """A property of this thread's jobs."""
        return self.engine.properties.get(key)

    def setJobDescription(self, value: str | None) -> None:
        """Describe this thread's jobs in the UI."""
        self.setLocalProperty("spark.job.description", value)

    def setJobGroup(self, groupId: str, description: str, interruptOnCancel: bool = False) -> None:
        """Put this thread's jobs in a group, which can be watched and cancelled as one."""
        self.setLocalProperty("spark.jobGroup.id", groupId)
        self.setJobDescription(description)
        self.setInterruptOnCancel(interruptOnCancel)

    def setInterruptOnCancel(self, interruptOnCancel: bool) -> None:
        """Record Spark's property. Cancelled tasks are interrupted whatever it says."""
        self.setLocalProperty("spark.job.interruptOnCancel", str(bool(interruptOnCancel)).lower())

    def addJobTag(self, tag: str) -> None:
        """Tag this thread's jobs. A job can have many tags."""
        self._set_tags(self.getJobTags() | {_checked(tag)})

    def removeJobTag(self, tag: str) -> None:
        """Stop giving this thread's jobs a tag."""
        self._set_tags(self.getJobTags() - {_checked(tag)})

    def getJobTags(self) -> set[str]:
        """The tags of this thread's jobs."""
        return _Tags(filter(None, self.engine.properties.get(_TAGS, "").split(",")))

    def clearJobTags(self) -> None:
        """Stop tagging this thread's jobs."""
        self._set_tags(set())

    def cancelJobGroup(self, groupId: str) -> None:
        """Cancel the running jobs of a group."""
        self._driver.cancel("group", groupId, f"part of cancelled job group {groupId}")

    def cancelJobsWithTag(self, tag: str) -> None:
        """Cancel the running jobs that have a tag."""
        self._driver.cancel("tag", _checked(tag), f"part of cancelled job tag {tag}")

    def cancelAllJobs(self) -> None:
        """Cancel every running job."""
        self._driver.cancel("all", None, "as part of cancellation of all jobs")

    def _set_tags(self, tags: set[str]) -> None:
        self.setLocalProperty(_TAGS, ",".join(sorted(tags)) or None)

    # Files for every executor, and the folder for checkpoints

    def addFile(self, path: str, recursive: bool = False) -> None:
        """Give every executor a copy of a file, or with `recursive` of a folder. `SparkFiles.get` finds it."""
        self._add(path, "file", recursive)

    def addPyFile(self, path: str) -> None:
        """Make a `.py` file, or the modules in a zip, importable in tasks and on the driver."""
        name = os.path.basename(self._add(path, "python", False))
        root = self._driver.files_root
        entry = os.path.join(root, name) if name.lower().endswith(self.PACKAGE_EXTENSIONS) else root
        if entry not in sys.path:
            sys.path.insert(1, entry)
        importlib.invalidate_caches()

    def addArchive(self, path: str) -> None:
        """Unpack a zip or tar archive for every executor. `SparkFiles.get` finds it, by the name after `#` if any."""
        self._add(path, "archive", False)

    @property
    def listFiles(self) -> list[str]:
        """What `addFile` and `addPyFile` were given."""
        return [uri for uri, kind in self._added.items() if kind != "archive"]

    @property
    def listArchives(self) -> list[str]:
        """What `addArchive` was given."""
        return [uri for uri, kind in self._added.items() if kind == "archive"]

    def setCheckpointDir(self, dirName: str) -> None:
        """Choose the folder for `RDD.checkpoint`. On a cluster, every host has to see it."""
        self.engine.checkpoints.use_folder(dirName)

    def getCheckpointDir(self) -> str | None:
        """This application's own folder inside the one given to `setCheckpointDir`."""
        from emberline.filesystems import uri

        return self.engine.checkpoints.folder and uri(self.engine.checkpoints.folder)

    def _add(self, path: str, kind: Kind, recursive: bool) -> str:
        self.engine.check_running()
        path = os.fspath(path)
        self._driver.add_file(path, kind, recursive, self.engine.settings)
        self._added[path if "://" in path or path.startswith("file:") else f"file:{os.path.abspath(path)}"] = kind
        return path

    # About the application

    @property
    def defaultParallelism(self) -> int:
        """The partition count when none is given: `spark.default.parallelism`, else the number of cores."""
        return self.engine.default_parallelism

    @property
    def defaultMinPartitions(self) -> int:
        """The least number of partitions that files are split into, when none is given."""
        return min(self.defaultParallelism, 2)

    @classmethod
    def setSystemProperty(cls, key: str, value: str) -> None:
        """Set a default for the contexts and `SparkConf`s that are made from now on."""
        inherit()[key] = str(value)

    @classmethod
    def getSystemProperty(cls, key: str) -> str | None:
        """What `setSystemProperty` or the command line set; else the running context's setting."""
        active = SparkContext._active_spark_context
        return inherit().get(key, active._conf.get(key) if active else None)

    @property
    def version(self) -> str:
        """The version of Spark whose API this is."""
        return __version__

    @property
    def applicationId(self) -> str:
        """The application's id, as in the event log's name."""
        return self._application.id

    @property
    def uiWebUrl(self) -> str | None:
        """The address of the web UI, unless it is off."""
        return self._application.ui_url

    @property
    def startTime(self) -> int:
        """When the context started, in milliseconds since the epoch."""
        return self._application.start_time_ms

    @property
    def resources(self) -> dict[str, Any]:
        """The driver's own resources by name, as `spark.driver.resource.*` asks for them."""
        from emberline.api.values.resources import information

        return information(self._application.resources)

    def sparkUser(self) -> str:
        """The name of the user who runs the application."""
        return user_name()

    def getConf(self) -> SparkConf:
        """A copy of the application's settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    def setLogLevel(self, logLevel: str) -> None:
        """Set the level of the `emberline` loggers, here and in the executors, by its Log4j name."""
        set_log_level(logLevel)
        self._driver.set_log_level(logLevel)

    def statusTracker(self) -> StatusTracker:
        """The progress of jobs and stages."""
        return self._application.status

    @property
    def profiler_collector(self) -> ProfilerCollector | None:
        """The profilers, if `spark.python.profile` is on."""
        return self._profiler_collector

    @profiler_collector.setter
    def profiler_collector(self, collector: ProfilerCollector | None) -> None:
        self._profiler_collector = collector
        self.engine.measure = None if collector is None else partial(collector.wrap, self)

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

    def __getnewargs__(self) -> NoReturn:
        raise _only_on_the_driver()

    @property
    def _temp_dir(self) -> str:
        return self._driver.scratch_dir

    @property
    def _jsc(self) -> JavaContext | None:
        """None once stopped, which is how libraries tell."""
        return (
            None if self._stopped else JavaContext(self.engine, self._conf, self.statusTracker(), partial(wrap, self))
        )


def active_context() -> SparkContext | None:
    return SparkContext._active_spark_context


class _Tags(set[str]):
    """Prints in order. spark-submit fixes the driver's hash seed, so there a set prints the same on every run."""

    def __repr__(self) -> str:
        return "{" + ", ".join(map(repr, sorted(self))) + "}" if self else "set()"


def _checked(tag: str) -> str:
    if not tag or "," in tag:
        raise IllegalArgumentException(f"A job tag cannot be empty or contain a comma, as {tag!r} does.")
    return tag


def _merge(
    conf: SparkConf | None, master: str | None, name: str | None, home: str | None, environment: Mapping[str, Any]
) -> SparkConf:
    if not isinstance(master, str | None):
        raise TypeError(f"The master must be a string, not {type(master).__name__}. Pass a SparkConf as conf=.")
    inherit()
    merged = SparkConf().setAll(conf.getAll() if conf else ())
    arguments = {cluster.MASTER.key: master, application.NAME.key: name, "spark.home": home}
    merged.setAll((key, value) for key, value in arguments.items() if value)
    merged.setExecutorEnv(pairs=environment.items())
    if (compat := sys.modules.get("emberline.compat")) is not None and compat.is_installed():
        merged.setIfMissing(cluster.PYSPARK_ALIAS.key, "true")
    return merged


def _executor_environment(conf: SparkConf) -> dict[str, str]:
    prefix = cluster.EXECUTOR_ENV_PREFIX
    return {key.removeprefix(prefix): value for key, value in conf.getAll() if key.startswith(prefix)}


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
