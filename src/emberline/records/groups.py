"""Where stored pickles look for a group, which was a list when they were made. Only `pickle` imports this."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from emberline.records import result_iterable


class ResultIterable(result_iterable.ResultIterable[Any], list[Any]):  # type: ignore[misc]
    """Protocols 0 and 1 call `list.__new__` on this class, and fill it as a list. All others get today's class."""

    def __new__(cls, *data: Any) -> Any:
        return result_iterable.ResultIterable(*data)

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return list.copy(self)
