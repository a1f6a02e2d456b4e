"""log4j's levels and loggers on top of `logging`.

`setLogLevel` governs the `emberline` logger and the loggers that the program got through log4j, never Python's root
logger. Their records reach standard error unless the program has set up handlers of its own.
"""

from __future__ import annotations

import logging
import sys

from emberline.config.cluster import LOG_LEVELS
from emberline.errors import SettingError

LEVELS = dict(zip(LOG_LEVELS, (1, 5, 10, 20, 30, 40, 50, 100), strict=True))

_ENGINE = logging.getLogger("emberline")
_ENGINE_NAMES = ("org", "org.apache", "org.apache.spark")  # what programs name when they mean to quieten Spark

_followers: set[logging.Logger] = set()


def level_number(name: str) -> int:
    try:
        return LEVELS[str(name).upper()]
    except KeyError:
        raise SettingError(f"The log level cannot be {name!r}: use one of {', '.join(LEVELS)}.") from None


def set_log_level(name: str) -> int:
    """Apply a log4j level name, and return `logging`'s number for it."""
    level = level_number(name)
    _ENGINE.addHandler(_FALLBACK)
    for logger in (_ENGINE, *_followers):
        logger.setLevel(level)
    return level


class _Fallback(logging.Handler):
    """Like `logging.lastResort`, but at every level: prints a record once, if no other handler is in its path."""

    def emit(self, record: logging.LogRecord) -> None:
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            if any(handler is not self for handler in logger.handlers):
                return
            logger = logger.parent if logger.propagate else None
        if not vars(record).get("printed"):
            record.printed = True
            print(self.format(record), file=sys.stderr)


_FALLBACK = _Fallback()
_FALLBACK.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%y/%m/%d %H:%M:%S"))


class Log4jLogger:
    """A log4j logger. With no name it is the root, which stands for the whole application."""

    def __init__(self, name: object = None) -> None:
        self._is_root = name is None
        self._logger = _ENGINE if name is None or name in _ENGINE_NAMES else logging.getLogger(str(name))
        self._logger.addHandler(_FALLBACK)
        if self._logger is not _ENGINE and not self._logger.level:
            _followers.add(self._logger)
            self._logger.setLevel(_ENGINE.level)

    def getName(self) -> str:
        return "root" if self._is_root else self._logger.name

    def setLevel(self, level: str) -> None:
        if self._is_root:
            set_log_level(level)
        else:
            _followers.discard(self._logger)
            self._logger.setLevel(level_number(level))

    def getLevel(self) -> Log4jLevel:
        level = self._logger.getEffectiveLevel()
        return Log4jLevel(next((name for name, number in LEVELS.items() if number >= level), "OFF"))

    getEffectiveLevel = getLevel

    def isEnabledFor(self, level: str) -> bool:
        return self._logger.isEnabledFor(level_number(level))

    def isDebugEnabled(self) -> bool:
        return self.isEnabledFor("DEBUG")

    def isInfoEnabled(self) -> bool:
        return self.isEnabledFor("INFO")

    def log(self, level: str, message: object, error: BaseException | None = None) -> None:
        self._logger.log(level_number(level), "%s", message, exc_info=error)

    def trace(self, message: object, error: BaseException | None = None) -> None:
        self.log("TRACE", message, error)

    def debug(self, message: object, error: BaseException | None = None) -> None:
        self.log("DEBUG", message, error)

    def info(self, message: object, error: BaseException | None = None) -> None:
        self.log("INFO", message, error)

    def warn(self, message: object, error: BaseException | None = None) -> None:
        self.log("WARN", message, error)

    def error(self, message: object, error: BaseException | None = None) -> None:
        self.log("ERROR", message, error)

    def fatal(self, message: object, error: BaseException | None = None) -> None:
        self.log("FATAL", message, error)


class Log4jLevel(str):
    """A level, which is its own name."""

    def toString(self) -> str:
        return str(self)
