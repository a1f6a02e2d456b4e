from collections import namedtuple
from dataclasses import dataclass

from emberline.sql import Row
from tests.compiler.harness import agrees, expressions_agree, refusal

LISTS = [[3, 1, 2], [5], [2, 2, 7, -1, 2], [*range(40, 0, -1), 2]]
WORDS = ["b a c a", "z", "é e E", " ".join(f"w{n % 23}" for n in range(70))]

Point = namedtuple("Point", "x y", defaults=[0])


@dataclass
class Sale:
    shop: str
    price: float


def test_reading_lists():
    expressions = [
        "len(a)",
        "a[0]",
        "a[-1]",
        "a[1:]",
        "a[::-2]",
        "a + a",
        "a * 2",
        "2 in a",
        "a.count(2)",
        "a.index(a[-1])",
    ]
    expressions += ["a == [5]", "a < [3, 2]", "bool(a)", "tuple(a)", "a.copy()", "[*a, 0]", "list(reversed(a))"]
    expressions_agree(expressions, "a", LISTS, [[], [2**70], None, (1, 2), [1.5], [1, "a"]])


def test_builtins_over_iterables():
    expressions = [
        "sum(a)",
        "min(a)",
        "max(a, key=lambda x: -x)",
        "max(a, default=0)",
        "any(x > 4 for x in a)",
        "all(a)",
    ]
    expressions += ["list(enumerate(a, 1))", "list(zip(a, a[1:]))", "list(map(abs, a))", "list(filter(None, a))"]
    expressions += ["functools.reduce(operator.sub, a)", "math.prod(a[:3])", "next(x for x in a if x)", "len(set(a))"]
    expressions += [
        "sorted(a)",
        "sorted(a, key=lambda x: x % 3, reverse=True)",
        "sorted(set(a))",
        "list(range(a[0], 9, 2))",
    ]
    expressions_agree(expressions, "a", LISTS, [[], [0], [2**62, 2**62]])


def test_floats_are_summed_and_sorted_as_python_does():
    ordinary = [[0.1] * 10, [1e16, 1.0, -1e16], [0.0, -0.0, 0.0]]
    odd = [[float("nan"), 1.0, 0.5], [float("inf"), -float("inf")], [1e308, 1e308]]
    expressions_agree(["sum(a) / len(a)", "sorted(a)", "max(a)", "min(a)", "a[0] in a", "a == a"], "a", ordinary, odd)


def test_changing_a_list_of_ones_own():
    text = """
    def f(a):
        b = list(a)
        b.append(9)
        b.insert(1, 8)
        b.extend(x + 1 for x in a)
        b += [4]
        b[0] = b.pop() + b.pop(0)
        b.remove(9)
        b.reverse()
        b += [7, 6]
        del b[-1], b[min(range(2), key=b.__getitem__)]
        c = b[:]
        c.sort(reverse=True)
        return b, c
    """
    agrees(text, LISTS, [[]])


def test_a_list_takes_the_type_of_all_that_goes_into_it():
    text = """
    def f(n):
        rows = []
        for i in range(n):
            rows.append([])
            rows[-1].append(None if i % 2 else (i, "x"))
        return rows
    """
    agrees(text, [3, 0, 1, 20])


def test_dicts_and_sets_of_ones_own():
    text = """
    def f(line):
        counts, seen, places = {}, set(), {}
        for i, word in enumerate(line.split()):
            counts[word] = counts.get(word, 0) + 1
            seen.add((word.lower(), i % 2))
            places.setdefault(word, []).append(i)
        lengths = {word: len(word) for word in counts}
        return list(counts.items()), len(seen), list(places.values()), "a" in counts, sum(lengths.values())
    """
    agrees(text, WORDS)


def test_equal_keys_of_different_types_are_one_key():
    agrees(
        "lambda r: len({r[0], r[1], r[2], 0.0})",
        [(1, 1.0, True), (0, -0.0, False), (2, 2.5, True)],
        [(1, float("nan"), True)],
    )


def test_tuples():
    expressions = [
        "t[1]",
        "t[-1]",
        "t[:2]",
        "t + (1,)",
        "len(t)",
        "t == (1, 'a', 2.0)",
        "t < (1, 'b')",
        "'a' in t",
        "t[t[0] - 1] == 1",
    ]
    expressions_agree(expressions, "t", [(1, "a", 2.0), (2, "b", 0.5)], [(9, "a", 1.0), (1, "a"), [1, "a", 2.0]])


def test_unpacking():
    text = """
    def f(line):
        first, *middle, last = line.split()
        (a, b), c = (first, last), middle
        return a, b, c
    """
    agrees(text, ["a b", "a b c d"], ["a", ""])


def test_named_tuples_rows_dataclasses_and_dicts_as_records():
    agrees("lambda p: (Point(p.y, y=p[0]), Point(1))", [Point(1, 2), Point(3, 4)], [(1, 2)], Point=Point)
    agrees("lambda r: Row(n=r.a + r['a'] + r[0], b=r.b)", [Row(a=1, b="x")], [Row(b="x", a=1), Row(a=1)], Row=Row)
    agrees("lambda s: Sale(s.shop.upper(), price=s.price * 2)", [Sale("a", 1.5)], [Sale("a", None)], Sale=Sale)
    ordinary = [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]
    agrees("lambda d: {**d, 'c': d.get('z', d['a']), 'n': len(d), 'k': list(d)}", ordinary, [{"b": "x", "a": 1}, {}])


def test_optional_values():
    agrees("lambda x: None if x is None else x + 1", [1, None, 3])
    agrees("lambda r: (r[0] or 'none', r[1] == None)", [("a", None), (None, 1.5), ("", 2.0)])
    agrees("lambda x: x + 1", [1, 2], [None])


def test_lookups_in_collections_from_outside():
    names = {"STOP": {"a", "é"}, "RATES": {"a": 1.5, "z": 2.0}, "ORDER": ["z", "a"], "GRID": [[1, 2], [3]]}
    expressions = [
        "w in STOP",
        "RATES.get(w, 0.0)",
        "w in ORDER",
        "ORDER[len(w) % 2]",
        "sum(GRID[len(w) % 2])",
        "[k for k in STOP]",
    ]
    expressions_agree([*expressions, "RATES['a']"], "w", ["a", "z", "é", "other"], **names)
    agrees("lambda w: RATES[w]", ["a", "z"], ["missing"], **names)


def test_what_would_change_a_record_or_a_global_stays_in_python():
    assert "comes from outside" in refusal("lambda x: SEEN.append(x)", [1, 2], SEEN=[0])
    assert "comes from outside" in refusal("lambda a: a.sort()", [[2, 1]])


def test_a_tuple_of_an_iterator_over_structs_keeps_each_fields_type():
    expressions = ["tuple(x + y for x, y in zip(a, b))", "tuple(map(operator.add, a, b))", "tuple(reversed(a))"]
    expressions += ["tuple(map(max, zip(a, b)))", "tuple(i * x for i, x in enumerate(a, 1))", "tuple(iter(a))"]
    expressions += ["tuple(x if x > y else None for x, y in zip(a, b[:2]))", "tuple(x // y for x, y in zip(a, b))"]
    expressions += ["tuple(x for x in (a[0], b[0]) if x > 1)", "tuple(x for x, _ in zip(a[::2], range(b[0])))"]
    ordinary = [((n, n / 4, 7), (3 - n % 3, 0.5, n + 1)) for n in range(8)]
    expressions_agree(expressions, "a, b", ordinary, [((2**63 - 1, 1.0, 1), (1, 1.0, 1)), ((1, 1.0, 1), (0, 1.0, 1))])
