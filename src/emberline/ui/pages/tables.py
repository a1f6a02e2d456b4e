"""Sorting and paging happen on the server, so a table of 100,000 rows sends the browser fifty."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

from starlette.requests import Request

from emberline.config.parsers import choice, integer
from emberline.ui.query import parameter

T = TypeVar("T")

PAGE_ROWS = 50


class Table(Generic[T]):
    """One page of rows. The query's `<prefix>_sort` names one of `keys`, after a minus for descending order."""

    def __init__(
        self, request: Request, prefix: str, rows: Iterable[T], default_sort: str, /, **keys: Callable[[T], Any]
    ) -> None:
        self.sort_parameter, self.page_parameter = f"{prefix}_sort", f"{prefix}_page"
        sorts = choice(*keys, *(f"-{key}" for key in keys))
        self.sort = parameter(request, self.sort_parameter, sorts, default_sort)
        ordered = sorted(rows, key=keys[self.sort.lstrip("-")], reverse=self.sort.startswith("-"))
        self.total = len(ordered)
        self.pages = max(1, -(-self.total // PAGE_ROWS))
        self._ordered, self._asked_page = ordered, parameter(request, self.page_parameter, integer(1), None)
        self._turn_to(min(self._asked_page or 1, self.pages))

    def reveal(self, row: T) -> None:
        """Turns to the page that has this row, unless the query names a page."""
        if self._asked_page is None:
            self._turn_to(self._ordered.index(row) // PAGE_ROWS + 1)

    def _turn_to(self, page: int) -> None:
        self.page, self.offset = page, (page - 1) * PAGE_ROWS
        self.rows = self._ordered[self.offset : self.offset + PAGE_ROWS]
