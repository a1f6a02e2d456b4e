import math
import random
import struct
from collections import namedtuple
from dataclasses import dataclass, field
from itertools import product

from emberline.sql import Row
from tests.compiler.harness import agrees, expressions_agree, refusal

INTS = [0, 7, -7, 999, -1000, 1234567, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, 0.5, 1.5, -2.5, 0.125, 2.675, 1 / 3, -0.0004, 99.995, 9.9999999, 1e-5, 1234567.891, 1e12]
NOT_FINITE = [math.inf, -math.inf, math.nan]
EXTREMES = [1e22, 1e23, 5e-324, 1.7976931348623157e308, 2.2250738585072014e-308, 1e16, 9999999999999998.0, 2.0**63]
TEXTS = ["", "a", "-12", "it's", 'say "it\'s"', "\\\t\r\n\0\x7f", "é\xa0\xad語\u2028😀", "x" * 40 + "'"]

Point = namedtuple("Point", "x y")


@dataclass
class Sale:
    shop: str
    price: float


@dataclass
class Account:
    name: str
    secret: str = field(repr=False)


def test_floats_are_shown_in_the_fewest_digits():
    rng = random.Random(1)
    anything = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)]
    powers = [2.0**exponent for exponent in range(-1074, 1024)] + [10.0**exponent for exponent in range(-30, 30)]
    agrees("lambda x: repr(x)", FLOATS + NOT_FINITE + EXTREMES + anything + powers)


def test_str_and_repr_of_scalars_and_what_holds_them():
    expressions = ["str(n)", "repr(s)", "repr(s.encode())", "str((n, s, n > 0, None))", "str((s,))", "str(s.split())"]
    expressions += ["str(tuple(s))", "repr({'a': [n], 'b': n or None})", "str({s: n})", "str(Point(n, s))"]
    expressions += ["str(Row(n=n, s=s))", "str(Sale(s, 0.1))", "ascii(n)", "hex(n) + oct(n) + bin(n)", "str(NAMES)"]
    names = {"Point": Point, "Row": Row, "Sale": Sale, "NAMES": ["a", "b"]}
    expressions_agree(expressions, "n, s", list(zip(INTS, TEXTS, strict=True)), [(2**70, "\U000e0001")], **names)


def test_what_python_shows_in_its_own_way_stays_in_python():
    assert "str(set" in refusal("lambda s: str(set(s))", ["abc"])
    assert "Account" in refusal("lambda s: str(Account(s, s))", ["abc"], Account=Account)


def test_formats_of_integers():
    formats = ["", "d", "05d", "+05", " d", "<6", "*^7", "=+8", ",", ">12_", "x", "#010X", "#b", "o", "é>4", "<05"]
    expressions = [f"format(n, {each!r})" for each in formats] + ["f'{n > 0}{n > 0:>5}'", "f'{n % 1000:.1f}'"]
    expressions_agree(expressions, "n", INTS, [2**64, None, "1", 1.5])


def test_formats_of_floats():
    formats = [".2f", ".0f", "f", "+09.3f", ",.2f", "12", ".1%", "e", ".0E", "g", ".10g", ".3", ".1", "F", "^+12,"]
    expressions_agree([f"format(x, {each!r})" for each in formats], "x", FLOATS + NOT_FINITE, EXTREMES)


def test_formats_of_strings_and_padding():
    expressions = ["f'{s:5}|{s:>5}|{s:-^6}|{s:.2}|{s!r:>9.7}|{s:04}'", "f'{s:{SIDE}{WIDTH}}'", "s.zfill(n)"]
    expressions += ["s.ljust(n)", "s.rjust(n, '語')", "s.center(n, '*')"]
    expressions_agree(expressions, "s, n", list(product([*TEXTS, "+", " 1"], [-1, 4, 5])), SIDE="^", WIDTH=7)
    agrees("lambda s: 'a'.ljust(3, s)", ["-"], ["", "ab"])


def test_templates():
    expressions = [
        "'{} {:03d} {{{:.1f}}}'.format(s, n, x)",
        "'{1}{0!r}{1:>{w}}{p.x}{p[1]}{d[k]}'.format(s, n, w=5, p=Point(n, x), d={'k': s})",
        "TEMPLATE.format(**{'name': s})",
        "'%s=%-5d|%05i|%+.2f%%|%6.1s|%r|%#x|% d|%e|%g' % (s, n, n, x, s, s, n, x, x, n)",
        "'%(a)s %(b)03d' % {'a': s, 'b': n}",
        "'%s' % [n] + '%s' % (n or None) + '%d' % (n > 0) + '%s-%s' % Point(n, x)",
        "'%s%s' % tuple([s, s])",
    ]
    ordinary = list(zip(TEXTS, INTS[:6], FLOATS[1:], strict=False))
    odd = [("a", 1, math.nan), ("a", 1.5, 1), (1, "a", None)]
    expressions_agree(expressions, "s, n, x", ordinary, odd, Point=Point, TEMPLATE="<{name}>")


def test_templates_that_are_wrong_or_vary_are_left_to_python():
    for wrong in ["'%d' % s", "'%s %s' % s", "'%' % s", "'{}{0}'.format(s)", "'{1}'.format(s)", "f'{s:d}'", "s % 1"]:
        assert refusal(f"lambda s: {wrong}", ["%s"])


def test_rounding_to_places():
    agrees("lambda r: round(*r)", list(product([*FLOATS, 1e17, 250.0], [-2, 0, 1, 2, 3, 15])), [(1e300, -2), (1.5, 99)])
    agrees("lambda x: round(x, 2)", NOT_FINITE + EXTREMES)
    agrees("lambda r: round(*r)", list(product([0, 15, 25, -25, 149, -151], [-2, -1, 0, 1])), [(2**63 - 1, -1)])


def test_translating():
    expressions = ["s.translate(str.maketrans('', '', string.punctuation))", "s.translate(TABLE)"]
    expressions += ["s.translate(str.maketrans({'a': 'é', '語': None}))"]
    expressions += ["s.translate(str.maketrans(string.digits, ' ' * len(string.digits)))"]
    expressions_agree(expressions, "s", TEXTS, TABLE={ord("é"): "e", ord("'"): "&apos;", ord("x"): 0x1F600})
    assert "table" in refusal("lambda s: s.translate(TABLE)", ["a"], TABLE={97: "a long replacement"})


def test_integers_in_other_bases():
    text = """
    def f(record):
        try:
            return int(record[0], record[1])
        except ValueError:
            return None
    """
    texts = ["0", "101", "-0b11", " +0XfF ", "0o17", "zz", "", "0x", "0x-1", "g", "1 1", "@", "[", "0b"]
    odd = [("1_0", 2), ("0x_f", 16), ("f" * 16, 16), ("8" + "0" * 15, 16), ("１", 2), ("0x1", 0), ("1", 37)]  # noqa: RUF001
    agrees(text, list(product(texts, [2, 8, 10, 16, 36])), odd)
