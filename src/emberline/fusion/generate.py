"""Writes the source of the loop for one shape of pipeline.

The loop is a generator function over one batch of the source. It does what chained generators would do, in the same
order. With no sink it yields records. With one, it yields only to offer a pause midway (in a step that expands
records, or when it has been storing them for long), and the sink is consistent whenever it does.

Every name in the loop is a local that starts with an underscore, because an inlined loop runs in the user's globals.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from typing import Literal, NamedTuple

from emberline.fusion import faults, pacing
from emberline.fusion.steps import (
    AsText,
    CrossValues,
    Filter,
    FirstTwo,
    FlatMap,
    FlatMapValues,
    KeyBy,
    Map,
    MapValues,
    Pair,
)
from emberline.fusion.writer import Value, VirtualTuple, Writer
from emberline.records.tuples import DEEPEST_LAYOUT, Layout

SinkKind = Literal["yield", "columns", "count", "reduce", "fold", "append", "combine", "create"]
"""What becomes of each record.

"reduce" is a Fold that may still be empty, "create" a Combine with a `create` function.
"columns" feeds `Segment.batches`.
"""

TOOLS = {
    "_type": type,
    "_list": list,
    "_len": len,
    "_zip": zip,
    "_isinstance": isinstance,
    "_str": str,
    "_texts": (str, bytes),
    "_iter": iter,
    "_pacing": pacing,
    "_missing": object(),
    "_faults": faults,
    "_StopIteration": StopIteration,
    "_TypeError": TypeError,
    "_ValueError": ValueError,
    "_LookupError": LookupError,
    "_BaseException": BaseException,
}
"""The loop's last parameters, and their defaults."""

_PAUSE_IF_DUE = (
    f"if (_tick := _tick - 1) < 0 and (_tick := {pacing.RECORDS_PER_TICK - 1}) and _pacing.perf_counter() > _pace.due: "
    "yield"
)

_SINK_FIELDS: dict[SinkKind, tuple[str, ...]] = {
    "append": ("records",),
    "combine": ("table",),
    "create": ("table",),
}
_SINK_STATE: dict[SinkKind, tuple[str, ...]] = {"count": ("total",), "reduce": ("value", "empty"), "fold": ("value",)}
"""Fields that the loop keeps in locals, and so has to write back."""


class Shape(NamedTuple):
    """All that a loop's text depends on, unless functions are inlined."""

    steps: tuple[type | int, ...]
    """Each step's class, or the index of an `Item`."""
    sink: SinkKind
    layout: Layout
    """How the batch is made of fields."""
    rereadable: bool
    """Whether the batch's fields are sequences that nobody changes."""


class Output(NamedTuple):
    """What a loop with the "columns" sink makes."""

    layout: Layout = ()
    origins: tuple[int | None, ...] = ()
    """For each field: None if the loop fills a list with it, else the field of the batch that it would only copy."""


class Calls:
    """How the loop applies its functions, which are numbered in order of steps, then sink. This class calls them."""

    def __init__(self, writer: Writer, functions: int) -> None:
        self.writer = writer
        self.bound: Collection[str] = [f"_f{slot}" for slot in range(functions)]
        """The variables that the loop unpacks from its `_bound` argument."""

    def expression(self, slot: int, *arguments: Value) -> str:
        """An expression for the function's result, to be used once, in the next line."""
        return f"_f{slot}({', '.join(map(self.writer.name, arguments))})"

    def value(self, slot: int, *arguments: Value) -> Value:
        return self.writer.assign(self.expression(slot, *arguments))

    def each(self, slot: int, argument: Value, then: Callable[[Value], None]) -> bool:
        """Writes a loop over the function's results without making an iterator, if that is possible."""
        return False


