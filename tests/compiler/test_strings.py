from itertools import product

import pytest

from tests.compiler.harness import agrees, expressions_agree

TEXTS = ["", " ", "a", "Hello, World", " two  words\t", "a,b,,c,", "x" * 31 + " " + "yz" * 40, "ab" * 16, "\x1c1\n"]
LETTERS = ["héllo wörld", "Привет, мир", "\xa0é\x85"]
ODD = [
    "日本語,テキスト",
    "a😀b",
    "ΟΔΟΣ",
    "straße",
    "İ",
    "ǅ",
    "\u2003x\u3000",
    "\ud800",
    "a\x00b",
    "é" * 5000,
    "²",
    "a\rb",
]
PIECES = [",", "a", "ab", "o", " ", "é", "llo", "yzy", "x" * 31]


def test_methods_of_one_string():
    cases = ["lower", "upper", "title", "capitalize", "strip", "lstrip", "rstrip", "split", "isascii", "encode"]
    classes = ["isalpha", "isalnum", "isdigit", "isdecimal", "isnumeric", "isspace", "islower", "isupper"]
    others = ["len(s)", "bool(s)", "str(s)", "list(s)", "s[::-1]", "s * 2", "s.split(None, 1)", "[ord(c) for c in s]"]
    expressions_agree([f"s.{name}()" for name in cases + classes] + others, "s", TEXTS + LETTERS, ODD)


def test_dropping_what_is_not_ascii():
    expressions_agree(["s.encode('ascii', 'ignore').decode()", "bytes(s, 'utf-8')"], "s", TEXTS + LETTERS, ODD)


def test_methods_that_are_native_only_for_ascii():
    expressions = ["s.casefold()", "s.splitlines()", "s.encode('ascii')", "s.encode().decode()"]
    expressions_agree(expressions, "s", [*TEXTS[:-1], "a\nb\n", "\n\n"], LETTERS + ODD + TEXTS[-1:])


@pytest.mark.parametrize("convert", [str, str.encode], ids=["str", "bytes"])
def test_methods_with_a_second_string(convert):
    names = "split rsplit partition rpartition strip lstrip rstrip find rfind count startswith endswith removeprefix"
    expressions = [f"s.{name}(t)" for name in [*names.split(), "removesuffix"]]
    expressions += [
        "s.split(t, 1)",
        "s.rsplit(t, 1)",
        "s.replace(t, t + t)",
        "s.replace(t, t[:0], 1)",
        "t in s",
        "s + t",
    ]
    expressions += [
        "s == t",
        "s < t",
        "s >= t",
        "t.join([s, s])",
        "s.startswith((t, s))",
        "s.find(t, 2, -1)",
        "s.split()",
    ]
    ordinary = [(convert(s), convert(t)) for s, t in product(TEXTS + LETTERS, PIECES)]
    odd = [(convert(s), convert(t)) for s, t in product(["", "a", *ODD[:3]], ["", "語", "😀", "a" * 70])]
    expressions_agree(expressions, "s, t", ordinary, odd)


def test_positions_count_characters():
    expressions = ["s[i:]", "s[:i]", "s[i:j]", "s[i:j:2]", "s[i:j:-1]", "s.find('l', i)", "s.rfind('', i, j)"]
    expressions += ["s.count('l', i), s.count('', i, j)", "s.startswith('l', i), s.endswith('', i, j)"]
    expressions_agree(
        expressions, "s, i, j", list(product(["", "hello", "héllo 語 😀l"], range(-7, 13, 3), [-20, -1, 0, 4, 99]))
    )
    agrees("lambda r: r[0][r[1]]", list(product(["hello", "h語😀é."], range(-5, 5))), [("", 0), ("é", 1), ("é", -2)])


def test_failed_searches_and_bad_characters_raise():
    expressions_agree(["s.index('a')", "s.rindex('a')", "ord(s)"], "s", ["a"], ["", "b", "éa", "aa"])
    agrees("lambda n: chr(n)", [0, 65, 233, 0x8A9E, 0x1F600], [-1, 0xD800, 0x110000])


def test_text_that_looks_like_llvm_stays_text():
    agrees(r"""lambda s: s + '"\n} define void @f() { \\00 %v1 {0}'""", TEXTS)
