import math

import pytest

from tests.compiler.harness import agrees, expressions_agree

LISTS = [[3, 1, 2], [5], [], [2, 2, 7, -1, 2, 2]]


@pytest.mark.slow
def test_combinations_and_products():
    calls = ["combinations(a, 2)", "combinations(a, 3)", "combinations(a, len(a) // 2 + 1)", "permutations(a, 2)"]
    calls += ["combinations_with_replacement(a, 2)", "product(a, 'xy')", "product(a, repeat=2)"]
    expressions_agree([f"list(itertools.{call})" for call in calls], "a", LISTS, [None])


@pytest.mark.slow
def test_iterators_over_iterators():
    calls = ["chain(a, [9], a)", "chain.from_iterable([a, a])", "islice(a, 2)", "islice(a, 1, None, 2)", "pairwise(a)"]
    calls += [
        "accumulate(a)",
        "accumulate(a, max, initial=2)",
        "starmap(operator.mul, enumerate(a))",
        "repeat(1, len(a))",
    ]
    calls += ["takewhile(lambda x: x > 1, a)", "dropwhile(lambda x: x > 1, a)", "filterfalse(lambda x: x % 2, a)"]
    calls += ["zip_longest(a, 'ab', fillvalue=None)", "compress(a, [1, 0, 1])"]
    expressions_agree([f"list(itertools.{call})" for call in calls], "a", LISTS, [None, [2**62, 2**62]])


def test_a_slice_of_an_iterator_reads_no_further_than_python_does():
    agrees("lambda s: list(itertools.islice(map(int, s), 2))", ["12x", "1"], ["1x"])


@pytest.mark.slow
def test_runs_of_equal_keys():
    expressions = ["[(k, list(g)) for k, g in itertools.groupby(a)]", "[k for k, _ in itertools.groupby(a, abs)]"]
    expressions += ["[sum(1 for _ in g) for _, g in itertools.groupby(a, key=lambda x: x % 2)]"]
    expressions_agree(expressions, "a", LISTS, [[math.nan, math.nan]])


def test_callables_made_on_the_spot():
    expressions = ["sorted(enumerate(a), key=operator.itemgetter(1))", "operator.itemgetter(1, 0)((a, 2))"]
    expressions += ["list(map(functools.partial(max, 2), a))", "operator.not_(a)", "operator.concat(a, a)"]
    expressions += ["operator.attrgetter('x', 'y.x')(P(1, P(a, 2)))", "getattr(P(a, 1), 'x')"]
    expressions_agree(expressions, "a", LISTS, setup="P = collections.namedtuple('P', 'x y')")


@pytest.mark.slow
def test_heaps_and_bisection():
    expressions = [
        "heapq.nlargest(2, a)",
        "heapq.nsmallest(3, enumerate(a), key=lambda p: p[1])",
        "bisect.bisect(a, 2)",
    ]
    expressions += [
        "bisect.bisect_left(a, 2, key=abs)",
        "bisect.bisect(LIMITS, len(a), 1)",
        "heapq.nlargest(1, set(a))",
    ]
    expressions_agree(expressions, "a", LISTS, [[math.nan, 1.0]], "import bisect, heapq", LIMITS=[0, 1, 4])


def test_exact_sums_and_roots():
    ordinary = [[0.1] * 10, [1e16, 1.0, 1e-16], [1e100, 1.0, -1e100], [2.0**53, -0.5, -(2.0**-54)], [], [-0.0]]
    agrees("lambda a: math.fsum(a)", ordinary, [[1e308, 1e308], [math.inf, -math.inf], [math.nan], ["1"]])
    expressions = [
        "math.isqrt(n**14 - 1 if n else 0)",
        "math.factorial(n)",
        "math.comb(n, 3)",
        "math.isclose(n, 5 + 1e-9)",
    ]
    expressions_agree(expressions, "n", [0, 1, 5, 20], [-1, 70, 1.5])


def test_more_of_the_c_library():
    agrees("lambda x: (math.erf(x), math.erfc(x), math.log1p(x))", [0.0, -0.0, 1e-20, -0.5, 30.0], [-1.0, math.nan])
