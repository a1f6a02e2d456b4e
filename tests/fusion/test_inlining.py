import marshal
import operator
import sys
import textwrap
import warnings
from functools import partial
from types import FunctionType

import pytest

from emberline.fusion.inline import assemble
from emberline.fusion.run import drain, loop_source, stream
from emberline.fusion.sinks import Append, Combine, Count, Fold
from emberline.fusion.steps import CrossValues, Filter, FlatMap, Map, MapPartition, MapValues
from emberline.fusion.tracebacks import user_frames
from tests.fusion.reference import INLINED, batched, is_inlined, load


def module(text, **names):
    return load(textwrap.dedent(text), **names)


def result_of(function, record):
    try:
        return function(record)
    except Exception as error:
        return type(error), str(error)


INLINABLE = {
    "lambda": "f = lambda x: x + 1",
    "second on its line": "g, f = (lambda x: x + 1), (lambda x: x + 2)",
    "inside another": "f = (lambda n: lambda x: x + n)(4)",
    "defaults": "f = lambda x, a=2, *, b=3: x * a + b",
    "an imported module": "import math\nf = lambda x: math.sqrt(x)",
    "future annotations": "from __future__ import annotations\ndef f(x: No) -> No:\n 'Doc.'\n y: No = x\n return y",
    "decorated": "@(lambda g: g)\ndef f(x):\n return -x",
    "recursive": "def f(x):\n return x and x + f(x - 1)",
    "no return": "def f(x):\n assert x != 3, 'three'",
    "early returns": "def f(x):\n for d in range(2, x):\n  while x % d == 0:\n   return d\n return f'{x:>3}'",
    "set on both paths": "def f(x):\n if x: y = 1\n else: y = 2\n return y",
    "try": "def f(x):\n try:\n  return 6 // x\n except ZeroDivisionError as e:\n  return str(e)",
    "comprehensions": "f = lambda x: {x: [x * k for k in range(x)] for x in range(x)}",
    "a missing global": "f = lambda x: x and nowhere",
    "a shadowed builtin": "def max(a, b): return 'mine'\nlist = type = len = 5\nf = lambda x: (max(x, 1), len)",
    "a helper hidden by a variable": "h = lambda x: 1\nf = lambda x: [h(x) for h in [str]] + [h(x)]",
    "lazy": "f = lambda x: sum(k * k for k in range(x))",
    "lazy over locals": "def f(x):\n y = x + 1\n return sum(x * k // y for k in range(y) if k != x)",
    "lazy in lazy": "f = lambda x: sum(max(j * k + x for j in range(k)) for k in range(1, x))",
    "lazy over a comprehension's variable": "f = lambda x: [[*g] for g in [(k + x for _ in 'a') for k in range(x)]]",
    "lazy in a helper": "h = lambda n: sum(n for _ in 'ab')\nf = lambda x: [*(h(k) + h(x) for k in range(x))]",
    "partial": "f = partial(lambda a, x, b, c=4: (a, x, b, c), 1, b=[2])",
    "partial that assigns": "def g(a, x):\n a += x\n return a\nf = partial(g, 1)",
    "partial as a helper": "h = partial(lambda a, b: a - b, 3)\nf = lambda x: h(x) + h(1)",
    "a helper called in two ways": "h = lambda a, b=5: a - b\nf = lambda x: (h(x), h(x, 1), h(x, b=2))",
    "bound method": "class C:\n __k = 2\n def m(self, x): return self.__k * x, __class__\nf = C().m",
    "class method": "class C:\n @classmethod\n def m(cls, x): return cls, x\nf = C.m",
    "callable object": "class C:\n def __call__(self, x): return sum(x for _ in [self])\nf = C()",
    "attrgetter": "import operator\nf = operator.attrgetter('real', 'imag.real')",
    "methodcaller": "import operator\nf = operator.methodcaller('to_bytes', 2, byteorder='big')",
    "mangled name": "class C:\n __k = 2\n f = lambda x: C.__k * x\nf = C.f",
}
NOT_INLINABLE = {
    "maybe unset": "def f(x):\n if x < 2: y = x\n return y",
    "unset after an empty loop": "def f(x):\n for y in range(2 - x): pass\n return y",
    "unset by except": "def f(x):\n e = 1\n try: 1 / x\n except Exception as e: pass\n return e",
    "unset by del": "def f(x):\n y = x\n if x: del y\n return y",
    "closure over a local": "def f(x):\n return (lambda: x)()",
    "lazy over a changing local": "def f(x):\n y = (x for _ in range(2))\n x += 1\n return list(y)",
    "lazy in a loop": "def f(x):\n y = ()\n for k in 1, 2: y = y or (k for _ in 'a')\n return [*y]",
    "lazy over a later local": "def f(x):\n y = (z for _ in range(2))\n z = x\n return list(y)",
    "locals in a partial": "peek = partial(locals)\nf = lambda x: sorted(peek())",
    "locals as a bound argument": "f = partial(lambda peek, x: sorted(peek()), locals)",
    "a keyword given twice": "f = partial(lambda x: x, x=1)",
    "locals": "f = lambda x: sorted(locals())",
    "locals by another name": "peek = locals\nf = lambda x: sorted(peek())",
    "eval": "f = lambda x: eval('x')",
    "own frame": "import sys\nf = lambda x: sys._getframe().f_code.co_name",
    "helper reads the frame": "import sys\nh = lambda: sys._getframe(1).f_locals['x']\nf = lambda x: h()",
    "empty cell": "def outer():\n f = lambda x: y\n return f\n y = 1\nf = outer()",
    "star arguments": "f = lambda *xs: xs",
    "too many parameters": "f = lambda x, y: x",
    "missing keyword": "f = lambda x, *, y: x",
    "a global named like the loop's own": "_record = 9\nf = lambda x: x + _record",
    "nested too deeply": "def f(x):\n"
    + "".join(" " * depth + "for _ in [1]:\n" for depth in range(1, 20))
    + " " * 20
    + "x += 1\n return x",
}


