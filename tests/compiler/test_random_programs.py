"""Seeded random programs, against CPython. For a longer search: python -m tests.compiler.test_random_programs 0 1000"""

import random
import sys
import warnings

from tests.compiler.harness import Program
from tests.compiler.random_programs import Writer, odd_record, ordinary_record


def check(seed):
    """Gives how many ordinary records there were, and the engine's account of them."""
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        writer, rng, ordinary = Writer(seed), random.Random(seed), []
        records = [ordinary_record(rng) for _ in range(60)], [odd_record(rng) for _ in range(20)]
        while len(ordinary) < 15:
            program = Program(writer.program())
            raising = [each for some in records for each in some if not isinstance(program.expected([each]), list)]
            ordinary, odd = ([each for each in some if not any(each is r for r in raising)] for some in records)
        execution = program.check(ordinary)
        assert "fault in Emberline" not in execution.blocker, f"{execution.blocker}\n{program.text}"
        program.check(ordinary + rng.sample(ordinary + odd, len(ordinary + odd)))
        for record in raising[:6] + raising[-6:]:
            program.check([*ordinary, record])
    return len(ordinary), execution


def test_random_programs_do_what_python_does():
    results = list(map(check, range(4)))
    assert sum(each.compiled for _, each in results if not each.blocker) > 0.7 * sum(count for count, _ in results)


if __name__ == "__main__":
    for seed in range(*map(int, sys.argv[1:])):
        try:
            count, execution = check(seed)
            print(seed, f"{execution.compiled}/{count} {execution.blocker}", flush=True)
        except AssertionError as failure:
            print(seed, "FAILED", failure, flush=True)
