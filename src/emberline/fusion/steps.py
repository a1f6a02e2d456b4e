"""The narrow steps that a pipeline is made of. They are pickled with the user's functions in them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

Function = Callable[..., Any]


class Map(Struct, frozen=True):
    function: Function


class Filter(Struct, frozen=True):
    function: Function


class FlatMap(Struct, frozen=True):
    function: Function


class MapValues(Struct, frozen=True):
    """`r` becomes `(r[0], function(r[1]))`."""

    function: Function


class FlatMapValues(Struct, frozen=True):
    """`r` becomes `(r[0], x)` for each `x` in `function(r[1])`."""

    function: Function


class KeyBy(Struct, frozen=True):
    """`r` becomes `(function(r), r)`."""

    function: Function


class Item(Struct, frozen=True):
    """`r` becomes `r[index]`."""

    index: int


class Pair(Struct, frozen=True):
    """`r` becomes `(key, value)`, by `key, value = r`."""


class FirstTwo(Struct, frozen=True):
    """`r` becomes `(r[0], r[1])`. PySpark's joins allow a longer record."""


class AsText(Struct, frozen=True):
    """`r` becomes `str(r)`, unless it is a string or bytes."""


class CrossValues(Struct, frozen=True):
    """The last part of a join: `(key, lefts, rights)` becomes `(key, (left, right))` for each left, for each right."""


class MapPartition(Struct, frozen=True):
    """An opaque step: `function(partition_index, iterator)` gives the new records."""

    function: Callable[..., Iterable[Any]]
    indexed: bool = True
    """If not, the function takes only the iterator."""
    is_adapter: bool = False
    """Whether it only puts the same records into the kind of iterable that PySpark would give the next step."""


class Piecewise(Struct, frozen=True):
    """A function of an iterator that treats each record by itself, and so may be given a partition in pieces."""

    function: Callable[..., Iterable[Any]]
    can_cut_after: Callable[[Any], bool] | None = None


Step = (
    Map
    | Filter
    | FlatMap
    | MapValues
    | FlatMapValues
    | KeyBy
    | Item
    | Pair
    | FirstTwo
    | AsText
    | CrossValues
    | MapPartition
    | Piecewise
)
RECORDWISE = (Map, Filter, MapValues, KeyBy, Item, Pair, FirstTwo)
"""The steps that make at most one record of each."""