@pytest.mark.parametrize("case", [*INLINABLE, *NOT_INLINABLE])
def test_what_is_inlined_and_that_it_means_the_same(case):
    names, options = load((INLINABLE | NOT_INLINABLE)[case], partial=partial)
    step = Map(names["f"])
    assert is_inlined(step, options) == (case in INLINABLE)
    for record in range(10):
        got = result_of(lambda x: next(stream([step], [x], options)), record)
        assert got == result_of(names["f"], record)


@pytest.mark.parametrize("text", ["f = lambda x: x + 2", "f = lambda x: x + 1.0", "\nf = lambda x: x + 1", "(", None])
def test_source_that_is_not_the_functions_own_is_ignored(text):
    names, options = load("f = lambda x: x + 1", f"/app/stale {text!r}.py")
    assert not is_inlined(Map(names["f"]), options._replace(source_text=lambda _: text))


@pytest.mark.parametrize("function", [operator.add, operator.or_, operator.iadd, operator.mul, max, min])
def test_known_operators(function):
    assert is_inlined(None, sink=Fold(function))
    for a, b in (1, True), (True, 1), (6, 3):
        drain([], [b], sink := Fold(function, a), INLINED)
        assert repr(sink.value) == repr(function(a, b))


@pytest.mark.parametrize("keys", [("a",), (0, "a"), ("it's",)])
def test_itemgetter(keys):
    step, record = Map(operator.itemgetter(*keys)), {0: 1, "a": 2, "it's": 3}
    assert is_inlined(step)
    assert list(stream([step], [record], INLINED)) == [step.function(record)]


def test_generators_become_loops():
    def evens(n):
        for i in range(n):
            if i % 2 == 0:
                yield i

    for step in FlatMap(evens), FlatMap(lambda n: (i for i in range(n) if i % 2 == 0)):
        assert is_inlined(step)
        assert list(stream([step], [3, 5], INLINED)) == [0, 2, 0, 2, 4]
    assert not is_inlined(Map(evens))


def test_a_generator_does_not_catch_errors_from_later_steps():
    def guarded(x):
        try:
            yield x
        except ZeroDivisionError:
            yield 1

    with pytest.raises(ZeroDivisionError):
        list(stream([FlatMap(guarded), Map(lambda x: 1 / x)], [0], INLINED))


def test_nested_tuples_are_never_built():
    def swap(pair):
        _, (left, right) = pair
        return right, left

    steps = [CrossValues(), Filter(lambda kv: kv[1][-1]), Map(swap), MapValues(lambda v: v + 1)]
    source = loop_source(steps, sink := Combine(None, operator.add, {}), INLINED, layout=((), (), ()))
    assert "_tuple" not in source
    assert "columns[0]" not in source
    drain(steps, [("k", [1, 2], ["a", ""])], sink, INLINED)
    assert sink.table == {"a": 5}


def test_a_tuple_that_escapes_is_one_object():
    def twice(pair):
        for _ in range(2):
            yield pair

    seen = []
    steps = [Map(lambda x: (x, x)), Filter(lambda pair: not seen.append(pair)), FlatMap(twice)]
    first, second = stream(steps, [1], INLINED)
    assert first is second is seen[0]


