"""The users' classes that a kernel can treat as structs: namedtuples, `Row`s and simple dataclasses."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Sequence
from inspect import getattr_static
from types import FunctionType
from typing import Any

from emberline.compiler.table import annotations_of
from emberline.compiler.translate import outer
from emberline.compiler.types import Opaque
from emberline.compiler.values import Fields, Refused, Value
from emberline.records.types import declared_fields, is_dataclass, is_named_tuple, is_row

_GENERATED = dict(vars(namedtuple("_", "_0", rename=True)))


def is_plain_class(kind: type) -> bool:
    """Whether every special method that instances have is one that Python generated."""
    if kind in (tuple, dict) or is_row(kind) or kind.__module__ == "datetime":
        return True
    bases = [base for base in kind.__mro__ if base.__module__ not in ("builtins", "typing")]
    members = [(name, member) for base in bases for name, member in vars(base).items()]
    return all(_is_generated(name, member) for name, member in members if name.startswith("__"))


def construct(
    kind: Any, arguments: Sequence[Value], keywords: dict[str, Value], follow: Callable[[outer.Step, Any], Value]
) -> Fields:
    if is_row(kind) and keywords and not arguments:
        return Fields([*keywords.values()], kind, tuple(keywords))
    if issubclass(kind, Opaque):
        names = tuple(annotations_of(kind))
    elif (is_named_tuple(kind) or (is_dataclass(kind) and _takes_its_fields(kind))) and is_plain_class(kind):
        names = declared_fields(kind) or ()
    else:
        raise Refused(f"a call of {kind.__qualname__}")
    given = dict(zip(names, arguments, strict=False))
    if len(arguments) > len(names) or not keywords.keys() <= set(names) - given.keys():
        raise Refused(f"arguments that {kind.__qualname__} does not take")
    given |= keywords
    return Fields([given.get(name) or follow(_default, name) for name in names], kind, names)


def as_dict(row: Any) -> dict[str, Any]:
    """Stands for `Row.asDict`, which is of a layer above this one."""
    raise NotImplementedError("Only compiled code can call it.")


def _default(kind: Any, name: str) -> Any:
    if issubclass(kind, tuple):
        defaults = dict(zip(reversed(kind._fields), reversed(kind.__new__.__defaults__ or ()), strict=False))
        return defaults.get(name, outer.MISSING)
    return getattr_static(kind, name, outer.MISSING)


def _takes_its_fields(kind: Any) -> bool:
    code = getattr(kind.__init__, "__code__", None)
    return code is not None and code.co_varnames[1 : code.co_argcount] == declared_fields(kind)


def _is_generated(name: str, member: object) -> bool:
    function = getattr(member, "__wrapped__", member)  # a static method, or a dataclass's guarded `__repr__`
    if type(function) is not FunctionType or name.startswith("__annotate"):
        return not callable(function) or name.startswith(("__annotate", "__orig"))
    filename, model = function.__code__.co_filename, getattr(_GENERATED.get(name), "__code__", None)
    made_by_library = filename == "<string>" or filename.endswith("/dataclasses.py")
    return made_by_library or (model is not None and filename == model.co_filename)
