"""The names of `pyspark.find_spark_home`."""

import os
import sys

__all__ = ["_find_spark_home"]


def _find_spark_home() -> str:
    """`SPARK_HOME`; else the folder that `emberline link` made, which has `bin/spark-submit`; else this package's."""
    hook = sys.modules.get("_emberline_link")
    return os.environ.get("SPARK_HOME") or os.path.dirname(getattr(hook, "__file__", __file__))


if __name__ == "__main__":
    print(_find_spark_home())
