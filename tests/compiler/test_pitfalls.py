"""Places where the obvious translation gives another answer than Python."""

import operator
import random

import pytest

from emberline import Row
from emberline.fusion.run import batches, drain
from emberline.fusion.sinks import Combine, Fold
from tests.compiler.harness import ALWAYS, Program, agrees, refusal
from tests.fusion.reference import INLINED, batched

LISTS = [[1, 2, 2, 3, 1, 1], [], [5, 4]]


def test_an_operator_that_is_given_as_a_function_does_not_wrap_around():
    options, fold, combine = INLINED._replace(settings=ALWAYS), Fold(operator.add, 0), Combine(None, operator.mul, {})
    drain([], batched([[2**62] * 40]), fold, options)
    drain([], batched([[(0, 3)] * 50]), combine, options)
    assert (fold.value, combine.table) == (40 * 2**62, {0: 3**50})


def test_zip_reads_nothing_before_it_is_read():
    agrees("def f(xs):\n    k = 1\n    pairs = zip(xs, (y * k for y in xs))\n    k = 2\n    return list(pairs)", LISTS)


@pytest.mark.parametrize(
    ("second", "change"),
    [
        ("(y + k for y in xs)", "k += 1"),
        ("(row['k'] for _ in xs)", "row['k'] += 1"),
        ("reversed(ys)", "ys[0] = 9"),
        ("(ys.pop() for _ in xs)", "break"),
    ],
)
def test_zip_does_not_read_ahead_where_that_would_show(second, change):
    text = f"""
        def f(xs):
            k, ys, seen, row = 0, list(xs), [], {{'k': 0}}
            for _, y in zip(xs, {second}):
                seen.append(y)
                {change}
            return seen + ys
    """
    assert "side by side" in refusal(text, LISTS)


def test_zip_draws_no_more_random_numbers_than_python():
    program = Program("lambda xs: len(list(zip(xs, (rng.random() for _ in range(9)))))", rng=random.Random(1))
    program.run(LISTS)
    after = program.names["rng"].getstate()
    program.names["rng"].seed(1)
    program.expected(LISTS)
    assert after == program.names["rng"].getstate()


def test_unpacking_reads_no_more_items_than_python():
    text = """
        def f(xs):
            ys = list(xs)
            try:
                a, b = (ys.pop() for _ in xs)
            except ValueError:
                pass
            return ys
    """
    agrees(text, [[1, 2]], LISTS)


def test_a_list_is_empty_while_its_keys_are_found():
    agrees("def f(xs):\n    ys = list(xs)\n    ys.sort(key=lambda y: ys.count(y))\n    return ys", LISTS)


@pytest.mark.parametrize(("renewal", "handed_back"), [("pass", 2), ("seen = []", 0)])
def test_a_list_that_is_changed_after_it_has_been_yielded(renewal, handed_back):
    program = Program(f"""
        def f(xs):
            seen = []
            for x in xs:
                seen.append(x)
                yield seen
                {renewal}
        steps = [FlatMap(f)]
    """)
    assert program.run(LISTS)[1].handed_back == handed_back
    made = list(batches(program.steps, batched([LISTS]), program.options))
    assert [record for batch in made for record in batch] == [
        record for xs in LISTS for record in list(program.names["f"](xs))
    ]


def test_a_missing_field_of_a_row_goes_to_the_right_handler():
    text = """
        def f(name):
            try:
                return Row(a=1)[name]
            except ValueError:
                return -1
            except Exception:
                return -2
    """
    agrees(text, ["a"], ["b"], Row=Row)


def test_a_failed_assertion_goes_to_its_handler():
    text = """
        def f(xs):
            try:
                assert 2 in [*xs, 7], "no two"
            except AssertionError:
                return -1
            return len(xs)
    """
    agrees(text, LISTS)
