"""Primitives that ordinary programs, and so the other tests, seldom reach."""

from tests.compiler.harness import agrees, expressions_agree

NUMBERS = [(a, b) for a in (-3, 0, 1, 4) for b in (-2, 1, 3)]
HUGE = [(2**70, 1), (-(2**63), 1)]
TEXTS = [("", ""), ("a", "a"), ("ab ba", "b"), ("café é", "é"), ("x1 y22", "2")]


def test_numbers_and_truth():
    expressions = ["round(a / 2, None)", "+(a * -0.0)", "float()", "bool(None)", "bool(abs)", "bool(iter(range(b)))"]
    expressions += ["operator.truth(a)", "operator.is_not(a or None, None)", "operator.abs(a / b)", "type(a) is int"]
    expressions += ["type(a / b) == int"]
    expressions_agree(expressions, "a, b", NUMBERS, HUGE)


def test_ranges():
    expressions = [
        "bool(range(a, 2, b))",
        "list(reversed(range(a, 2, b)))",
        "[n in range(a, 2, b) for n in range(-5, 6)]",
    ]
    expressions_agree(expressions, "a, b", NUMBERS, [(1, 0)])


def test_tuples_and_lists():
    setup = """
        import bisect
        Point = collections.namedtuple("Point", "x y")
        def inserted(items, item):
            bisect.insort_right(items, item)
            return items
    """
    expressions = ["tuple(range(a)) + tuple(range(b))", "b * [a, 7]", "tuple(Point(a, b / 2))"]
    expressions += ["list(zip(*((a, 1), (b, 2))))", "inserted([-3, 1, 1, 2], a)"]
    expressions_agree(expressions, "a, b", NUMBERS, [(1, None)], setup)


def test_strings():
    expressions = ["list(reversed(s.encode()))", "s.endswith((t, 'ba'))", "str()", "repr(None)"]
    expressions += ["list(reversed(s))", "str(s or None)", r"[m.span() for m in re.finditer(r'\w+', s)]"]
    expressions_agree(expressions, "s, t", TEXTS, [(None, "a"), ("a", 1)])
    agrees("lambda s: str(s.encode(), 'utf-8')", ["", "a", "ab ba"], ["café é", None])


def test_sets():
    expressions = ["set(s) > set(t)", "sorted(set(s).copy())", "sorted(set(s).symmetric_difference(t + 'z'))"]
    expressions += ["set(s).issuperset(t)", "list(collections.Counter(s).copy().items())"]
    expressions_agree(expressions, "s, t", TEXTS, [(None, "a")])


def test_views_of_dicts():
    expressions = ["bool({'k': s}.values())", "len({'k': s, 'm': t}.items())", "list({'k': s, 'm': t}.keys())"]
    expressions += ["dict(k=s, m=len(t))", "len(dict.fromkeys(s).values())", "t in dict.fromkeys(s).keys()"]
    expressions += ["list(dict.fromkeys(s).keys())"]
    expressions_agree(expressions, "s, t", TEXTS, [(None, "a"), ("a", [])])


def test_the_values_of_a_dict_of_patterns():
    patterns = "PATTERNS = {'word': re.compile('[a-z]+'), 'number': re.compile('[0-9]+')}\n"
    agrees(patterns + "f = lambda s: [len(each.findall(s)) for each in PATTERNS.values()]", [s for s, _ in TEXTS], [1])


def test_the_values_of_loaded_json():
    ordinary, odd = ['{"a": 1, "b": 2}', '{"b": -5}', "{}"], ['{"a": 1, "a": 2}', '{"a": "x"}', "[1]", '{"a":']
    agrees("lambda line: list(json.loads(line).values())", ordinary, odd)
