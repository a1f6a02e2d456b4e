"""The states of a fold or combine, held in columns while a kernel folds into them."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterator
from typing import Any

from emberline.compiler import ir
from emberline.compiler.columns import BatchBuilder
from emberline.compiler.inputs import Inputs
from emberline.compiler.kernel import Call, Fixed, Given, Rows
from emberline.compiler.kernels.folds import fold, take
from emberline.compiler.kernels.keys import KeyTable
from emberline.compiler.memory import Buffer
from emberline.compiler.values import Refused
from emberline.frontend import SourceText
from emberline.fusion.engines import Input
from emberline.fusion.sinks import Combine, Fold, FromZero
from emberline.records.batch import Batch, Objects, Structs
from emberline.records.convert import Misfit, sampled_type, typed
from emberline.records.sizes import weigh_all
from emberline.records.types import ListType, Nullable, StructType, Type, common_type, describe

_ROWS = 1 << 14
_MOST_ROWS_PER_CALL = 1 << 15
_LARGE_RECORD_BYTES, _LARGE_RECORDS_ALLOWED = 4096, 32
_FEWEST_RECORDS_PER_FILL = 256
"""States that fill their columns sooner are long, and Python shares their items where a kernel copies them."""


class NativeStates:
    """It starts from what Python has folded so far, which gives the types. It is a `Combine`'s `Entries`."""

    def __init__(self, state: Fold | Combine, batch: Batch, source_text: SourceText) -> None:
        self._state, self._type = state, sampled_type(batch)
        if isinstance(state, Fold):
            functions: list[Any] = [state.function, None]
            keys, states, value_type = [], [state.value], self._type
        else:
            is_from_zero = isinstance(state.create, FromZero) and state.create.merge is state.merge
            functions = [state.merge, None, state.create.zero] if is_from_zero else [state.merge, state.create]  # type: ignore[union-attr]
            keys, states = list(state.table), list(state.table.values())
            if not (isinstance(self._type, StructType) and self._type.kind is tuple and len(self._type.fields) == 2):
                raise Refused(f"records of {describe(self._type)}, which are not plain pairs")
            key_type = common_type([self._type.fields[0], sampled_type(Objects(keys))])
            self._type = StructType((key_type, value_type := self._type.fields[1]))
        if _is_bulky(Objects(states)):
            raise Refused("combiners so large that Python, which does not copy them, is quicker")
        self._state_type = sampled_type(Objects(states))
        if isinstance(state, Combine) and state.create is None:
            self._state_type = common_type([self._state_type, value_type])
        self._in_place, self._is_keyed = _has_fixed_size(self._state_type), isinstance(state, Combine)
        rows = Rows(self._state_type)
        shapes = Given(), Fixed(self._is_keyed), Fixed(self._in_place), Rows(value_type), int, int, rows
        self._call = Call(fold.version(shapes, functions, source_text, list))
        self._inputs = Inputs(self._call, functions)
        self._ids = Buffer(8 * max(_MOST_ROWS_PER_CALL, len(keys)))
        self.clear()
        self._take_over(keys, states)

    def __len__(self) -> int:
        count: int = self._places.cast("q")[0]
        return count

    def clear(self) -> None:
        self._states, self._places, self._since_compacted = BatchBuilder(self._state_type, _ROWS), Buffer(8), 0
        if isinstance(self._type, StructType) and self._is_keyed:
            self._keys = KeyTable(self._type.fields[0])

    def batches(self, length: int) -> Iterator[Batch]:
        self._compact()
        for start in range(0, len(self), length):
            stop = min(start + length, len(self))
            yield Structs([self._keys.keys.batch(start, stop), self._states.batch(start, stop)])

    def fold(self, batches: Input, pause: Callable[[], None] | None) -> tuple[int, bool]:
        """How many records it did, and whether those are all. If not, Python has the states again."""
        total = 0
        while (batch := batches.take(_MOST_ROWS_PER_CALL)) is not None:
            total += (done := 0 if _is_bulky(batch) else self._fold_batch(batch))
            if done < len(batch):
                batches.give_back(batch[done:])
                self._hand_over()
                return total, False
            if pause:
                pause()
        if not self._is_keyed:
            self._hand_over()
        return total, True

    def _fold_batch(self, batch: Batch) -> int:
        try:
            values = typed(batch, self._type)
        except Misfit:
            half = self._fold_batch(batch[: len(batch) // 2]) if len(batch) > 1 else 0
            return half + self._fold_batch(batch[half:]) if half and half == len(batch) // 2 else half
        if isinstance(values, Structs) and self._is_keyed:
            keys, values = values.columns
            if (numbered := self._keys.number(keys, self._ids.address)) < len(keys):
                values = values[:numbered]
        self._make_places(len(self._keys) if self._is_keyed else 1)
        call, position = self._call, 0
        while True:
            status = call.bind(values, self._ids, self._places, self._states).run(position, self._states.rows)
            self._since_compacted += call.position - position
            position, self._states.rows = call.position, call.rows
            if status != ir.FULL or not self._make_room():
                return position

    def _make_places(self, count: int) -> None:
        if not self._in_place and self._places.size < 8 * count + 8:
            old, self._places = self._places, Buffer(16 * count + 8)
            self._places.bytes[: old.size] = old.bytes[: old.size]

    def _make_room(self) -> bool:
        if self._in_place or self._states.rows < 2 * len(self):
            self._states.grow()
        elif self._since_compacted < _FEWEST_RECORDS_PER_FILL:
            return False
        else:
            self._compact()
        return True

    def _compact(self) -> None:
        """Drops the old versions of the states, and puts the others in order."""
        if not self._in_place and self._states.rows > len(self):
            old, self._states = self._states, BatchBuilder(self._state_type, self._states.capacity)
            if not take(old, self._places.address + 8, len(self), self._states):
                raise MemoryError("A combiner is too large to be copied.")
            self._number_places(len(self))
            self._since_compacted = 0

    def _number_places(self, count: int) -> None:
        self._make_places(count)
        self._places.cast("q")[0] = count
        if not self._in_place:
            self._places.cast("q")[1 : count + 1] = array("q", range(count))

    def _take_over(self, keys: list[Any], states: list[Any]) -> None:
        try:
            if self._is_keyed and self._keys.number(typed(keys, self._keys.keys.type), self._ids.address) < len(keys):
                raise Misfit
            typed(states, self._state_type)
        except Misfit:
            raise Refused("keys or combiners of several types") from None
        for state in states:
            while not self._states.append(state):
                self._states.grow()
        self._number_places(len(states))
        if isinstance(self._state, Combine):
            self._state.table.clear()
            self._state.native = self

    def _hand_over(self) -> None:
        if isinstance(self._state, Combine):
            self._state.settle()
        else:
            row = 0 if self._in_place else self._places.cast("q")[1]
            [self._state.value] = self._states.batch(row, row + 1)


def _is_bulky(batch: Batch) -> bool:
    return weigh_all(batch) > _LARGE_RECORD_BYTES * (len(batch) + _LARGE_RECORDS_ALLOWED)


def _has_fixed_size(type_: Type) -> bool:
    if isinstance(type_, StructType):
        return all(map(_has_fixed_size, type_.fields))
    return (
        _has_fixed_size(type_.item)
        if isinstance(type_, Nullable)
        else not (isinstance(type_, ListType) or type_ in (str, bytes))
    )
