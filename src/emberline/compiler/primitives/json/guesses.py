"""Guesses what kinds of value a JSON text has in each place, from the texts among the first records."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from functools import partial
from types import NoneType
from typing import Any

from emberline.compiler.translate.translator import Translator

_MOST_KINDS = 4
_MOST_TEXTS = 256
_COMMON = 0.9
_UNSEEN = (str, int, float, NoneType)


class Each(Enum):
    ITEM = list
    VALUE = dict


Path = tuple[str | Each, ...]
"""Leads from a text's value to some of those in it, by keys."""


def kinds_at(tx: Translator, path: Path) -> tuple[type, ...]:
    return _guess(tx, path, _kinds) or (_UNSEEN if path else (dict,))


def keys_at(tx: Translator, path: Path) -> tuple[str, ...] | None:
    """Those of the objects there, if nearly all have the same, in the same order."""
    shapes = _guess(tx, path, _shapes)
    return shapes[0] if shapes else None


Guesser = Callable[[list[Any]], tuple[tuple[Any, ...], list[Hashable]]]
"""Gives its guess from some values, and what each of them needs to be among the guesses."""


def _kinds(values: list[Any]) -> tuple[tuple[Any, ...], list[Hashable]]:
    kinds: list[Hashable] = list(map(type, values))
    common = {kind for kind, _ in Counter(kinds).most_common(_MOST_KINDS)}
    return tuple([kind for kind in (str, int, float, dict, list, bool, NoneType) if kind in common]), kinds


def _shapes(values: list[Any]) -> tuple[tuple[Any, ...], list[Hashable]]:
    shapes: list[Hashable] = [tuple(each) for each in values if type(each) is dict]
    return tuple([keys for keys, count in Counter(shapes).items() if count >= _COMMON * len(shapes)]), shapes


def _guess(tx: Translator, path: Path, guesser: Guesser) -> tuple[Any, ...]:
    documents, made = tx.remembered(_documents, lambda: (_documents(tx.unit.samples), {}))
    tx.unit.guesses[json] = partial(_hold, made)
    guess = made[path, guesser] = guesser(_values_at(documents, path))[0]
    return guess


def _hold(guesses: dict[tuple[Path, Guesser], tuple[Any, ...]], samples: Sequence[Any]) -> bool:
    documents = _documents(samples)
    for (path, guesser), guess in guesses.items():
        fresh, needed = guesser(_values_at(documents, path))
        if fresh != guess and sum(each in guess for each in needed) < _COMMON * len(needed):
            return False
    return True


def _values_at(values: list[Any], path: Path) -> list[Any]:
    for step in path:
        if isinstance(step, str):
            values = [each[step] for each in values if type(each) is dict and step in each]
        else:
            owners = [each.values() if step is Each.VALUE else each for each in values if type(each) is step.value]
            values = [value for owner in owners for value in owner]
    return values


def _documents(samples: Sequence[Any]) -> list[Any]:
    """Which part of a record the program will decode is not known, so this takes whatever looks like JSON."""
    decoder, found = json.JSONDecoder(), []
    for _, text in zip(range(_MOST_TEXTS), _texts(samples), strict=False):
        for start in (len(text) - len(text.lstrip()), text.find("{"), text.find("[")):
            with suppress(ValueError, RecursionError):
                value, end = decoder.raw_decode(text, max(start, 0))
                if type(value) is dict or not text[end:].strip() or (type(value) is list and "{" not in text[end:]):
                    found.append(value)
                    break
    return [each for each in found if type(each) in (dict, list)] or found


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is bytes:
        yield value.decode(errors="replace")
    elif type(value) in (list, dict) or issubclass(type(value), tuple):
        for part in value.values() if type(value) is dict else value if type(value) is list else tuple.__iter__(value):
            yield from _texts(part)
