"""The engine's own exceptions."""

from __future__ import annotations

from emberline.errors.pyspark import PythonException


class EmberlineError(Exception):
    """Base of every error that the engine raises on purpose."""


class Py4JError(EmberlineError):
    """Stands in for `py4j.protocol.Py4JError`."""


class Py4JJavaError(Py4JError):
    """Base of the errors that PySpark would raise from the JVM, so that existing `except` clauses catch them."""

    @property
    def java_exception(self) -> Py4JJavaError:
        return self

    def toString(self) -> str:
        return str(self)

    getMessage = toString


class JobFailedError(Py4JJavaError, PythonException):
    """A job ended without its result. When user code was at fault, its exception is the `__cause__`."""


class JobCancelledError(JobFailedError):
    """A job was cancelled."""


class InputError(Py4JJavaError):
    """An input is missing, cut short, or not in the format asked for."""


class TaskAbortError(Py4JJavaError):
    """Raised in a task when another attempt could not do better: the job fails at once."""


class OutputExistsError(TaskAbortError):
    """The folder to save to is already there."""


class SettingError(Py4JJavaError, ValueError):
    """A setting or master URL has a value that cannot be used."""


class UnsupportedError(EmberlineError, NotImplementedError):
    """The program touched a part of Spark that is not Spark Core."""


class DamagedDataError(EmberlineError):
    """Stored bytes are missing, cut short, or fail their checksum."""


class FetchFailedError(EmberlineError):
    """A map output could not be read, so the scheduler has to rebuild it.

    `map_index` is -1 when the tracker knew no output at all; `executor_id` is None when no writer is to blame.
    """

    def __init__(
        self, message: str, shuffle_id: int, map_index: int = -1, reducer: int = -1, executor_id: str | None = None
    ) -> None:
        super().__init__(message, shuffle_id, map_index, reducer, executor_id)
        self.message = message
        self.shuffle_id = shuffle_id
        self.map_index = map_index
        self.reducer = reducer
        self.executor_id = executor_id

    def __str__(self) -> str:
        return self.message
