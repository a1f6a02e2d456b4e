"""The names of `py4j.clientserver`."""

from emberline.api.jvm import Gateway as ClientServer

__all__ = ["ClientServer"]
