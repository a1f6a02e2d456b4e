"""Orders one partition within bounded memory: sorts what fits, spills that as a run, and merges the runs at the end."""

from __future__ import annotations

import heapq
import operator
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from emberline.fusion import savings
from emberline.fusion.pacing import MOST_RECORDS
from emberline.lineage.flow import Flow
from emberline.operators.buffer import LONGEST_BATCH
from emberline.operators.pairs import keys_and_values, part_of
from emberline.records.batch import Batch, Objects, Structs, items_of
from emberline.records.tuples import columns_of, is_typed, picker, tuples
from emberline.shuffle.spill import BYTES_PER_ENTRY, Extent

KeyFunction = Callable[[Any], Any] | None


_MOST_RUNS = 64
_LEAST_BATCH_BYTES = 16 << 10
_Run = list[Extent]


class Sorter:
    def __init__(self, key: KeyFunction, ascending: bool, flow: Flow) -> None:
        self._key = key
        self._ascending = ascending
        self._flow = flow
        self._spills = flow.task.spills
        self._tracker = flow.task.spills.tracker()
        self._held: list[Batch] = []
        self._records = self._entries = self._batch_bytes = 0
        self._runs: list[_Run] = []
        self._key_types: set[object] = set()
        """Of each run, if kernels have sorted it, and otherwise None."""

    def sort(self) -> Iterator[Batch]:
        for batch in self._flow.batches():
            self._held.append(pairs := Structs(keys_and_values(batch, exact=True)))
            self._records += len(pairs)
            # Ordering takes about as much again as an entry's minimum, and a copy of the columns.
            self._entries += len(pairs) + max(len(pairs), 2 * pairs.nbytes // BYTES_PER_ENTRY)
            if self._tracker.is_full(self._entries):
                self._spill()
        if not self._runs:
            yield from self._in_order(part_of(self._records, self._tracker.batch_share(), LONGEST_BATCH))
            self._tracker.release()
            return
        self._spill()
        runs, in_blocks = self._runs, len(self._key_types) == 1 and None not in self._key_types and self._key is None
        merge = self._merge_blocks if in_blocks else self._merge
        while len(runs) > _MOST_RUNS:
            groups = [runs[start : start + _MOST_RUNS] for start in range(0, len(runs), _MOST_RUNS)]
            runs = [self._write(merge(group)) for group in groups]
        yield from merge(runs)

    def _in_order(self, length: int) -> Iterator[Batch]:
        held, records = self._held, self._records
        self._held, self._records, self._entries = [], 0, 0
        ranks = None
        if held and self._flow.kernels_pay(records, savings.SORTING):
            from emberline.compiler.kernels.moving import concatenate

            held = [concatenate(held)]
            ranks = sort_keys(columns_of(held[0])[0], self._key)
            if (batches := self._by_kernels(held[0], ranks, length)) is not None:
                self._flow.report_kernels()
                return batches
        self._key_types.add(None)
        keys, values = list[Any](), list[Any]()
        while held:
            own_keys, own_values = columns_of(held.pop(0))
            keys += own_keys
            values += own_values
        rank_at = items_of(
            ranks if ranks is not None and self._key else sort_keys(Objects(keys), self._key)
        ).__getitem__
        order, length = sorted(range(records), key=rank_at, reverse=not self._ascending), min(length, MOST_RECORDS)
        picks = (picker(order[start : start + length]) for start in range(0, records, length))
        return (tuples(pick(keys), pick(values)) for pick in picks)

    def _by_kernels(self, pairs: Batch, ranks: Batch, length: int) -> Iterator[Batch] | None:
        from emberline.compiler.kernels.comparable import comparable
        from emberline.compiler.kernels.ordering import order
        from emberline.operators.columnar import in_order

        if (keys := comparable(ranks)) is None or not keys.is_ordered:
            return None
        self._key_types.add(keys.keys.type if is_typed(ranks) else None)
        return in_order(pairs, order(keys, self._ascending), length)

    def _spill(self) -> None:
        if self._held:
            # A merge holds a batch of each run, and they should add up to no more than one run.
            self._batch_bytes = self._batch_bytes or max(self._tracker.used // _MOST_RUNS, _LEAST_BATCH_BYTES)
            self._runs.append(self._write(self._in_order(min(LONGEST_BATCH, -(-self._records // _MOST_RUNS)))))
            self._tracker.emptied(spilled=True)

    def _merge(self, runs: list[_Run]) -> Iterator[Batch]:
        key = self._key
        merged = heapq.merge(
            *[chain.from_iterable(map(self._spills.read, run)) for run in runs],
            key=operator.itemgetter(0) if key is None else lambda pair: key(pair[0]),
            reverse=not self._ascending,
        )
        return Flow(merged, 0, self._flow.task).batches()

    def _merge_blocks(self, runs: list[_Run]) -> Iterator[Batch]:
        """Each round sorts all that comes no later than the end of the first of the runs' blocks to end."""
        from emberline.compiler.kernels.moving import concatenate

        readers = [_Reader(map(self._spills.read, run), concatenate) for run in runs]
        while readers := [reader for reader in readers if reader.top_up()]:
            first = (min if self._ascending else max)(readers, key=lambda reader: reader.keys[-1])
            bound, blocks = first.keys[-1], []
            goes_after = operator.gt if self._ascending else operator.lt
            for reader in readers:
                blocks.append(reader.take_until(goes_after, bound))
                if reader is first:  # in later runs, equal keys wait for those that this run may still have
                    goes_after = operator.ge if self._ascending else operator.le
            pairs = concatenate(blocks)
            batches = self._by_kernels(pairs, columns_of(pairs)[0], min(LONGEST_BATCH, first.length))
            assert batches is not None
            yield from batches

    def _write(self, batches: Iterator[Batch]) -> _Run:
        return [extent for batch in batches for extent in self._spills.write(batch, self._batch_bytes)]


class _Reader:
    """The next block of a run."""

    def __init__(self, batches: Iterator[Batch], concatenate: Callable[[Sequence[Batch]], Batch]) -> None:
        self._batches, self._concatenate = batches, concatenate
        self._block = next(batches)
        self.length = len(self._block)

    @property
    def keys(self) -> Batch:
        return columns_of(self._block)[0]

    def top_up(self) -> bool:
        """False if the run is used up."""
        if 2 * len(self._block) <= self.length and (batch := next(self._batches, None)) is not None:
            self._block, self.length = self._concatenate([self._block, batch]), max(self.length, len(batch))
        return bool(self._block)

    def take_until(self, goes_after: Callable[[Any, Any], bool], bound: Any) -> Batch:
        block, keys = self._block, self.keys
        end = 0 if goes_after(keys[0], bound) else bisect_left(keys, True, key=lambda key: goes_after(key, bound))
        self._block = block.slice(end, len(block)) if end else block
        return block.slice(0, end)


def sort_keys(keys: Batch, key: KeyFunction) -> Batch:
    return keys if key is None else Objects([key(each) for each in keys])
