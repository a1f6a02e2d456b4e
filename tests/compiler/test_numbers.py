import random
from itertools import product

from tests.compiler.harness import agrees, expressions_agree

INTS = [-1000, -7, -2, -1, 1, 2, 3, 7, 40, 12345]
ODD_INTS = [0, 2**31, 2**53 + 1, -(2**53) - 1, 2**62, 2**63 - 1, -(2**63), 2**63, 10**30, -1]
FLOATS = [-1e6, -2.5, -0.5, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 123.456]
ODD_FLOATS = [0.0, -0.0, 5e-324, 1e308, -1e308, 2.0**53, 2.0**63, -1.0, float("inf"), float("-inf"), float("nan")]

ARITHMETIC = ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "divmod(a, b)"]
COMPARISONS = ["a == b", "a != b", "a < b", "a <= b", "a > b", "a >= b", "0 < a <= b"]


def pairs(firsts, seconds):
    return list(product(firsts, seconds))


def test_operators_on_integers():
    others = ["a & b", "a | b", "a ^ b", "min(a, b)", "max(a, b)", "math.gcd(a, b)", "a and b", "a or b"]
    expressions_agree(ARITHMETIC + COMPARISONS + others, "a, b", pairs(INTS, INTS), pairs(ODD_INTS, ODD_INTS))


def test_shifts_and_powers_of_integers():
    odd = pairs(ODD_INTS, [-1, 0, 1, 2, 62, 63, 64, 65, 200])
    expressions_agree(["a << b", "a >> b", "a ** b", "pow(a, b)"], "a, b", pairs(INTS, [0, 1, 2, 4]), odd)


def test_operators_on_floats():
    others = ["min(a, b)", "max(a, b)", "math.copysign(a, b)", "math.atan2(a, b)", "abs(a) ** (b % 3)"]
    expressions_agree(ARITHMETIC + COMPARISONS + others, "a, b", pairs(FLOATS, FLOATS), pairs(ODD_FLOATS, ODD_FLOATS))


def test_an_integer_with_a_float():
    turned = ["b - a", "b / a", "b // a", "b % a", "b < a", "b ** 2", "abs(a) ** 0.5", "a ** -1"]
    expressions_agree(ARITHMETIC + COMPARISONS + turned, "a, b", pairs(INTS, FLOATS), pairs(ODD_INTS, ODD_FLOATS))


def test_bools_count_as_integers_and_stay_bools_where_python_keeps_them():
    expressions = ["a + b", "a & b", "a | b", "a ^ b", "-a", "+a", "abs(a)", "a * 2.0", "a == 1", "a is True", "not a"]
    expressions_agree([*expressions, "max(a, b)", "int(a)", "a << 2"], "a, b", pairs([True, False], [True, False]))


def test_functions_of_one_integer():
    expressions = ["-a", "~a", "abs(a)", "float(a)", "bool(a)", "round(a)", "a.bit_length()", "a.bit_count()"]
    in_math = ["math.floor(a)", "math.sqrt(abs(a))", "math.log(abs(a))", "math.isnan(a)", "math.fabs(a)"]
    expressions_agree(expressions + in_math, "a", INTS, ODD_INTS)


def test_functions_of_one_float():
    expressions = ["-a", "abs(a)", "int(a)", "bool(a)", "round(a)", "a.is_integer()", "math.log(abs(a), 2)"]
    names = "floor ceil trunc isnan isinf isfinite fabs radians degrees sin cos tan atan tanh"
    positive = [f"math.{name}(abs(a))" for name in ("sqrt", "log", "log2", "log10")]
    small = [f"math.{name}(a / 1e6)" for name in ("exp", "expm1", "asin", "acos", "sinh", "cosh")]
    expressions_agree(
        [*expressions, *[f"math.{name}(a)" for name in names.split()], *positive, *small], "a", FLOATS, ODD_FLOATS
    )


def test_errors_of_math_are_pythons():
    expressions_agree(
        ["math.sqrt(a)", "math.log(a)", "math.exp(a)", "a ** 0.5", "math.pow(a, 2)"], "a", [1.0, 2.5], ODD_FLOATS
    )


def test_integers_from_text():
    ordinary = ["0", "7", "-12", "+5", " 42 ", "007", "123456789012345678", "-0", "\t1\n"]
    odd = [
        "",
        " ",
        "-",
        "1_000",
        "1.0",
        "12a",
        "--1",
        "- 1",
        "٣",
        "9" * 19,
        "9" * 30,
        "1\x1c",
        "1\x00",
        "\xa01",
        "0x1f",
    ]
    agrees("lambda s: int(s)", ordinary, odd)
    agrees("lambda s: int(s)", [each.encode() for each in ordinary], [each.encode() for each in odd])


def test_floats_from_text():
    ordinary = ["0", "-0", "1.5", ".5", "5.", "-.25", "1e3", "1E-3", "+2.5e+10", " 3.14 ", "0.1", "123456789.123456789"]
    ordinary += ["9007199254740993", "1e400", "4.9e-324", "2.2250738585072011e-308", "0." + "0" * 40 + "1"]
    odd = [
        "",
        ".",
        "-",
        "e5",
        "1e",
        "1e+",
        "1e 5",
        "1_0.0",
        "inf",
        "-Infinity",
        "nan",
        "nil",
        "1.2.3",
        "1e1_0",
        "1,5",
        "٣.5",
    ]
    agrees("lambda s: float(s)", ordinary, [*odd, "1e99999999999999999999", "1e5 x", "1e-+5", "1e5\x1c"])


def test_a_square_is_the_c_librarys_even_where_that_is_not_the_product():
    draw = random.Random(1).uniform
    agrees("lambda x: x ** 2", [draw(-9, 9) for _ in range(30_000)] + [0.0, 1e-170, 1e150], ODD_FLOATS)
