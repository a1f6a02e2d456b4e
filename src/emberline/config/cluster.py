"""Settings of the processes that run an application."""

from emberline.config.parsers import boolean, choice, comma_list, integer, seconds, size
from emberline.config.setting import Setting

EXECUTOR_ENV_PREFIX = "spark.executorEnv."

MASTER = Setting(
    "spark.master",
    str,
    "local[*]",
    "Where tasks run: `local`, `local[N]`, `local[*]`, `local[N,F]`, `local-cluster[H,C,MB]`, `ray` or `ray[ADDRESS]`.",
)
EXECUTOR_MEMORY: Setting[int | None] = Setting(
    "spark.executor.memory",
    size("m", minimum=1 << 20),
    None,
    "Memory of one executor, for its cache and its shuffles.",
    shown="a share of three quarters of the host's",
)
LOCAL_DIR: Setting[tuple[str, ...]] = Setting(
    "spark.local.dir",
    comma_list,
    (),
    "Folder for shuffle files, spills and disk blocks. Of a list, the first usable one is taken.",
    shown="`SPARK_LOCAL_DIRS`, else the temporary folder",
)
RACKS: Setting[tuple[str, ...]] = Setting(
    "spark.emberline.racks",
    comma_list,
    (),
    "The racks of a `local-cluster`'s hosts, in order, such as `r1,r1,r2`.",
    shown="no racks",
)
PYTHON: Setting[str | None] = Setting(
    "spark.pyspark.python", str, None, "The executors' interpreter.", shown="`PYSPARK_PYTHON`, else the driver's"
)
EXECUTOR_ENV: Setting[str | None] = Setting(
    EXECUTOR_ENV_PREFIX + "NAME", str, None, "Sets the environment variable NAME in executors."
)
START_TIMEOUT = Setting(
    "spark.emberline.startTimeout", seconds(minimum=1e-3), 120.0, "Longest wait for a host's executors to register."
)
HEARTBEAT_INTERVAL = Setting(
    "spark.executor.heartbeatInterval",
    seconds("ms", minimum=1e-3),
    10.0,
    "How often an agent vouches for its executors. It is cut to a quarter of `spark.network.timeout`.",
    shown="10s",
)
KILL_TIMEOUT = Setting(
    "spark.python.task.killTimeout",
    seconds("ms"),
    2.0,
    "How long a killed task may go on before its executor is ended and replaced.",
    shown="2s",
)
MAX_DIRECT_RESULT = Setting(
    "spark.task.maxDirectResultSize",
    size(),
    1 << 20,
    "Largest result that travels with the task's outcome. A larger one is left as a block, which the driver fetches.",
    shown="1m",
)
RESULT_THREADS = Setting("spark.resultGetter.threads", integer(1), 4, "Driver threads that fetch large results.")
DEBUG = Setting(
    "spark.emberline.debug", boolean, False, "Run tasks in the driver's process, one at a time, so that debuggers work."
)
TRACE = Setting("spark.emberline.trace", boolean, False, "Record each fine step of a job, for `emberline trace`.")
LOG_LEVELS = ("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF")
LOG_LEVEL: Setting[str | None] = Setting(
    "spark.log.level", choice(*LOG_LEVELS), None, "Level of the `emberline` loggers, on executors too.", shown="WARN"
)
PYSPARK_ALIAS = Setting(
    "spark.emberline.pysparkAlias",
    boolean,
    False,
    "Make `import pyspark` give Emberline in executors.",
    shown="as on the driver",
)