class LoopSource:
    def __init__(self, shape: Shape, calls: Calls) -> None:
        self._shape = shape
        self._calls = calls
        self._out = calls.writer
        self._state = _SINK_STATE.get(shape.sink, ())
        self._paced = False
        self._one_for_one = True
        self._fields: dict[str, str] = {}
        """The variable for each field of the batch, and the expression for that field."""
        self._results: list[tuple[int, Value]] = []
        """For the "columns" sink: the lines that are to store a record, and the records."""
        self.output = Output()
        self.text = self._write()

    def _write(self) -> str:
        record = self._source(self._shape.layout, "_batch")
        self._steps(0, 0, record, counted=False)
        if self._results:
            self._store_results()
        targets, rows = self._header(record)
        lines = self._prologue()
        # After an error, a loop that yields leaves its iterator in `_sink`, for another call to go on with.
        keep = ["    _sink.append(_rows)"] if self._shape.sink == "yield" else []
        if keep:
            lines += [f"_rows = _sink.pop() if _sink else _iter({rows})"]
        lines += [
            "try:",
            f"    for {targets} in {'_rows' if keep else rows}:",
            *(f"        {line}" for line in self._out.lines),
            "except _StopIteration as _error:",
            *keep,
            "    raise _faults.stopped(_error) from _error",
            *(["except _BaseException:", *keep, "    raise"] if keep else []),
        ]
        if self._state:
            lines += ["finally:", *(f"    {line}" for line in self._save())]
        if self._shape.sink != "yield" and not self._paced:
            lines += ["yield from ()"]
        return "\n    ".join([f"def loop(_batch, _pace, _sink, _bound, {', '.join(TOOLS)}):", *lines]) + "\n"

    def _prologue(self) -> list[str]:
        lines = [f"{', '.join(self._calls.bound)}, = _bound"] if self._calls.bound else []
        lines += [f"_{field} = _sink.{field}" for field in _SINK_FIELDS.get(self._shape.sink, ())]
        if self._shape.sink == "columns":
            filled = [index for index, origin in enumerate(self.output.origins) if origin is None]
            lines += [f"_out{index} = _sink[{index}]" for index in filled]
        if self._shape.sink in ("combine", "create"):
            lines += ["_get = _table.get"]
        if self._shape.sink in ("columns", "combine", "create"):
            lines += [f"_tick = {pacing.RECORDS_PER_TICK - 1}"]
        return lines + self._load()

    def _load(self) -> list[str]:
        return [f"_{field} = _sink.{field}" for field in self._state] + ["_room = _pace.size"] * self._paced

    def _save(self) -> list[str]:
        return [f"_sink.{field} = _{field}" for field in self._state]

    def _source(self, layout: Layout, path: str) -> Value:
        if layout:
            return VirtualTuple(*[self._source(part, f"{path}.columns[{index}]") for index, part in enumerate(layout)])
        name = f"_column{len(self._fields)}" if self._shape.layout else "_record"
        self._fields[name] = path
        return name

    def _header(self, record: Value) -> tuple[str, str]:
        out, fields = self._out, self._fields
        row, _, first_value = out.lines[0].partition(" = ")
        if (
            isinstance(record, VirtualTuple)
            and not any(self._shape.layout)
            and first_value == f"({', '.join(fields)},)"
        ):
            # Needed whole from the start, and zip builds it faster. Building it read each field once.
            out.lines[:1] = [f"{name} = {row}[{index}]" for index, name in enumerate(fields) if out.reads[name] > 1]
            return row, "_batch"
        read = [name for name in fields if out.reads[name]] or list(fields)[:1]
        sources = ", ".join(fields[name] for name in read)
        if out.lines == ["pass"]:
            sources = "()"
        return ", ".join(read), sources if len(read) == 1 else f"_zip({sources})"

    def _store_results(self) -> None:
        """Comes last, because an inlined generator has several results, and they must all fill the same lists."""
        out = self._out
        layout = _common_layout([record for _, record in self._results], DEEPEST_LAYOUT - 1)
        copied = list(self._fields) if self._one_for_one and self._shape.rereadable else []
        for line, record in reversed(self._results):
            fields = list(_fields_of(record, layout))
            self.output = Output(layout, tuple([copied.index(field) if field in copied else None for field in fields]))
            stores = [f"_out{i}.append({out.display(field)})" for i, field in enumerate(fields) if field not in copied]
            if stores:
                indent = out.lines[line].removesuffix("pass")
                out.lines[line : line + 1] = [indent + text for text in (*stores, _PAUSE_IF_DUE)]

    def _steps(self, start: int, slot: int, record: Value, counted: bool) -> None:
        """Writes the steps from `start` on, then the sink. `slot` is the number of the next function."""
        out, calls = self._out, self._calls
        for position, step in enumerate(self._shape.steps[start:], start):
            if isinstance(step, int):
                record = out.item(record, step)
                continue
            if step is Pair or step is FirstTwo:
                record = self._pair(record, exact=step is Pair)
                continue
            if step is AsText:
                name = out.name(record)
                record = out.assign(f"{name} if _isinstance({name}, _texts) else _str({name})")
                continue
            if step is Map:
                record = calls.value(slot, record)
            elif step is Filter:
                self._one_for_one = False
                out.open(f"if {calls.expression(slot, record)}:")
            elif step is KeyBy:
                record = VirtualTuple(calls.value(slot, record), record)
            elif step is MapValues:
                record = VirtualTuple(out.item(record, 0), calls.value(slot, out.item(record, 1)))
            elif step is CrossValues:
                return self._cross(position, slot, record, counted)
            else:
                assert step in (FlatMap, FlatMapValues)
                return self._flatten(position, slot, record, counted)
            slot += 1
        return self._end(slot, record)

    def _flatten(self, position: int, slot: int, record: Value, counted: bool) -> None:
        out, key, self._one_for_one = self._out, None, False
        if self._shape.steps[position] is FlatMapValues:
            key, record = out.shared(out.item(record, 0)), out.item(record, 1)

        def then(item: Value, counting: bool = True) -> None:
            if counting:
                self._count_down()
            self._steps(position + 1, slot + 1, item if key is None else VirtualTuple(key, item), counting)

        if self._calls.each(slot, record, then):
            return
        items, item = out.assign(self._calls.expression(slot, record), "items"), out.fresh("item")

        def loop(counting: bool) -> None:
            if counting or key or not self._end_list(position + 1, items):
                with out.block(f"for {item} in {items}:"):
                    then(item, counting)

        self._expand(f"_type({items}) is _list and (_room := _room - _len({items})) > 0", loop, counted)

    def _cross(self, position: int, slot: int, record: Value, counted: bool) -> None:
        out = self._out
        if not (isinstance(record, VirtualTuple) and len(record.parts) == 3):
            names = [out.fresh(hint) for hint in ("key", "lefts", "rights")]
            out.line(f"{', '.join(names)} = {out.name(record)}")
            record = VirtualTuple(*names)
        key, *sides = record.parts
        only = [side.parts[0] if isinstance(side, VirtualTuple) and len(side.parts) == 1 else None for side in sides]
        if only[0] and only[1]:
            self._steps(position + 1, slot, VirtualTuple(key, VirtualTuple(only[0], only[1])), counted)
            return
        self._one_for_one = False
        pair = [out.shared(value) if value else out.fresh("match") for value in only]
        loops = {item: out.name(side) for item, side, value in zip(pair, sides, only, strict=True) if not value}
        key = out.shared(key)

        def loop(counting: bool) -> None:
            with ExitStack() as blocks:
                for item, items in loops.items():
                    blocks.enter_context(out.block(f"for {item} in {items}:"))
                if counting:
                    self._count_down()
                self._steps(position + 1, slot, VirtualTuple(key, VirtualTuple(*pair)), counting)

        matches = " * ".join(f"_len({items})" for items in loops.values())
        self._expand(f"(_room := _room - {matches}) > 0", loop, counted)

    def _expand(self, fits: str, loop: Callable[[bool], None], counted: bool) -> None:
        """Writes an inner loop twice: bare, for items known to fit before the next pause, and with a countdown."""
        if counted or self._shape.sink == "yield":
            loop(True)
            return
        with self._out.block(f"if {fits}:"):
            loop(False)
        with self._out.block("else:"):
            loop(True)

    def _count_down(self) -> None:
        if self._shape.sink != "yield":
            self._paced = True
            with self._out.block("if (_room := _room - 1) < 0:"):
                self._out.line(*self._save(), "yield", *self._load())

    def _end_list(self, start: int, items: str) -> bool:
        """Writes the rest of the pipeline for a whole list at once, if one C call can do all of it."""
        rest, sink = self._shape.steps[start:], self._shape.sink
        if not rest and sink == "count":
            self._out.line(f"_total += _len({items})")
        elif not rest and sink in ("append", "columns"):  # The loop's other copy stores whole records too.
            self._out.line(f"{'_records' if sink == 'append' else '_out0'}.extend({items})")
            if sink == "columns":
                self._out.line(_PAUSE_IF_DUE)
        else:
            return False
        return True

    def _end(self, slot: int, record: Value) -> None:
        out = self._out
        match self._shape.sink:
            case "yield":
                out.line(f"yield {out.last_use(record)}")
            case "count":
                out.line("_total += 1")
            case "append":
                out.line(f"_records.append({out.last_use(record)})")
            case "columns":
                self._results.append((len(out.lines), record))
                out.line("pass")
            case "fold":
                out.line(f"_value = {self._calls.expression(slot, '_value', record)}")
            case "reduce":
                with out.block("if _empty:"):
                    out.line(f"_value = {out.last_use(record)}", "_empty = False")
                with out.block("else:"):
                    out.line(f"_value = {self._calls.expression(slot, '_value', record)}")
            case _:
                key, value = self._pair(record, exact=True).parts
                self._combine(slot, out.name(key), value)

    def _combine(self, slot: int, key: str, value: Value) -> None:
        out, calls, creates = self._out, self._calls, self._shape.sink == "create"
        out.line(
            f"try: _old = _get({key}, _missing)",
            f"except _TypeError: _faults.check_key({key}, {out.display(VirtualTuple(key, value))}); raise",
        )
        with out.block("if _old is _missing:"):
            out.line(f"_table[{key}] = {calls.expression(slot, value) if creates else out.last_use(value)}")
            out.line(_PAUSE_IF_DUE)
        with out.block("else:"):
            out.line(f"_table[{key}] = {calls.expression(slot + creates, '_old', value)}")

    def _pair(self, record: Value, *, exact: bool) -> VirtualTuple:
        out = self._out
        if isinstance(record, VirtualTuple) and len(record.parts) == 2:
            return record
        name, key, value = out.name(record), out.fresh("key"), out.fresh("value")
        out.line(
            f"try: {key}, {value} = {name if exact else f'{name}[0], {name}[1]'}",
            "except (_TypeError, _ValueError, _LookupError) as _error: "
            f"raise _faults.not_a_pair({name}, _error) from _error",
        )
        return VirtualTuple(key, value)


def _common_layout(values: Sequence[Value], depth: int) -> Layout:
    parts = [value.parts if isinstance(value, VirtualTuple) else () for value in values]
    if not depth or len(set(map(len, parts))) > 1:
        return ()
    return tuple([_common_layout(column, depth - 1) for column in zip(*parts, strict=True)])


def _fields_of(value: Value, layout: Layout) -> Iterator[Value]:
    if layout and isinstance(value, VirtualTuple):
        for part, inner in zip(value.parts, layout, strict=True):
            yield from _fields_of(part, inner)
    else:
        yield value
