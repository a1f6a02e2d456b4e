"""The callables that `operator` and `functools` make, and those of `operator`'s functions that no syntax uses."""

from __future__ import annotations

import functools
import operator
from typing import Annotated, Any

from emberline.compiler.primitives.syntax import map_fields
from emberline.compiler.table import intrinsic, macro, primitive
from emberline.compiler.translate.frames import Closure
from emberline.compiler.translate.translator import Translator
from emberline.compiler.values import Bound, Data, Fields, Static, Value

Name = Annotated[Data, str]


@macro(functools.partial)
def make_partial(tx: Translator, function: Value, /, *arguments: Value, **keywords: Value) -> Any:
    is_callable = isinstance(function, Closure | Bound) or (isinstance(function, Static) and callable(function.value))
    has_placeholder = any(isinstance(each, Static) and type(each.value).__module__ == "functools" for each in arguments)
    return Bound(function, arguments, keywords) if is_callable and not has_placeholder else NotImplemented


@macro(operator.itemgetter)
def item_getter(tx: Translator, key: Value, /, *keys: Value) -> Value:
    return Bound(Static(_picked), [Static(operator.getitem), Fields([key, *keys])])


@macro(operator.attrgetter)
def attribute_getter(tx: Translator, name: Name, /, *names: Name) -> Value:
    return Bound(Static(_picked), [Static(_attribute), Fields([name, *names])])


def _picked(get: Any, keys: tuple[Any, ...], owner: Any, /) -> Any:
    return get(owner, keys[0]) if len(keys) == 1 else map_fields(lambda key: get(owner, key), keys)


@intrinsic(lambda tx, owner, path: functools.reduce(tx.attribute, tx.constant(path).split("."), owner))
def _attribute(owner: Any, path: str) -> Any: ...


@macro(getattr)
def attribute_by_name(tx: Translator, owner: Value, name: Name, /) -> Value:
    """With a constant name."""
    return tx.attribute(owner, tx.constant(name))


@primitive(operator.not_)
def is_false(value: Any, /) -> bool:
    return not value


@primitive(operator.truth)
def is_true(value: Any, /) -> bool:
    return bool(value)


@primitive(operator.is_not)
def is_other(first: Any, second: Any, /) -> bool:
    return first is not second


@primitive(operator.abs)
def magnitude(value: Any, /) -> Any:
    return abs(value)


@primitive(operator.concat)
def concatenated(first: str | bytes | list[Any] | tuple[Any, ...], second: Any, /) -> Any:
    return first + second
