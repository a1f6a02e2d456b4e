"""Python functions that do what well-known C callables do, so that a back end has only one kind of function to read.

An equivalent has no file: its `co_filename` holds its text. A user's values enter that text only as literals that
`ascii` wrote, or as names that have been checked. All others are parameters.
"""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from keyword import iskeyword
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any

_PREFIX = "<equivalent> "
_ARITHMETIC = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "truediv": "/",
    "floordiv": "//",
    "mod": "%",
    "pow": "**",
    "matmul": "@",
    "and_": "&",
    "or_": "|",
    "xor": "^",
    "lshift": "<<",
    "rshift": ">>",
}
_COMPARISONS = {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">", "is_": "is", "is_not": "is not"}
_UNARY = {"neg": "-", "pos": "+", "invert": "~", "inv": "~", "not_": "not ", "truth": "not not "}
_FUNCTIONS: dict[Callable[..., Any], str] = {
    **{getattr(operator, name): f"lambda a, b, /: a {sign} b" for name, sign in (_ARITHMETIC | _COMPARISONS).items()},
    **{
        getattr(operator, f"i{name.rstrip('_')}"): f"def f(a, b, /): a {sign}= b; return a"
        for name, sign in _ARITHMETIC.items()
    },
    **{getattr(operator, name): f"lambda a, /: {sign}a" for name, sign in _UNARY.items()},
    operator.getitem: "lambda a, b, /: a[b]",
    operator.contains: "lambda a, b, /: b in a",
    max: "lambda a, b, /: b if b > a else a",
    min: "lambda a, b, /: b if b < a else a",
}

Equivalent = tuple[FunctionType, tuple[Any, ...]]
"""A function, and the first arguments to give it."""


def equivalent_of(target: Any) -> Equivalent | None:
    kind, text = type(target), _Text()
    if kind is BuiltinFunctionType:
        return (_function(_FUNCTIONS[target]), ()) if target in _FUNCTIONS else None
    if kind is operator.itemgetter:
        return text.function(", ".join(f"x[{text.value(key)}]" for key in target.__reduce__()[1]), ["x"])
    if kind is operator.attrgetter:
        paths = target.__reduce__()[1]
        if all(_is_name(name) for path in paths for name in path.split(".")):
            return text.function(", ".join(f"x.{path}" for path in paths), ["x"])
    if kind is operator.methodcaller:
        maker, values = target.__reduce__()  # With keywords, the maker is a partial that has them and the name.
        name, *args = values if maker is kind else (*maker.args, *values)
        keywords = {} if maker is kind else maker.keywords
        if all(map(_is_name, [name, *keywords])):
            return text.function(f"x.{name}({text.arguments(args, [], keywords)})", ["x"])
    return None


def call_of(target: Any, args: Sequence[Any], keywords: Mapping[str, Any], arity: int) -> Equivalent:
    """`lambda callee, x0, ...: callee(*args, x0, ..., **keywords)`, with each argument written out."""
    text, parameters = _Text(), [f"x{index}" for index in range(arity)]
    return text.function(f"{text.parameter(target)}({text.arguments(args, parameters, keywords)})", parameters)


def equivalent_text(code: CodeType) -> str | None:
    """The source of an equivalent, which a traceback should not show. None for any other code."""
    return code.co_filename.removeprefix(_PREFIX) if code.co_filename.startswith(_PREFIX) else None


class _Text:
    """An equivalent that is being written, and the values that have become its first parameters."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    def value(self, value: Any) -> str:
        kind = type(value)
        if value is None or kind is bool or (kind is int and abs(value) < 2**63) or (kind is str and len(value) < 80):
            return ascii(value)
        return self.parameter(value)

    def parameter(self, value: Any) -> str:
        self._values[name := f"bound{len(self._values)}"] = value
        return name

    def arguments(self, args: Sequence[Any], parameters: Sequence[str], keywords: Mapping[str, Any]) -> str:
        if not all(map(_is_name, keywords)):
            return ", ".join([*map(self.value, args), *parameters, f"**{self.value(keywords)}"])
        return ", ".join([*map(self.value, args), *parameters, *(f"{k}={self.value(v)}" for k, v in keywords.items())])

    def function(self, body: str, parameters: Sequence[str]) -> Equivalent:
        names = [*self._values, *parameters]
        return _function(f"lambda {', '.join([*names, '/'] if names else [])}: ({body})"), (*self._values.values(),)


def _is_name(name: object) -> bool:
    """Python would normalise a name beyond ASCII."""
    return type(name) is str and name.isascii() and name.isidentifier() and not iskeyword(name) and name != "__debug__"


@lru_cache(maxsize=512)
def _function(text: str) -> FunctionType:
    [code] = [each for each in compile(text, _PREFIX + text, "exec").co_consts if type(each) is CodeType]
    return FunctionType(code, {"__builtins__": builtins})
