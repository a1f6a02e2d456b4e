"""The errors that a generated loop raises. Nothing here runs until something has gone wrong."""

from __future__ import annotations

from typing import Any

_SHOWN_CHARACTERS = 200


def not_a_pair(record: Any, error: Exception) -> Exception:
    kind = TypeError if isinstance(error, TypeError) else ValueError
    return kind(
        f"This operation needs (key, value) pairs, but got the record {_show(record)} ({error}). "
        "Make pairs first, with map() or keyBy()."
    )


def check_key(key: Any, record: Any) -> None:
    """Explains a TypeError from a table, unless the key is sound and the error is the user's own."""
    try:
        hash(key)
    except TypeError as error:
        raise TypeError(
            f"The record {_show(record)} cannot be grouped or compared by key ({error}). "
            "Use a hashable key, such as a tuple in place of a list."
        ).with_traceback(error.__traceback__) from None


def stopped(error: StopIteration) -> Exception:
    return RuntimeError(
        "A function raised StopIteration, which would have cut the data short. "
        "Catch it in the function, or give next() a default."
    ).with_traceback(error.__traceback__)


def _show(record: Any) -> str:
    try:
        text = repr(record)
    except Exception:
        return f"<{type(record).__name__} object>"
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."
