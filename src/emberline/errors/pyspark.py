"""PySpark's exception classes. Each is also the built-in error of its kind, so either `except` clause catches it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from pickle import PicklingError
from typing import Any

message_writers: list[Callable[[str, dict[str, str]], str | None]] = []
"""The DataFrame client raises these classes with only a condition and its parameters. It has the wording for each."""


class PySparkException(Exception):
    """An error with a message and, optionally, the name of its condition (`errorClass`)."""

    def __init__(
        self,
        message: str | None = None,
        errorClass: str | None = None,
        messageParameters: Mapping[str, str] | None = None,
        contexts: list[QueryContext] | None = None,
    ) -> None:
        if message is None and errorClass is not None and message_writers:
            message = message_writers[0](errorClass, dict(messageParameters or {}))
        if message is None:
            message = ", ".join(f"{name}: {value}" for name, value in (messageParameters or {}).items())
        super().__init__(message)
        self._message = message
        self._errorClass = errorClass
        self._messageParameters = messageParameters
        self._contexts = contexts or []

    def __str__(self) -> str:
        return f"[{self._errorClass}] {self._message}" if self._errorClass else self._message

    def __reduce__(self) -> tuple[Any, ...]:
        # ImportError and AttributeError have pickling rules of their own, which would drop the condition.
        return type(self), self.args, vars(self)

    def getCondition(self) -> str | None:
        """The name of the error's condition, such as `CONTEXT_ONLY_VALID_ON_DRIVER`."""
        return self._errorClass

    getErrorClass = getCondition

    def getMessageParameters(self) -> Mapping[str, str] | None:
        return self._messageParameters

    def getMessage(self) -> str:
        return str(self)

    def getQueryContext(self) -> list[QueryContext]:
        return self._contexts

    def getSqlState(self) -> None:
        """Only SQL errors have a state."""

    def getBreakingChangeInfo(self) -> None:
        """Only SQL errors carry migration advice."""

    def _log_exception(self) -> None:
        """The DataFrame client calls this on each error from its server. Raising the error is enough."""


class PySparkAssertionError(PySparkException, AssertionError):
    """Something that had to be true was not."""

    def __init__(
        self,
        message: str | None = None,
        errorClass: str | None = None,
        messageParameters: Mapping[str, str] | None = None,
        data: Any = None,
    ) -> None:
        super().__init__(message, errorClass, messageParameters)
        self.data = data


class PySparkAttributeError(PySparkException, AttributeError):
    """An attribute is missing."""


class PySparkImportError(PySparkException, ImportError):
    """A package is missing."""


class PySparkIndexError(PySparkException, IndexError):
    """An index is out of range."""


class PySparkKeyError(PySparkException, KeyError):
    """A key is missing."""


class PySparkNotImplementedError(PySparkException, NotImplementedError):
    """An operation is not offered."""


class PySparkPicklingError(PySparkException, PicklingError):
    """A function or value cannot be sent to the executors."""


class PySparkRuntimeError(PySparkException, RuntimeError):
    """A call came at the wrong time or in the wrong place."""


class PySparkTypeError(PySparkException, TypeError):
    """An argument has the wrong type."""


class PySparkValueError(PySparkException, ValueError):
    """An argument has a value that cannot be used."""


# PySpark translates JVM errors into the classes below. Programs import them for their `except` clauses.


class AnalysisException(PySparkException): ...


class ArithmeticException(PySparkException): ...


class ArrayIndexOutOfBoundsException(PySparkException): ...


class DateTimeException(PySparkException): ...


class ParseException(AnalysisException): ...


class PickleException(PySparkException): ...


class PythonException(PySparkException): ...


class QueryExecutionException(PySparkException): ...


class SessionNotSameException(PySparkException): ...


class SparkNoSuchElementException(PySparkException): ...


class SparkRuntimeException(PySparkException): ...


class SparkUpgradeException(PySparkException): ...


class StreamingPythonRunnerInitializationException(PySparkException): ...


class StreamingQueryException(PySparkException): ...


class TempTableAlreadyExistsException(AnalysisException): ...


class UnknownException(PySparkException): ...


class UnsupportedOperationException(PySparkException): ...


class QueryContextType(Enum):
    SQL = 0
    DataFrame = 1


class QueryContext:
    """The place in a SQL query where an error arose. Spark Core never makes one."""
