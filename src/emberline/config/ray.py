"""Settings of how much of a Ray cluster an application takes."""

from emberline.config.parsers import integer, number, seconds
from emberline.config.setting import Setting

EXECUTOR_INSTANCES: Setting[int | None] = Setting(
    "spark.executor.instances",
    integer(1),
    None,
    "On Ray, take this many times `spark.executor.cores` CPUs.",
    shown="every free CPU",
)
EXECUTOR_CORES = Setting(
    "spark.executor.cores", integer(1), 1, "Multiplies `spark.executor.instances`. Each core is an executor of its own."
)
CORES_MAX: Setting[int | None] = Setting(
    "spark.cores.max", integer(1), None, "On Ray, the most CPUs to take.", shown="no limit"
)
MIN_REGISTERED_RATIO = Setting(
    "spark.scheduler.minRegisteredResourcesRatio",
    number(0, 1),
    1.0,
    "On Ray, the share of the expected executors that start-up waits for.",
)
MAX_REGISTERED_WAIT = Setting(
    "spark.scheduler.maxRegisteredResourcesWaitingTime",
    seconds("ms"),
    30.0,
    "After this long, one executor is enough to start with.",
    shown="30s",
)
DRIVER_HOST: Setting[str | None] = Setting(
    "spark.driver.host", str, None, "On Ray, the driver's address, as nodes reach it.", shown="that of its Ray node"
)
RACK_LABEL = Setting("spark.emberline.ray.rackLabel", str, "rack", "The Ray node label that names a node's rack.")
