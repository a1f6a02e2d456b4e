"""Settings of the application as a whole."""

from emberline.config.parsers import boolean, comma_list
from emberline.config.setting import Setting

NAME = Setting("spark.app.name", str, "pyspark-shell", "The application's name in the UI and the event log.")
PY_FILES: Setting[tuple[str, ...]] = Setting("spark.submit.pyFiles", comma_list, (), "Paths to give to `addPyFile`.")
FILES: Setting[tuple[str, ...]] = Setting("spark.files", comma_list, (), "Paths to give to `addFile`.")
ARCHIVES: Setting[tuple[str, ...]] = Setting("spark.archives", comma_list, (), "Paths to give to `addArchive`.")
ALLOW_IN_TASKS = Setting(
    "spark.executor.allowSparkContext", boolean, False, "In a `SparkConf` made in a task: let it start its own context."
)
