"""Writes the source of the loop for one shape of pipeline.

The loop is a generator function over one piece of the source. It does what chained generators would do, in the same
order. With no sink it yields records. With one, it yields only to offer a pause in the middle of a step that expands
records, and the sink is consistent whenever it does.

Every name in the loop is a local that starts with an underscore, because an inlined loop runs in the user's globals.
"""

from __future__ import annotations

from collections import _count_elements  # type: ignore[attr-defined]  # The C loop inside Counter.
from collections.abc import Callable, Collection
from typing import Literal, NamedTuple

from emberline.fusion import faults
from emberline.fusion.steps import CrossValues, Filter, FlatMap, FlatMapValues, KeyBy, Map, MapValues
from emberline.fusion.writer import Pack, Value, Writer

Ending = Literal["yield", "columns", "count", "fold", "append", "unique", "split", "group", "combine", "create"]
"""What becomes of each record. "create" is a Combine with a `create` function; "columns" feeds `run.chunks`."""

TOOLS = {
    "_type": type,
    "_list": list,
    "_len": len,
    "_zip": zip,
    "_tally": _count_elements,
    "_missing": object(),
    "_faults": faults,
    "_StopIteration": StopIteration,
    "_TypeError": TypeError,
    "_ValueError": ValueError,
}
"""The loop's last parameters, and their defaults."""

_SINK_FIELDS: dict[Ending, tuple[str, ...]] = {
    "append": ("records",),
    "split": ("keys", "values"),
    "unique": ("table",),
    "group": ("table",),
    "combine": ("table",),
    "create": ("table",),
}
_SINK_STATE: dict[Ending, tuple[str, ...]] = {"count": ("total",), "fold": ("value", "empty")}
"""Fields that the loop keeps in locals, and so has to write back."""


class Shape(NamedTuple):
    """All that a loop's text depends on, unless functions are inlined."""

    steps: tuple[type | int, ...]
    """Each step's class, or the index of an `Item`."""
    ending: Ending
    width: int
    """The number of columns if the piece is `Rows`, else 0."""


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

    def tallies(self, slot: int) -> bool:
        """Whether this function is known to be `x -> (x, 1)`, and the next to be `a + b`."""
        return False


