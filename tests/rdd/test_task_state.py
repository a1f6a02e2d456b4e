"""Tasks of one executor may share their functions only if nothing can pass between them that way."""

import pickle
from operator import add

import pytest

from emberline.fusion.steps import Map
from emberline.lineage.closures import capture
from emberline.lineage.stateless import is_stateless
from emberline.operators import summaries

TASKS = 20
COUNTERS = {
    "global": "calls = 0\ndef f(_):\n    global calls\n    calls += 1\n    return calls",
    "globals()": "def f(_):\n    globals()['calls'] = globals().get('calls', 0) + 1\n    return globals()['calls']",
    "list": "seen = []\nf = lambda x: seen.append(x) or len(seen)",
    "list in a tuple": "seen = ([],)\nf = lambda x: seen[0].append(x) or len(seen[0])",
    "inner function": "seen = []\nf = lambda x: (lambda: seen.append(x) or len(seen))()",
    "default": "f = lambda x, seen=[]: seen.append(x) or len(seen)",
    "keyword default": "f = lambda x, *, seen=[]: seen.append(x) or len(seen)",
    "attribute": "def f(_):\n    f.calls = getattr(f, 'calls', 0) + 1\n    return f.calls",
    "cell": "def g(n=0):\n    def f(_):\n        nonlocal n\n        n += 1\n        return n\n    return f\nf = g()",
    "partial": "import functools\nf = functools.partial(lambda seen, x: seen.append(x) or len(seen), [])",
    "method": "import itertools, functools\nf = functools.partial(next, iter(range(1, 99)))",
}


def function(text):
    exec(text, names := {"__name__": "__main__"})
    return names["f"]


@pytest.mark.parametrize("text", COUNTERS.values(), ids=COUNTERS)
def test_every_task_starts_from_the_drivers_state(ctx, text):
    assert ctx.parallelize(range(TASKS), TASKS).map(function(text)).collect() == [1] * TASKS


def test_every_task_folds_into_its_own_zero(ctx):
    assert ctx.parallelize(range(TASKS), TASKS).aggregate([], lambda a, x: a.append(x) or a, add) == list(range(TASKS))


def test_ordinary_functions_are_shared():
    steps = [Map(function("import math\nk = 2, 'a'\nf = lambda x: math.sqrt(x) * k[0]"))]
    steps.append(summaries.Reduce(function("f = lambda a, b: a + b")))
    assert all(map(is_stateless, pickle.loads(capture(steps)[0])))
