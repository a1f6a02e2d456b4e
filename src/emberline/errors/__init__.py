"""Exceptions: Emberline's own, and PySpark's under their usual names."""

from emberline.errors.engine import (
    DamagedDataError,
    EmberlineError,
    FetchFailedError,
    InputError,
    JobCancelledError,
    JobFailedError,
    OutputExistsError,
    Py4JError,
    Py4JJavaError,
    SettingError,
    TaskAbortError,
    UnsupportedError,
)

__all__ = [
    "DamagedDataError",
    "EmberlineError",
    "FetchFailedError",
    "InputError",
    "JobCancelledError",
    "JobFailedError",
    "OutputExistsError",
    "Py4JError",
    "Py4JJavaError",
    "SettingError",
    "TaskAbortError",
    "UnsupportedError",
]
