"""The one error for whatever part of Spark is not Spark Core."""

from emberline.errors.engine import UnsupportedError

_SCOPE = (
    "Emberline runs RDDs, and DataFrames with its `sql` extra. It has no JVM, MLlib algorithms or streaming. "
    "Do this step in another way, or run the program on PySpark."
)


def outside_core(what: str, kind: type[UnsupportedError] = UnsupportedError) -> UnsupportedError:
    """The error to raise when a program touches `what`, such as `RDD.toDF`."""
    return kind(f"{what} is not supported. {_SCOPE}")


class UnsupportedImportError(UnsupportedError, ModuleNotFoundError):
    """Also an ImportError, so that a library's optional import falls back as it should."""


class UnsupportedAttributeError(UnsupportedError, AttributeError):
    """Also an AttributeError, so that `hasattr` answers no."""
