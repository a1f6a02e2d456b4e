"""Float literals in place of integer ones change no result, no error and no random draw."""

import random

import pytest

from emberline.fusion.run import loop_source, stream
from emberline.fusion.steps import Map
from tests.fusion.reference import load

PRELUDE = "import math, random\nfrom math import sqrt\n"
OPERATORS = ["+", "-", "*", "/", "//", "%", "<", "==", ">="]
LITERALS = ["0", "-0", "1", "-1", "2", "7", "0.5", "True", str(2**53), str(2**53 + 1), str(10**400)]


def expression(rng, names, depth=3):
    if not depth or rng.random() < 0.2:
        return rng.choice([*names, *names, "random.random()", "float(n)", rng.choice(LITERALS)])
    inner, literal = expression(rng, names, depth - 1), rng.choice(LITERALS)
    return rng.choice(
        [
            f"({inner} {rng.choice(OPERATORS)} {literal})",
            f"({literal} {rng.choice(OPERATORS)} {inner})",
            f"({inner} {rng.choice(OPERATORS)} {expression(rng, names, depth - 1)})",
            f"({inner} ** {rng.choice(['2', '-1', '0.5'])})",
            f"{rng.choice(['-', 'sqrt', 'math.sin', 'math.floor', 'abs', 'round'])}({inner})",
        ]
    )


def program(rng):
    names = ["n", "x", "y"]
    lines = [f"x, y = {expression(rng, ['n'])}, {expression(rng, ['n'])}"]
    for _ in range(rng.randrange(3)):
        header = rng.choice(["", "if n % 2: ", "for _ in range(2): ", "for y in range(2): "])
        lines.append(f"{header}{rng.choice(names)} {rng.choice(['=', '+=', '/='])} {expression(rng, names, 1)}")
    lines.append(f"return {expression(rng, names)}, x, y")
    return PRELUDE + "def f(n):\n" + "".join(f"    {line}\n" for line in lines)


def outcome(compute):
    random.seed(1)
    try:
        result = repr(list(compute()))
    except (ArithmeticError, TypeError, ValueError) as error:
        result = repr(error)
    return result, random.random()


def test_random_arithmetic_agrees():
    rewritten = 0
    for seed in range(200):
        names, options = load(text := program(random.Random(seed)))
        f = names["f"]
        rewritten += " is _f1" in loop_source([Map(f)], None, options)
        for n in (-3, 0, 4, 2**53 + 1):
            inlined = outcome(lambda f=f, n=n, options=options: stream([Map(f)], [n], options))
            assert inlined == outcome(lambda f=f, n=n: [f(n)]), text
    assert rewritten > 30


def test_literals_beside_floats_become_floats_and_others_stay():
    names, options = load(PRELUDE + "def f(n):\n    x = random.random() * 2 - 1\n    return x <= 3, n * 4\n")
    source = loop_source([Map(names["f"])], None, options)
    assert all(part in source for part in ("_f1() * 2.0 - 1.0", "<= 3.0"))
    assert "4.0" not in source


def test_a_name_that_is_rebound_midway_is_honoured():
    names, options = load(PRELUDE + "f = lambda n: sqrt(n) * 2")
    results = iter(stream([Map(names["f"])], [4, 4], options))
    first = next(results)
    names["sqrt"] = str
    assert (first, next(results)) == (4.0, "44")


@pytest.mark.parametrize("statement", ["rebind()", "math.spare = str"])
def test_a_body_that_might_rebind_a_name_is_left_alone(statement):
    names, options = load(f"{PRELUDE}def f(n):\n    {statement}\n    return sqrt(n) * 2\n", rebind=print)
    assert "2.0" not in loop_source([Map(names["f"])], None, options)
