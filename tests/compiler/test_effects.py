"""Accumulators and random numbers end up as Python would leave them, whichever records are handed back."""

import pickle
import random

import pytest

from emberline.api.tasks.accumulators import new_accumulator
from tests.compiler.harness import Program

NUMBERS = list(range(1, 2000))
MIXED = [*NUMBERS, 2**62, *NUMBERS]


def task_copy(zero):
    return pickle.loads(pickle.dumps(new_accumulator(zero, None)))


def test_accumulators_count_each_record_once_and_add_floats_in_order():
    text = """
    def f(x):
        global total
        count.add(1)
        total += 1 / x
        same.add(x % 2 == 0)
        return x * 4
    """
    count, total = task_copy(0), task_copy(0.0)
    _, execution = Program(text, count=count, same=count, total=total).run(MIXED)
    expected = 0.0
    for x in MIXED:
        expected += 1 / x
    assert (execution.compiled, execution.handed_back) == (len(MIXED) - 1, 1)
    assert (count._hand_in(), total._hand_in()) == (len(MIXED) + sum(x % 2 == 0 for x in MIXED), expected)


def test_an_accumulator_that_leaves_its_type_goes_on_in_python():
    total = task_copy(0)
    Program("lambda x: total.add(x if x != 9 else 0.5)", total=total).run(NUMBERS)
    assert total._hand_in() == sum(NUMBERS) - 8.5


def test_a_kernel_is_not_reused_for_accumulators_that_are_shared_otherwise():
    program, first, second = Program("lambda x: (a.add(1), b.add(2))"), task_copy(0), task_copy(0)
    for a, b in ((first, second), (first, first), (first, second)):
        program.names.update(a=a, b=b)
        program.run(NUMBERS)
    assert (first._hand_in(), second._hand_in()) == (5 * len(NUMBERS), 4 * len(NUMBERS))


@pytest.mark.parametrize(
    "draw",
    [
        "random.random()",
        "sum([own.random() for _ in range(x % 700)], 0.0)",
        "random.uniform(-1, 1), own.getrandbits(x % 63 + 1)",
        "random.randint(1, 6), own.randrange(10), random.choice('abc')",
    ],
)
def test_random_numbers_are_pythons_own_stream(draw):
    own = random.Random()
    program = Program(f"lambda x: ({draw}, x * 4)", own=own)

    def from_seed(run):
        random.seed(1)
        own.seed(2)
        return run(MIXED), random.getstate(), own.getstate()

    (made, execution), *states = from_seed(program.run)
    assert (made, *states) == from_seed(program.expected)
    assert (execution.blocker, execution.compiled, execution.handed_back) == ("", len(MIXED) - 1, 1)
