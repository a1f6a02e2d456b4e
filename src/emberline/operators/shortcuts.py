"""Summaries of records that a kernel has left in columns. Each gives what Python's own function would of them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from emberline.fusion import savings
from emberline.lineage.flow import Flow
from emberline.records.batch import Batch, Numbers, Objects
from emberline.records.conform import conformed, in_layout
from emberline.records.tuples import columns_of, is_typed

_MOST_WATCHED = 1024
"""Of the records that Python makes in a row. A task's first few hundred are Python's even if a kernel takes over."""
_GROWTH = 16
_HUGE = 2.0**1000
_LARGEST_ERROR = 2.0**900


def add_up(flow: Flow) -> Any:
    """`sum(flow)`."""
    total: int | float = 0
    error, waiting, pieces = 0.0, list[Any](), flow.pieces()
    rest: Iterable[Any] = ()
    for piece in pieces:
        if isinstance(piece, Numbers) and flow.kernels_pay(len(piece), savings.ADDING):
            if (state := _added(total, error, [Objects(waiting), piece] if waiting else [piece])) is None:
                rest = piece
                break
            (total, error), waiting, rest = state, [], ()
            flow.report_kernels()
        elif (rest := _leading_numbers(iter(piece), waiting)) != ():
            break
    # Adding and taking away a huge number leaves `sum` with this error, and then it is given the total.
    so_far = (error, _HUGE, -_HUGE, total) if error else (total,)
    return sum(chain(so_far, waiting, rest, chain.from_iterable(_booked(flow, pieces))))


def add_to_counter(counter: Any, flow: Flow) -> Any:
    for piece in flow.pieces():
        is_real = type(counter.mu) is type(counter.m2) is float
        if (
            is_real
            and isinstance(piece, Numbers)
            and piece.type is not bool
            and flow.kernels_pay(len(piece), savings.MEASURING)
        ):
            from emberline.compiler.kernels.totals import add_moments

            if moments := add_moments(counter.n, [counter.mu, counter.m2, counter.minValue, counter.maxValue], piece):
                counter.n += len(piece)
                counter.mu, counter.m2, counter.minValue, counter.maxValue = moments
                flow.report_kernels()
                continue
        counter.add_all(piece)
    return counter


def contenders(flow: Flow, num: int, largest: bool, keyed: bool) -> Iterable[Any]:
    """The records, less some that come after `num` others that are as good. If `keyed`, each is a key and a record."""
    return chain.from_iterable(_Contest(num, largest, keyed).run(flow)) if flow.may_use_kernels else iter(flow)


def count_values(flow: Flow) -> dict[Any, int]:
    counts = Counter[Any]()
    for piece in flow.pieces():
        if isinstance(piece, Batch) and is_typed(piece) and flow.kernels_pay(len(piece), savings.COUNTING):
            from emberline.operators.columnar import counted

            piece = counted(piece) or piece
            flow.report_kernels()
        counts.update(piece)
    return dict(counts)


def _booked(flow: Flow, pieces: Iterator[Iterable[Any]]) -> Iterator[Iterable[Any]]:
    """It is too late for this task, but a later one may find that kernels pay."""
    for piece in pieces:
        if isinstance(piece, Numbers):
            flow.kernels_pay(len(piece), savings.ADDING)
        yield piece


def _leading_numbers(records: Iterator[Any], numbers: list[Any]) -> Iterable[Any]:
    """Moves them to `numbers`, up to a limit, and gives the other records."""
    for record in records:
        if type(record) not in (int, float, bool) or len(numbers) >= _MOST_WATCHED:
            return chain([record], records)
        numbers.append(record)
    return ()


def _added(total: float, error: float, batches: list[Batch]) -> tuple[float, float] | None:
    """None where `sum` would change its rule, which is for Python to do."""
    from emberline.compiler.kernels.totals import add_floats, add_integers

    for numbers in map(in_layout, batches):
        if not isinstance(numbers, Numbers):
            return None
        if numbers.type is float and (isinstance(total, float) or total == 0):
            total, error = add_floats(total, error, numbers)
        elif numbers.type is float or not isinstance(total, int) or (whole := add_integers(total, numbers)) is None:
            return None
        else:
            total = whole
    return (total, error) if abs(error) < _LARGEST_ERROR else None


class _Contest:
    """A heap ignores a record that is no better than its worst, so it cannot tell that one has been left out.

    That holds while the keys are totally ordered. So this sees every key, and leaves nothing out after one that is not.
    """

    def __init__(self, num: int, largest: bool, keyed: bool) -> None:
        self._num, self._largest, self._keyed = num, largest, keyed
        self._best: Batch = Objects([])
        self._unranked: list[Any] = []

    def run(self, flow: Flow) -> Iterator[Iterable[Any]]:
        is_on, seen = True, 0
        for piece in flow.pieces():
            keys = self._keys(piece) if isinstance(piece, Batch) else None
            if keys is not None and is_typed(keys) and flow.kernels_pay(len(keys), savings.RANKING) and is_on:
                assert isinstance(piece, Batch)
                while piece:  # in growing parts, since each tightens the bound for the next
                    part, piece = piece.split_at(self._num + _GROWTH * seen)
                    seen += len(part)
                    kept = self._survivors(part) if is_on else None
                    is_on = kept is not None
                    yield part if kept is None else kept
                flow.report_kernels()
                continue
            records = iter(piece)
            for record in islice(records, _MOST_WATCHED - len(self._unranked) if is_on else 0):
                self._unranked.append(record[0] if self._keyed else record)
                yield (record,)
            is_on = is_on and len(self._unranked) < _MOST_WATCHED
            yield records

    def _keys(self, batch: Batch) -> Batch | None:
        return next(iter(columns_of(batch)), None) if self._keyed else batch

    def _survivors(self, batch: Batch) -> Batch | None:
        from emberline.compiler.kernels.comparable import comparable
        from emberline.compiler.kernels.moving import partition, take
        from emberline.compiler.kernels.ordering import ranks

        keys = self._keys(batch)
        if keys is None or not self._rank(Objects(self._unranked)):
            return None
        self._unranked = []
        if len(self._best) == self._num:
            mine, worst = map(comparable, conformed([keys, self._best[-1:]]))
            if mine is None or worst is None or not mine.is_ordered or mine.keys.type != worst.keys.type:
                return None
            positions, offsets, _ = partition(ranks(mine, worst, right=not self._largest, reverse=self._largest), 2)
            batch, keys = (take(each, positions[: offsets[1]]) for each in (batch, keys))
        return batch if self._rank(keys) else None

    def _rank(self, keys: Batch) -> bool:
        from emberline.compiler.kernels.comparable import comparable
        from emberline.compiler.kernels.moving import concatenate, take
        from emberline.compiler.kernels.ordering import order

        if keys:
            if (found := comparable(concatenate([self._best, keys]))) is None or not found.is_ordered:
                return False
            self._best = take(found.keys, order(found, not self._largest)[: self._num])
        return True
