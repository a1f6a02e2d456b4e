"""Reads a request's query. A value that makes no sense is answered with status 400 and what would."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

T = TypeVar("T")


def parameter(request: Request, name: str, parse: Callable[[str], T], default: T) -> T:
    values = parameters(request, name, parse)
    return values[-1] if values else default


def parameters(request: Request, name: str, parse: Callable[[str], T]) -> list[T]:
    """Every value of a parameter that may be repeated."""
    found = []
    for text in filter(None, request.query_params.getlist(name)):
        try:
            found.append(parse(text))
        except ValueError as error:
            raise HTTPException(400, f"{name} cannot be {text[:100]!r}: {error}.") from None
    return found


def found_or_404(value: T | None, what: str) -> T:
    if not value:
        raise HTTPException(404, f"There is no {what}.")
    return value