def test_word_counts_keep_the_order_of_first_appearance():
    steps = [FlatMap(str.split), Map(lambda word: (word, 1))]
    sink = Combine(None, lambda a, b: a + b, {})
    drain(steps, ["b a b"] * 5000, sink, INLINED, lambda: None)
    assert list(sink.table.items()) == [("b", 10_000), ("a", 5000)]


HELPERS = """
    def inner(x):
        return 12 // x
    def outer(x):
        y = inner(x - 1)
        return y + 1
    f = lambda x: outer(
        x)
"""


def test_helpers_are_inlined_and_keep_their_frames():
    names, options = module(HELPERS)
    assert "12 //" in loop_source([Map(names["f"])], None, options)
    with pytest.raises(ZeroDivisionError) as caught:
        list(stream([Map(names["f"])], [1], options))
    frames = [(frame.filename, frame.lineno, frame.name) for frame in user_frames(caught.tb)[1:]]
    assert frames == [("/app/job.py", 7, "<lambda>"), ("/app/job.py", 5, "outer"), ("/app/job.py", 3, "inner")]


def test_a_helper_inside_a_comprehension_keeps_its_frame():
    names, options = load("h = lambda x: 1 / x\nf = lambda x: [[h(j) for j in k] for k in [[x]]]")
    tracebacks = []
    for inline in False, True:
        with pytest.raises(ZeroDivisionError) as caught:
            list(stream([Map(names["f"])], [0], options._replace(inline=inline)))
        tracebacks.append([(frame.lineno, frame.name) for frame in user_frames(caught.tb)])
    assert tracebacks[0] == tracebacks[1]


def test_a_helper_may_be_replaced_between_records():
    names, options = module(HELPERS)
    records = stream([Map(names["f"])], [2, 2, 2], options)
    assert next(records) == 13
    names["inner"] = abs
    assert next(records) == 2
    names["outer"] = str
    assert next(records) == "2"


def test_equal_code_from_two_files_keeps_its_own_file():
    for filename in "/app/one.py", "/app/two.py":
        names, options = load("f = lambda x: 1 / x", filename)
        with pytest.raises(ZeroDivisionError) as caught:
            list(stream([Map(names["f"])], [0], options))
        assert user_frames(caught.tb)[-1].filename == filename


def test_functions_with_different_globals_each_see_their_own():
    (first, options), (second, _) = (load("f = lambda x: x * 10 + k", k=k) for k in (1, 2))
    assert list(stream([Map(first["f"]), Map(second["f"])], [0], options)) == [12]


def test_a_generator_expression_that_outlives_its_record_keeps_that_records_values():
    steps = [Map(lambda n: (n, n + 1)), Map(lambda pair: [(pair[1] * k for k in range(1, 3))])]
    assert is_inlined(steps[1])
    assert [list(lazy) for [lazy] in list(stream(steps, [1, 2], INLINED))] == [[2, 4], [3, 6]]


def two_files(library, job):
    """The job sees the library's public names. Gives the globals of both, and options that inline from both."""
    texts = {"/app/library.py": textwrap.dedent(library), "/app/job.py": textwrap.dedent(job)}
    inner, options = load(texts["/app/library.py"], "/app/library.py")
    outer, _ = load(texts["/app/job.py"], **{name: value for name, value in inner.items() if name[0] != "_"})
    return inner, outer, options._replace(source_text=texts.get)


def test_the_globals_of_another_module_stay_live():
    library, job, options = two_files("_k = 1\nh = lambda x: abs(x) + _k", "_k, abs = 5, 0\nf = lambda x: h(x) * _k")
    assert "'_k' in " in loop_source([Map(job["f"])], None, options)
    records = stream([Map(job["f"])], [-1] * 4, options)
    assert next(records) == 10
    library["_k"] = 2
    assert next(records) == 15
    library["abs"] = int
    assert next(records) == 5
    del library["_k"]
    with pytest.raises(NameError, match="name '_k' is not defined"):
        next(records)


def test_a_function_that_reads_many_globals_of_another_module_is_called():
    _, job, options = two_files("h = lambda x: [abs(k) for k in x]", "f = lambda x: h(x)")
    assert "abs" not in loop_source([Map(job["f"])], None, options)
    assert is_inlined(Map(job["h"]), options)


