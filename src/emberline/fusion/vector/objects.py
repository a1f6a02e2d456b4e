"""Makes the values that have to be one Python object for each record: strings, dicts and lists."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache
from typing import Any

import numpy as np

from emberline.fusion.vector.numbers import Numbers
from emberline.fusion.vector.screening import Refused
from emberline.fusion.vector.values import LARGEST_ITEM_BYTES, Column, Value, as_batch
from emberline.records.batch import batch_of
from emberline.records.shapes import ATOMS, types_of

Display = ast.JoinedStr | ast.Dict | ast.List

_LARGEST_TABLE = 1 << 13


def holes(node: Display) -> list[ast.expr]:
    """The expressions whose values go into the object."""
    match node:
        case ast.List(items):
            return items
        case ast.Dict(keys, items) if all(isinstance(key, ast.Constant) for key in keys):
            return items
        case ast.JoinedStr(parts):
            fields = [part for part in parts if isinstance(part, ast.FormattedValue)]
            specs = [field.format_spec for field in fields if isinstance(field.format_spec, ast.JoinedStr)]
            if not any(map(holes, specs)):
                return [field.value for field in fields]
    raise Refused


class Builder:
    """Serves one task, and remembers which strings it has made."""

    def __init__(self) -> None:
        self._last_bounds: dict[Display, tuple[int, int]] = {}
        self._tables: dict[Display, np.ndarray[Any, Any]] = {}

    def build(self, node: Display, values: Sequence[Value], length: int) -> Column:
        """`values` are those of the node's `holes`."""
        make = _comprehension(node)
        if not isinstance(node, ast.JoinedStr):
            return Column(make(*[as_batch(value, length) for value in values] or [batch_of(range(length))]))
        match values:
            case [Numbers(vector, kind, low, high)] if kind is int and vector.ndim and self._recurs(node, low, high):
                if node not in self._tables:
                    self._tables[node] = np.array(_strings(make, [range(low, high + 1)]), object)
                return Column(self._tables[node][vector - low].tolist())
        return Column(_strings(make, [as_batch(value, length) for value in values] or [range(length)]))

    def _recurs(self, node: Display, low: int, high: int) -> bool:
        """Whether the numbers keep to one short range, so that each string need be made only once."""
        if self._last_bounds.get(node) == (low, high):
            return high - low < _LARGEST_TABLE
        self._last_bounds[node] = low, high
        self._tables.pop(node, None)
        return False


def _strings(make: Callable[..., list[Any]], columns: Sequence[Sequence[Any]]) -> list[Any]:
    # Formatting anything but an atom could run the user's code.
    if not all(types_of(column) <= ATOMS for column in columns):
        raise Refused
    if len(make(*[column[:1] for column in columns])[0]) > LARGEST_ITEM_BYTES:
        raise Refused
    return make(*columns)


@lru_cache(maxsize=512)
def _comprehension(node: Display) -> Callable[..., list[Any]]:
    """`lambda c0, c1: [node for v0, v1 in zip(c0, c1)]`, with the variables in the node's holes."""
    element = deepcopy(node)
    names = {id(hole): f"v{index}" for index, hole in enumerate(holes(element))}

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return ast.Name(names[id(node)], ast.Load()) if id(node) in names else self.generic_visit(node)

    variables = ", ".join(names.values()) or "v"
    columns = variables.replace("v", "c")
    source = f"zip({columns})" if len(names) > 1 else columns
    tree: Any = ast.parse(f"lambda {columns}: [... for {variables} in {source}]", mode="eval")
    tree.body.body.elt = Filler().visit(element)
    make: Callable[..., list[Any]] = eval(compile(ast.fix_missing_locations(tree), "<emberline columns>", "eval"), {})
    return make
