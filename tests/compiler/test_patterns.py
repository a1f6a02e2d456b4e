"""`re` in kernels, against Python's own."""

import random
import re

import pytest

from emberline.compiler.context import cancel
from tests.compiler.harness import Program, agrees, expressions_agree, refusal

TEXTS = [
    *("", " ", "a", "ab", "abc abd", "aaa", "a\n", "a\nb\n", "\n", "x=1, y=22;z=333", "The the THE", "a,b,,c,"),
    *(
        "naïve café",
        "\u017f\u212a İı",
        "日本語 text ٣",
        "it\u2019s 😀!",
        "a\u00a0b\u2003c",
        "a" * 31,
        "b" * 32 + "a",
        "ab " * 40,
    ),
]
ODD = ["\U00020000a", "a\U000e0041 b", "\ud800", None, 3, b"ab"]
REQUEST = r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d{3}) (\d+|-)$'


def test_every_function_and_method():
    expressions = [
        "bool(re.match('a+', s)), re.fullmatch('a|ab', s) is None, re.search(r'\\d', s, flags=re.A) != None",
        "re.findall(r'\\w+', s), re.findall(r'(\\w)=', s), PAIR.findall(s)",
        "re.split(r'\\W+', s), re.split('(,)|(;)', s, maxsplit=2), re.split('x*', s)",
        "re.sub(r'\\s+', ' ', s), PAIR.sub(r'\\2:\\g<key>\\n', s), re.subn('a*', '-', s, count=3)",
        "re.sub('[a-c]', lambda m: m[0].upper() * 2, s), re.sub('b', s[:1], s)",
        "[(m.span(), m.start(2), m.end('key'), m.group(), m.group(1, 'value')) for m in list(PAIR.finditer(s))]",
        "(m.groups(), m.groups('?'), m.groupdict(), m[len(s) % 3]) if (m := search(s)) else None",
        "[m[0] for m in re.compile('^the|A$', re.I | re.M).finditer(s, 1, 8)] if len(s) > 1 else []",
        "(re.match('(a)b', s) or re.match('x(.)', s) or re.match('()', s)).group(1)",
        "re.findall(rb'[\\x80-\\xff]+|\\w', s.encode()), re.sub(re.escape('a,'), '', s)",
    ]
    setup = "PAIR = re.compile(r'(?P<key>\\w)(?:=(?P<value>\\d+))?')\nsearch = PAIR.search"
    expressions_agree(expressions, "s", TEXTS, ODD, setup)


def test_a_log_parser():
    text = f"""
        REQUEST = re.compile({REQUEST!r})
        def f(line):
            match = REQUEST.match(line)
            if match is None:
                return None
            return {{"host": match.group(1), "status": int(match.group(5)), "size": match[6]}}
    """
    line = '10.0.0.1 - - [01/Jul/2025:00:00:01 +0000] "GET /shop/é HTTP/1.1" 200 512'
    lines = [line[:length] for length in range(len(line) + 1)]
    agrees(text, [*lines, line + "\n", line + "\n\n", line[:-3] + "-"], [line.replace("200", "٢٠٠")])


def test_errors_reach_their_handlers():
    text = """
        def f(s):
            try:
                return re.match('(a)?', s).group(len(s))
            except IndexError:
                return 'no such group'
    """
    agrees(text, TEXTS)
    agrees("lambda s: re.match('a', s).group()", ["a", "ab"], ["b"])
    agrees("lambda s: re.sub('a', s, 'banana')", ["x", ""], [r"\g<0>!", "\\"])
    agrees("lambda s: re.sub('a', lambda m: None if s == 'b' else s, 'banana')", ["x", ""], ["b"])


def test_a_failed_match_has_no_attributes():
    text = """
        def f(s):
            try:
                return re.search('b+', s).group()
            except AttributeError:
                return '-'
    """
    agrees(text, TEXTS)


def test_patterns_from_lists_and_from_pieces():
    text = """
        def f(s):
            for pattern, replacement in [("a+", r"<\\g<0>>"), (f"[{re.escape(MARKS)}]" + "+", " ")]:
                s = re.sub(pattern, replacement, s)
            kinds = [name for name, pattern in KINDS.items() if pattern.search(s)]
            return s, kinds, [bool(re.match(pattern, s)) for pattern in STARTS]
    """
    program = Program(text, MARKS=",]", KINDS={"digit": re.compile("[0-9]")}, STARTS=["x", "<"])
    assert program.check(TEXTS).compiled == len(TEXTS)
    program.names["STARTS"].append("T")
    assert program.check(TEXTS).compiled == len(TEXTS)