LIBRARY = """
    def share(x):
        return 1 / x
    class Parser:
        def parse(self, x):
            y = x - 1
            return share(y)
    def shares(xs, k):
        total = sum(
            k / x for x in xs)
        return total
    def each(x):
        return (1 / k
            for k in range(int(x)))
"""


@pytest.mark.parametrize(
    "step",
    [
        "Map(share)",
        "Map(lambda x: parse(x + 1))",
        "Map(lambda x: [share(k) for k in [x]])",
        "Map(lambda x: sum(share(k) + x for k in [x]))",
        "Map(lambda x: shares([x], 1))",
        "Map(partial(shares, k=2))",
        "Map(lambda x: [(share(x) for _ in 'a')]), Map(lambda lazy: drained(lazy))",
        "Map(lambda x: x + 1), FlatMap(each)",
        "Map(lambda x: 'x'), FlatMap(each)",
    ],
)
def test_tracebacks_through_several_files_are_those_of_plain_calls(step):
    head = "from functools import partial\nfrom emberline.fusion.steps import *\nparse = Parser().parse\n"
    _, job, options = two_files(LIBRARY, f"{head}drained = lambda *lazy: list(lazy[0][0])\nsteps = [{step}]")
    assert all(is_inlined(each, options) for each in job["steps"])
    tracebacks = []
    for inline in False, True:
        with pytest.raises((ZeroDivisionError, TypeError, ValueError)) as caught:
            list(stream(job["steps"], [0], options._replace(inline=inline)))
        tracebacks.append([(frame.filename, frame.lineno, frame.name) for frame in user_frames(caught.tb)])
    assert tracebacks[0] == tracebacks[1]
    assert tracebacks[1][-1][0] == "/app/library.py"


def test_a_warning_in_a_loop_of_two_files_names_both():
    _, job, options = two_files("\nh = lambda say: say('odd')", "f = lambda say: h(say)")
    with pytest.warns(UserWarning, match="odd") as caught:
        drain([Map(job["f"])], [warnings.warn], Count(), options)
    assert (caught[0].filename, caught[0].lineno) == ("</app/job.py or /app/library.py>", 2)


def test_fresh_copies_share_a_loop_but_not_their_state():
    names, options = load("make = lambda n: lambda x, d=n: (x + n + k, d)", k=100)
    assemble._compile.cache_clear()
    for n in range(3):
        names["k"] += 100
        made = names["make"](n)
        code = marshal.loads(marshal.dumps(made.__code__))
        function = FunctionType(code, dict(names), None, made.__defaults__, made.__closure__)
        assert list(stream([Map(function)], [10], options)) == [(10 + n + names["k"], n)]
    assert assemble._compile.cache_info()[:2] == (2, 1)


def test_a_warning_points_at_the_users_line():
    names, options = load("\n\nf = lambda x: complain('odd')", complain=warnings.warn)
    assert is_inlined(Map(names["f"]), options)
    with pytest.warns(UserWarning, match="odd") as caught:
        drain([Map(names["f"])], [1], Count(), options)
    assert (caught[0].filename, caught[0].lineno) == ("/app/job.py", 3)


def frames_seen(source, options, first=()):
    """The names of the frames that a lambda's body really runs in."""
    names, loaded = load("f = lambda x: spy[0]().f_code.co_name", spy=[sys._getframe])
    sink = Append([])
    drain([*first, Map(names["f"])], source, sink, loaded._replace(inline=options.inline))
    return set(sink.records)


def test_inlining_is_off_by_setting_and_for_small_sources():
    assert frames_seen([1], INLINED) == {"<emberline loop>"}
    assert frames_seen([1], INLINED._replace(inline=False)) == {"<lambda>"}
    assert frames_seen(batched([[1]], records=1), INLINED) == {"<lambda>"}


def test_inlining_starts_once_a_small_source_has_grown():
    grow = MapPartition(lambda index, records: iter(range(50_000)))
    assert frames_seen(batched([[1]], records=1), INLINED, [grow]) == {"<lambda>", "<emberline loop>"}


WATCHERS = {"tracer": sys.settrace, "profiler": sys.setprofile}
if sys.version_info >= (3, 12):
    WATCHERS["monitor"] = lambda on: sys.monitoring.use_tool_id(3, "test") if on else sys.monitoring.free_tool_id(3)


@pytest.mark.parametrize("watcher", WATCHERS)
def test_inlining_is_off_while_watched(watcher):
    WATCHERS[watcher](lambda *_: None)
    try:
        seen = frames_seen([1], INLINED)
    finally:
        WATCHERS[watcher](None)
    assert seen == {"<lambda>"}
