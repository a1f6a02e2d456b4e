"""Random programs of pure arithmetic, with numbers at the edges of what NumPy and Python have in common."""

import random
from array import array

from emberline.records.tuples import tuples

PRELUDE = """\
import math
from collections import namedtuple
from emberline.fusion.steps import Filter, Item, KeyBy, Map, MapValues
Point = namedtuple("Point", "x y")
SCALE, HALF, CODES, WORD = 1000, 0.5, (1, 2, 3.0), "word"
def mix(n, modulus=97):
    return n * 2654435761 % modulus
def clamp(n):
    if n < 0:
        return 0
    size, sign = abs(n), 1
    if size > 50:
        size -= 50
        sign = -1
    return size * sign
"""
TAME = ["1", "2", "3", "7", "-1", "-5", "10", "64", "SCALE", "HALF", "2.5", "True"]
WILD = [
    "0",
    "0.0",
    "-0.0",
    "63",
    "2**31",
    "2**53",
    "2**53 + 1",
    "2**62",
    "2**63",
    "1e308",
    "5e-324",
    "math.inf",
    "None",
]
OPERATORS = [*"+-*+-*%/", "//", "%", "//"]
INTEGER_OPERATORS = ["&", "|", "^", "<<", ">>", "**"]
COMPARISONS = ["<", "<=", "==", "!=", ">=", ">"]
CALLS = ["abs", "int", "float", "round", "math.floor", "math.ceil", "math.sqrt", "mix", "clamp", "-", "+", "~", "not "]
EDGES = [0, 1, -1, 255, 256, 65535, 65536, 2**31, -(2**31), 2**53, 2**53 + 1, 2**62, 2**63 - 1, -(2**63)]
LENGTH = 12


class Program:
    """`text` defines `steps`. Every record on the way is a pair of numbers, and the last step may make anything."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.wild = seed % 3 == 0
        self.batches = [tuples(self.column(), self.column()) for _ in range(3)]
        steps = [self.step() for _ in range(rng.randint(0, 2))] + [self.last_step()]
        self.text = PRELUDE + "steps = [\n" + "".join(f"    {step},\n" for step in steps) + "]\n"

    def column(self):
        rng = self.rng
        small = [rng.randint(-60, 60) for _ in range(LENGTH)]
        tame = [
            range(start := rng.randint(-9, 99), start + 3 * LENGTH, 3),
            array("B", map(abs, small)),
            array("i", small),
            array("d", [n / 4 for n in small]),
            small,
            [n > 0 for n in small],
        ]
        wild = [
            array("q", rng.choices(EDGES, k=LENGTH)),
            array("q", [rng.choice(EDGES) // 2 + n for n in small]),
            array("d", rng.choices([0.0, -0.0, 0.1, 1e16, -1e300, 2.0**63, 5e-324], k=LENGTH)),
            [*small[1:], rng.choice([2**64, 1.0, True, "1", None])],
            [0.5] * (LENGTH - 1) + [float(rng.choice(["nan", "inf"]))],
        ]
        return rng.choice(tame + wild * self.wild)

    def number(self, names, depth=2):
        rng = self.rng
        if not depth:
            return rng.choice(names) if rng.random() < 0.6 else f"({rng.choice(TAME + WILD * self.wild)})"
        a, b, c = [self.number(names, rng.randrange(depth)) for _ in range(3)]
        forms = [
            *[f"{a} {rng.choice(OPERATORS)} {b}"] * 3,
            f"{a} {rng.choice(OPERATORS)} {rng.choice(TAME)}",
            f"int({a}) {rng.choice(INTEGER_OPERATORS)} {rng.choice(['0', '2', '5', f'(int({b}) % 9)', '-1'])}",
            f"{a} {rng.choice('&|^')} {b}",
            f"{a} {rng.choice(COMPARISONS)} {b}",
            f"{a} {rng.choice(COMPARISONS)} {b} {rng.choice(COMPARISONS)} {c}",
            f"{a} {rng.choice(['and', 'or'])} {b}",
            f"{a} if {b} else {c}",
            f"{a} {rng.choice(['in', 'not in'])} {rng.choice(['CODES', '()', f'({b}, {c})'])}",
            *[f"{rng.choice(CALLS)}({a})"] * 2,
            f"{rng.choice(['min', 'max'])}({a}, {b})",
            f"Point({a}, {b}).{rng.choice('xy')}",
        ]
        return f"({rng.choice(forms)})"

    def step(self):
        a, b = self.number(["r[0]", "r[1]"]), self.number(["r[0]", "r[-1]"])
        value = self.number(["v", "k"])
        return self.rng.choice(
            [f"Map(lambda r: ({a}, {b}))", f"Filter(lambda r: {a})", f"MapValues(lambda v, k=3: {value})"]
        )

    def last_step(self):
        a, b = self.number(["r[0]", "r[1]"]), self.number(["r[0]", "r[1]"], 1)
        spec = self.rng.choice(["", "!r", ":05d", ":.2f", ":>4"])
        results = [
            a,
            f"({a}, ({b}, r), WORD, None)",
            f"Point({a}, r[1])",
            f"f'{{WORD}}-{{{a}{spec}}}/{{{b}}}'",
            f"f'page{{mix(r[0]) % 5{spec}}}'",
            f"{{'a': {a}, 'b': [{b}, 1]}}",
            f"({a}, 1) if {b} else (r[0], 'no')",
            f"r if {a} else None",
        ]
        others = [f"KeyBy(lambda r: {a})", f"Filter(lambda r: {a})", f"Filter(lambda r: {a}), Item(1)"]
        return self.rng.choice([f"Map(lambda r: {result})" for result in results] + others)
