"""Resolves whatever a program passes as a function to a plain one with bound arguments. No user code runs here."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from inspect import CO_VARARGS, CO_VARKEYWORDS, getattr_static
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from emberline.frontend.equivalents import call_of, equivalent_of

_PLACEHOLDER = getattr(functools, "Placeholder", object())  # From Python 3.14.
_MOST_WRAPPERS = 20
"""A partial can be made to wrap itself."""


class Resolved(NamedTuple):
    """A call's arguments go to `parameters`, in order. `bound` has the values of the others, defaults included."""

    function: Any  # a FunctionType, which mypy would take for a method if it were declared here
    parameters: tuple[str, ...]
    bound: dict[str, Any]


def resolve(target: Any, arity: int) -> Resolved:
    """The plain function that `target` comes to when it is called with so many positional arguments.

    It sees through `functools.partial`, methods and callable objects, and gives `operator`'s callables an equivalent
    in Python. What has no body to read (`int`, a class, a function of `*args`), or would refuse these arguments,
    resolves to a function that only calls it: `lambda bound0, x0: bound0(x0)`.
    """
    if resolved := resolve_body(target, arity):
        return resolved
    function, first = call_of(*unwrapped(target), arity)
    names = function.__code__.co_varnames
    return Resolved(function, names[len(first) :], dict(zip(names, first, strict=False)))


def resolve_body(target: Any, arity: int) -> Resolved | None:
    """Like `resolve`, but None in place of a function that only calls."""
    function, args, keywords = unwrapped(target)
    if type(function) is not FunctionType:
        if not (equivalent := equivalent_of(function)):
            return None
        function, args = equivalent[0], (*equivalent[1], *args)
    return _bind(function, args, keywords, arity)


def unwrapped(target: Any) -> tuple[Any, tuple[Any, ...], dict[str, Any]]:
    """What does the work of a callable, and the arguments that its wrappers add."""
    args: tuple[Any, ...] = ()
    keywords: dict[str, Any] = {}
    for _ in range(_MOST_WRAPPERS):
        kind = type(target)
        if kind is FunctionType:
            break
        if kind is functools.partial and not any(value is _PLACEHOLDER for value in target.args):
            target, args, keywords = target.func, (*target.args, *args), {**target.keywords, **keywords}
        elif kind is MethodType:
            target, args = target.__func__, (target.__self__, *args)
        elif kind is staticmethod:
            target = target.__func__
        elif not callable(target):
            break
        elif type(call := getattr_static(kind, "__call__")) is FunctionType:
            target, args = call, (target, *args)
        elif type(call) is classmethod and type(call.__func__) is FunctionType:
            target, args = call.__func__, (kind, *args)
        elif type(call) is staticmethod:
            target = call
        else:
            break
    return target, args, keywords


def _bind(function: FunctionType, args: tuple[Any, ...], keywords: Mapping[str, Any], arity: int) -> Resolved | None:
    """`inspect.signature` would believe `__wrapped__` and `__signature__`, which a call does not."""
    code, given = function.__code__, len(args) + arity
    if code.co_flags & (CO_VARARGS | CO_VARKEYWORDS) or given > code.co_argcount:
        return None
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if not keywords.keys() <= set(names[max(given, code.co_posonlyargcount) :]):
        return None
    defaults = dict(zip(reversed(names[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False))
    keyword_defaults = function.__kwdefaults__ or {}
    defaults |= {name: keyword_defaults[name] for name in names[code.co_argcount :] if name in keyword_defaults}
    others = {**defaults, **keywords}
    if not all(name in others for name in names[given:]):
        return None
    bound = dict(zip(names, args, strict=False)) | {name: others[name] for name in names[given:]}
    return Resolved(function, names[len(args) : given], bound)
