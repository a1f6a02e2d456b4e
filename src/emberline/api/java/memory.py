"""`getExecutorMemoryStatus`, and as much of Scala's collections as programs use to take it apart."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from emberline.api.monitoring.status import SparkExecutorInfo
from emberline.api.placeholders import Partial


def memory_status(executors: Sequence[SparkExecutorInfo], master: str, driver_host: str) -> Map:
    """From `host:number` to the bytes for caching, in all and free.

    Programs count the entries, so there are as many as in Spark: one for a `local` master, and otherwise one for each
    executor and one for the driver.
    """
    sizes = [(it.totalOnHeapStorageMemory, it.totalOnHeapStorageMemory - it.cacheSize) for it in executors]
    if master.partition("[")[0] == "local":
        return Map({f"{driver_host}:0": Tuple2(sum(total for total, _ in sizes), sum(free for _, free in sizes))})
    places = (f"{executor.host}:{number}" for number, executor in enumerate(executors, 1))
    return Map({f"{driver_host}:0": Tuple2(0, 0)} | {at: Tuple2(*pair) for at, pair in zip(places, sizes, strict=True)})


class Tuple2(Partial):
    def __init__(self, first: Any, second: Any) -> None:
        self._pair = first, second

    def _1(self) -> Any:
        return self._pair[0]

    def _2(self) -> Any:
        return self._pair[1]

    def __repr__(self) -> str:
        return f"({self._1()},{self._2()})"

    toString = __repr__


class Collection(Partial):
    """A set, a sequence and, through `iterator`, an iterator."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items, self._position = list(items), 0

    def size(self) -> int:
        return len(self._items)

    length = size

    def isEmpty(self) -> bool:
        return not self._items

    def head(self) -> Any:
        return self._items[0]

    def apply(self, index: Any) -> Any:
        return self._items[index]

    def iterator(self) -> Collection:
        return Collection(self._items)

    toList = toSeq = toIterator = iterator

    def hasNext(self) -> bool:
        return self._position < len(self._items)

    def next(self) -> Any:
        self._position += 1
        return self._items[self._position - 1]

    def mkString(self, separator: str = "") -> str:
        return separator.join(map(str, self._items))

    def toString(self) -> str:
        return repr(self)

    def __repr__(self) -> str:
        return f"Set({self.mkString(', ')})"


class Map(Collection):
    def __init__(self, values: dict[str, Tuple2]) -> None:
        super().__init__(Tuple2(key, value) for key, value in values.items())
        self._values = values

    def keys(self) -> Collection:
        return Collection(self._values)

    keySet = keysIterator = keys

    def values(self) -> Collection:
        return Collection(self._values.values())

    valuesIterator = values

    def apply(self, index: Any) -> Tuple2:
        return self._values[index]

    def __repr__(self) -> str:
        return "Map(" + ", ".join(f"{key} -> {value}" for key, value in self._values.items()) + ")"