def test_a_kernel_serves_only_its_own_pattern():
    program = Program("lambda s: WORD.findall(s) + re.findall(OTHER, s, FLAGS)", WORD=None, OTHER="", FLAGS=0)
    for word, other, flags in [("a", "t", 0), ("b", "t", 0), ("b", "h", 0), ("b", "h", re.I)]:
        program.names.update(WORD=re.compile(word), OTHER=other, FLAGS=flags)
        assert program.check(TEXTS).compiled == len(TEXTS)


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        ("re.match(s, 'a')", "the same for every record"),
        ("re.match('(', s)", "Python rejects"),
        ("re.sub('a', r'\\3', s)", "Python rejects"),
        ("re.match('(a)?(?(1)b|c)', s)", "a condition"),
        ("re.match(b'a', s)", "not for str"),
    ],
)
def test_what_is_left_to_python(call, reason):
    program = Program(f"lambda s: bool({call}) if s == 'never' else False")
    assert reason in program.check(["a", "b"]).blocker


def test_a_match_is_no_record():
    assert "no layout" in refusal("lambda s: re.match('a', s)", ["a"])


def test_backtracking_hands_back_when_the_task_is_cancelled():
    program = Program("lambda s: bool(re.match('(a|aa)+b', s))")
    assert program.check(["aaaa", "aab"]).handed_back == 0
    cancel[0] = 1
    try:
        assert program.check(["aaaa"]).handed_back == 1
    finally:
        cancel[0] = 0


def test_more_choices_than_the_stack_holds_are_handed_back():
    assert Program("lambda n: bool(re.match('(?:((a))|a)*$', 'a' * n))").check([5, 800_000]).handed_back == 1


ATOMS = [*"aaabbc ,é", r"\n", ".", r"\w", r"\W", r"\d", r"\s", r"\S", "[ab]", "[^a]", "[^ ,]", "[a-cé]", "k", "😀"]
ANCHORS = ["^", "$", r"\b", r"\B", r"\A", r"\Z", "(?<=a)", "(?<![bé].)", r"\1"]
REPEATS = ["*", "+", "?", "*?", "+?", "??", "{2}", "{1,2}", "{,2}?", "{2,}", "{0}"]


def random_pattern(rng, depth=0):
    def item():
        kind = rng.random()
        if kind < 0.12:
            return rng.choice(ANCHORS)
        if kind < 0.65 or depth == 2:
            return rng.choice(ATOMS) + rng.choice([""] * 8 + REPEATS + ["*+"])
        opening = rng.choice(["("] * 6 + ["(?:"] * 3 + ["(?=", "(?!", "(?>", "(?i:"])
        return f"{opening}{random_pattern(rng, depth + 1)}){rng.choice([''] * 8 + REPEATS)}"

    return "|".join("".join(item() for _ in range(rng.randint(depth == 0, 3))) for _ in range(rng.choice([1, 1, 2, 3])))


def check_random_patterns(seed, count=4):
    """Gives the patterns that it has compared."""
    from emberline.compiler.primitives.regex.tree import regex_of
    from emberline.compiler.values import Refused

    rng, patterns = random.Random(seed), []
    while len(patterns) < count:
        try:
            pattern = re.compile(random_pattern(rng), rng.choice([0, 0, 0, re.I, re.M, re.S, re.A]))
            patterns.append(regex_of(pattern).pattern)
        except (re.error, Refused):
            continue
    texts = ["".join(rng.choices("aaaabbbc ,\néÉA1K😀", k=rng.randint(0, 8))) for _ in range(150)]
    uses = ["[(m.span(), m.groups()) for m in P{}.finditer(s)]"] * 2
    uses += [f"(m.span(), m.groups()) if (m := P{{}}.{name}(s)) else None" for name in ("match", "fullmatch")]
    expressions = [uses[index % 4].format(index).replace("m.groups()", "(0, *m.groups())") for index in range(count)]
    try:
        expressions_agree(expressions, "s", texts, **{f"P{index}": each for index, each in enumerate(patterns)})
    except AssertionError as error:
        error.add_note(f"Seed {seed}: {patterns}")
        raise
    return patterns


@pytest.mark.parametrize("seed", range(4))
def test_random_patterns(seed):
    check_random_patterns(seed)
