"""The names of `py4j.protocol`."""

from emberline.errors import Py4JError, Py4JJavaError

__all__ = ["Py4JError", "Py4JJavaError", "Py4JNetworkError"]


class Py4JNetworkError(Py4JError):
    """Never raised, as there is no JVM to lose touch with. Programs name it in `except` clauses."""
