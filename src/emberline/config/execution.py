"""Settings of how datasets are partitioned and computed."""

from emberline.config.parsers import boolean, choice, integer, size
from emberline.config.setting import Setting

DEFAULT_PARALLELISM: Setting[int | None] = Setting(
    "spark.default.parallelism", integer(1), None, "Partition count when none is given.", shown="the cores"
)
INLINE = Setting(
    "spark.emberline.inline",
    boolean,
    True,
    "Copy the bodies of simple functions into a stage's loop, or compile them. "
    "Always off under a debugger, profiler or coverage.",
)
COMPILE = Setting(
    "spark.emberline.compile",
    choice("auto", "always", "never"),
    "auto",
    "Compile functions to machine code: `auto` (where the work left is worth it), `always` or `never`.",
)
CHECKPOINT_DIR: Setting[str | None] = Setting("spark.checkpoint.dir", str, None, "Folder for reliable checkpoints.")
CLEANER = Setting(
    "spark.cleaner.referenceTracking",
    boolean,
    True,
    "Free an RDD's blocks, a shuffle's files and a broadcast once the driver's object is gone.",
)
CLEAN_CHECKPOINTS = Setting(
    "spark.cleaner.referenceTracking.cleanCheckpoints", boolean, False, "Delete checkpoint files with their RDD, too."
)
SPILL_LIMIT: Setting[int | None] = Setting(
    "spark.python.worker.memory",
    size("m", minimum=1),
    None,
    "Memory that one sort, grouping or join may take before it spills to disk.",
    shown="half of the executor's pool",
)