class LoopSource:
    def __init__(self, shape: Shape, calls: Calls) -> None:
        self._shape = shape
        self._calls = calls
        self._out = calls.writer
        self._state = _SINK_STATE.get(shape.ending, ())
        self._paced = False
        self.columns = 0
        """For the "columns" ending: how many the loop fills, or 0 if it appends whole records."""
        self.text = self._write()

    def _write(self) -> str:
        columns = [f"_column{index}" for index in range(self._shape.width)]
        self._steps(0, 0, Pack(*columns) if columns else "_record", counted=False)
        header = self._header(columns)
        lines = [
            *self._prologue(),
            "try:",
            f"    {header}",
            *(f"        {line}" for line in self._out.lines),
            "except _StopIteration as _error:",
            "    raise _faults.stopped(_error) from _error",
        ]
        if self._state:
            lines += ["finally:", *(f"    {line}" for line in self._save())]
        if self._shape.ending != "yield" and not self._paced:
            lines += ["yield from ()"]
        return "\n    ".join([f"def loop(_piece, _pace, _sink, _bound, {', '.join(TOOLS)}):", *lines]) + "\n"

    def _prologue(self) -> list[str]:
        lines = [f"{', '.join(self._calls.bound)}, = _bound"] if self._calls.bound else []
        lines += [f"_{field} = _sink.{field}" for field in _SINK_FIELDS.get(self._shape.ending, ())]
        if self._shape.ending == "columns":
            lines += [f"_out{index} = _sink[{index}]" for index in range(self.columns or 1)]
        if self._shape.ending in ("combine", "create"):
            lines += ["_get = _table.get"]
        return lines + self._load()

    def _load(self) -> list[str]:
        return [f"_{field} = _sink.{field}" for field in self._state] + ["_room = _pace.size"] * self._paced

    def _save(self) -> list[str]:
        return [f"_sink.{field} = _{field}" for field in self._state]

    def _header(self, columns: list[str]) -> str:
        if not columns:
            return "for _record in _piece:"
        row, _, first_value = self._out.lines[0].partition(" = ")
        if first_value == f"({', '.join(columns)},)":  # Needed whole from the start, and zip builds it faster.
            # Building it read each column once.
            self._out.lines[:1] = [f"{c} = {row}[{i}]" for i, c in enumerate(columns) if self._out.reads[c] > 1]
            return f"for {row} in _piece:"
        read = [index for index, column in enumerate(columns) if self._out.reads[column]] or [0]
        sources = ", ".join(f"_piece.columns[{index}]" for index in read)
        targets = ", ".join(columns[index] for index in read)
        return f"for {targets} in {sources if len(read) == 1 else f'_zip({sources})'}:"

    def _steps(self, start: int, slot: int, record: Value, counted: bool) -> None:
        """Writes the steps from `start` on, then the ending. `slot` is the number of the next function."""
        out, calls = self._out, self._calls
        for position, step in enumerate(self._shape.steps[start:], start):
            if isinstance(step, int):
                record = out.item(record, step)
                continue
            if step is Map:
                record = calls.value(slot, record)
            elif step is Filter:
                out.open(f"if {calls.expression(slot, record)}:")
            elif step is KeyBy:
                record = Pack(calls.value(slot, record), record)
            elif step is MapValues:
                record = Pack(out.item(record, 0), calls.value(slot, out.item(record, 1)))
            elif step is CrossValues:
                return self._cross(position, slot, record, counted)
            else:
                assert step in (FlatMap, FlatMapValues)
                return self._flatten(position, slot, record, counted)
            slot += 1
        return self._end(slot, record)

    def _flatten(self, position: int, slot: int, record: Value, counted: bool) -> None:
        out, key = self._out, None
        if self._shape.steps[position] is FlatMapValues:
            key, record = out.shared(out.item(record, 0)), out.item(record, 1)

        def then(item: Value, counting: bool = True) -> None:
            if counting:
                self._count_down()
            self._steps(position + 1, slot + 1, item if key is None else Pack(key, item), counting)

        if self._calls.each(slot, record, then):
            return
        items, item = out.assign(self._calls.expression(slot, record), "items"), out.fresh("item")

        def loop(counting: bool) -> None:
            if counting or key or not self._end_list(position + 1, slot + 1, items):
                with out.block(f"for {item} in {items}:"):
                    then(item, counting)

        self._expand(f"_type({items}) is _list and (_room := _room - _len({items})) > 0", loop, counted)

    def _cross(self, position: int, slot: int, record: Value, counted: bool) -> None:
        out = self._out
        if isinstance(record, Pack) and len(record.parts) == 3:
            key, lefts, rights = out.shared(record.parts[0]), out.name(record.parts[1]), out.name(record.parts[2])
        else:
            key, lefts, rights = map(out.fresh, ("key", "lefts", "rights"))
            out.line(f"{key}, {lefts}, {rights} = {out.name(record)}")
        left, right = out.fresh("left"), out.fresh("right")

        def loop(counting: bool) -> None:
            with out.block(f"for {left} in {lefts}:"), out.block(f"for {right} in {rights}:"):
                if counting:
                    self._count_down()
                self._steps(position + 1, slot, Pack(key, Pack(left, right)), counting)

        self._expand(f"(_room := _room - _len({lefts}) * _len({rights})) > 0", loop, counted)

    def _expand(self, fits: str, loop: Callable[[bool], None], counted: bool) -> None:
        """Writes an inner loop twice: bare, for items known to fit before the next pause, and with a countdown."""
        if counted or self._shape.ending == "yield":
            loop(True)
            return
        with self._out.block(f"if {fits}:"):
            loop(False)
        with self._out.block("else:"):
            loop(True)

    def _count_down(self) -> None:
        if self._shape.ending != "yield":
            self._paced = True
            with self._out.block("if (_room := _room - 1) < 0:"):
                self._out.line(*self._save(), "yield", *self._load())

    def _end_list(self, start: int, slot: int, items: str) -> bool:
        """Writes the rest of the pipeline for a whole list at once, if one C call can do all of it."""
        rest, ending = self._shape.steps[start:], self._shape.ending
        if not rest and ending == "count":
            self._out.line(f"_total += _len({items})")
        elif not rest and ending in ("append", "columns"):
            self._out.line(f"{'_records' if ending == 'append' else '_out0'}.extend({items})")
        elif rest == (Map,) and ending == "combine" and self._calls.tallies(slot):
            self._out.line(f"try: _tally(_table, {items})", f"except _TypeError: _faults.check_tallied({items}); raise")
        else:
            return False
        return True

    def _end(self, slot: int, record: Value) -> None:
        out = self._out
        match self._shape.ending:
            case "yield":
                out.line(f"yield {out.last_use(record)}")
            case "count":
                out.line("_total += 1")
            case "append":
                out.line(f"_records.append({out.last_use(record)})")
            case "columns":
                self.columns = len(record.parts) if isinstance(record, Pack) else 0
                for index, part in enumerate(record.parts if isinstance(record, Pack) else [record]):
                    out.line(f"_out{index}.append({out.name(part)})")
            case "fold":
                with out.block("if _empty:"):
                    out.line(f"_value = {out.last_use(record)}", "_empty = False")
                with out.block("else:"):
                    out.line(f"_value = {self._calls.expression(slot, '_value', record)}")
            case "unique":
                name = out.name(record)
                self._keyed(f"_table[{name}] = None", name, name)
            case _:
                self._end_pair(slot, *self._pair(record))

    def _end_pair(self, slot: int, key: str, value: Value) -> None:
        out, calls, ending = self._out, self._calls, self._shape.ending
        shown = out.display(Pack(key, value))
        if ending == "split":
            out.line(f"_keys.append({key})", f"_values.append({out.last_use(value)})")
        elif ending == "group":
            self._keyed(f"_table[{key}].append({out.last_use(value)})", key, shown)
        else:
            creates = ending == "create"
            self._keyed(f"_old = _get({key}, _missing)", key, shown)
            with out.block("if _old is _missing:"):
                out.line(f"_table[{key}] = {calls.expression(slot, value) if creates else out.last_use(value)}")
            with out.block("else:"):
                out.line(f"_table[{key}] = {calls.expression(slot + creates, '_old', value)}")

    def _pair(self, record: Value) -> tuple[str, Value]:
        out = self._out
        if isinstance(record, Pack) and len(record.parts) == 2:
            return out.name(record.parts[0]), record.parts[1]
        name, key, value = out.name(record), out.fresh("key"), out.fresh("value")
        out.line(
            f"try: {key}, {value} = {name}",
            f"except (_TypeError, _ValueError) as _error: raise _faults.not_a_pair({name}, _error) from _error",
        )
        return key, value

    def _keyed(self, statement: str, key: str, record: str) -> None:
        self._out.line(f"try: {statement}", f"except _TypeError: _faults.check_key({key}, {record}); raise")
