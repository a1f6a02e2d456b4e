import ast
import operator
from functools import partial, wraps
from operator import attrgetter, itemgetter, methodcaller
from types import SimpleNamespace

import pytest

from emberline.frontend import definition_of, equivalent_text, read_source, resolve, resolve_body


def mix(a, b=10, *, c=100):
    return a, b, c


class Scale:
    def __init__(self, factor):
        self.__factor = factor

    def __call__(self, x):
        return x * self.__factor

    def method(self, x, y=1):
        return self(x) + y

    @classmethod
    def named(cls, x):
        return cls.__name__, x

    @staticmethod
    def plain(x):
        return -x


class Inherited(Scale):
    pass


@wraps(mix)
def disguised(x):
    return [x]


def hidden(**attributes):
    return SimpleNamespace(**attributes)


WITH_A_BODY = {
    "function": (mix, 1),
    "all positions": (mix, 1, 2),
    "partial": (partial(mix, 1, c=3), 2),
    "partial by keyword": (partial(mix, b=2), 1),
    "partial of a method": (partial(Scale(2).method, y=5), 1),
    "method": (Scale(2).method, 4),
    "class method": (Inherited.named, 4),
    "static method": (vars(Scale)["plain"], 4),
    "callable object": (Inherited(3), 4),
    "static call": (type("C", (), {"__call__": staticmethod(mix)})(), 4),
    "class call": (type("C", (), {"__call__": vars(Scale)["named"]})(), 4),
    "wrapper": (disguised, 4),
    "partial of an operator": (partial(operator.sub, 10), 4),
    "two-argument max": (max, 1, True),
    "itemgetter": (itemgetter(-1), "ab"),
    "itemgetter of odd keys": (itemgetter("it's\n", (1, 2), 0.5), {"it's\n": 1, (1, 2): 2, 0.5: 3}),
    "itemgetter of a slice": (itemgetter(slice(1, None)), "abc"),
    "attrgetter": (attrgetter("real.imag", "imag"), 1 + 2j),
    "methodcaller": (methodcaller("split", ","), "a,b"),
    "methodcaller with keywords": (methodcaller("format", 0.5, name=[1]), "{}{name}"),
}
ONLY_CALLED = {
    "class": (int, "7"),
    "C method": (str.split, "a b"),
    "bound C method": ({1: 2}.get, 1),
    "partial of a class": (partial(int, base=2), "11"),
    "keyword that is no name": (partial(dict, **{"a b": 1}), [(1, 2)]),
    "one-argument max": (max, [1, 2]),
    "max with a key": (partial(max, key=abs), 1, -2),
    "star arguments": (lambda *xs: xs, 1, 2),
    "attribute that is no name": (attrgetter("a;b"), hidden(**{"a;b": 1})),
    "method that is a keyword": (methodcaller("if"), hidden(**{"if": list})),
    "too many": (mix, 1, 2, 3),
    "too few": (partial(mix, b=1),),
    "given twice": (partial(mix, a=1), 2),
    "unknown keyword": (partial(mix, d=1), 2),
    "not callable": (None, 1),
}


def outcome(function, *args):
    try:
        return repr(function(*args))
    except (TypeError, ArithmeticError) as error:
        return repr(error)


def through(resolved, *args):
    code, values = resolved.function.__code__, resolved.bound | dict(zip(resolved.parameters, args, strict=True))
    positional = [values.pop(name) for name in code.co_varnames[: code.co_argcount]]
    return resolved.function(*positional, **values)


@pytest.mark.parametrize("case", WITH_A_BODY | ONLY_CALLED)
def test_a_resolved_callable_does_the_same_and_has_a_definition(case):
    target, *args = (WITH_A_BODY | ONLY_CALLED)[case]
    resolved = resolve(target, len(args))
    assert outcome(through, resolved, *args) == outcome(target, *args)
    assert isinstance(definition_of(resolved.function.__code__, read_source), ast.Lambda | ast.FunctionDef)
    assert (resolve_body(target, len(args)) is not None) == (case in WITH_A_BODY)


def test_the_equivalents_of_operators_give_the_same_values_and_errors():
    checked = set()
    for name in operator.__all__:
        function = getattr(operator, name)
        for args in (6,), (0,), ("a",), (6, 4), (1, 0), (True, 1), ("ab", "a"), ("ab", 1), (None, 2.5):
            if resolved := resolve_body(function, len(args)):
                assert equivalent_text(resolved.function.__code__)
                assert outcome(through, resolved, *args) == outcome(function, *args), (name, args)
                checked.add(name)
    assert len(checked) >= 40


def test_resolving_runs_no_user_code():
    class Watchful:
        def __getattribute__(self, name):
            raise AssertionError(name)

        __eq__ = __hash__ = __bool__ = __repr__ = __getattribute__

        def __call__(self, x):
            return x

    target = Watchful()
    assert resolve(target, 1).bound["self"] is target
    assert resolve(itemgetter(target), 1).bound["bound0"] is target
