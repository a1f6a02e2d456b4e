"""A call that an expression repeats is made once only where nobody could tell."""

import pytest

from emberline.fusion.run import loop_source, stream
from emberline.fusion.steps import Filter, Map
from tests.fusion.reference import load, naive_stream

PRELUDE = """\
log = []
class Loud(str):
    def split(self, *arguments):
        log.append("split")
        return str.split(self, *arguments)
class Odd(int):
    def __mul__(self, other):
        log.append("multiply")
        return int(self) * other
def mix(n): return n * 31 % 7 + (n >> 1)
def risky(n): return 12 // n
def noisy(n): return log.append(n) or n
def rebind():
    global mix
    mix = noisy
"""
ONCE = [
    "(x.split(',')[0], int(x.split(',')[1]))",
    "x.split()[0] and x.split()[3]",
    "(noisy(x), x.split(',')[5], x.split(',')[0:1], x.split(';')[0])",
    "(mix(x) % 3, f'{mix(x)}', x)",
    "{mix(x): 1 // x if mix(x) else x}",
]
AS_WRITTEN = [
    "(x.split(','), x.split(','))",
    "(noisy(x), x.split('')[0], x.split('')[1])",
    "x and (risky(x), risky(x))",
    "(noisy(x), noisy(x))",
    "(mix(x), rebind(), mix(x))",
]
RECORDS = ["0", "9", "True", "2.5", "None", "Odd(3)", "'a,1'", "''", "'a b c d'", "Loud('a,2')", "b'a b'", "(1, 2)"]


def outcome(expression, record, step, inlined):
    names, options = load(f"{PRELUDE}f = lambda x: {expression}\nrecords = [{record}]")
    steps, records = [step(names["f"])], names["records"]
    try:
        result = repr(list(stream(steps, records, options) if inlined else naive_stream(steps, records)))
    except Exception as error:
        result = repr(error)
    return result, names["log"]


@pytest.mark.parametrize("step", [Map, Filter])
@pytest.mark.parametrize("expression", ONCE + AS_WRITTEN)
def test_results_errors_and_effects_agree(expression, step):
    for record in RECORDS:
        assert outcome(expression, record, step, True) == outcome(expression, record, step, False), record


@pytest.mark.parametrize("expression", ONCE + AS_WRITTEN)
def test_which_repeats_are_computed_once(expression):
    names, options = load(f"{PRELUDE}f = lambda x: {expression}")
    assert ("_once" in loop_source([Map(names["f"])], None, options)) == (expression in ONCE)


def test_a_helper_that_is_rebound_midway_is_called_each_time():
    names, options = load(f"{PRELUDE}f = lambda x: (mix(x), mix(x))")
    results = iter(stream([Map(names["f"])], [2, 2], options))
    first = next(results)
    names["rebind"]()
    assert (first, next(results), names["log"]) == ((7, 7), (2, 2), [2, 2])
