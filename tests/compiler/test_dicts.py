from collections import Counter, defaultdict, namedtuple
from dataclasses import asdict, astuple, dataclass, replace

import pytest

from emberline.sql import Row
from tests.compiler.harness import Program, agrees, expressions_agree, refusal

WORDS = ["b a c a", "z", "é e E e", " ".join(f"w{n % 23}" for n in range(70))]

Point = namedtuple("Point", "x y")


@dataclass
class Sale:
    shop: str
    price: float


def test_a_dict_with_constant_keys_can_be_changed_under_any_name():
    text = """
    def parse(line):
        row = {}
        row["words"] = len(line.split())
        same, holder = row, {"row": row}
        try:
            same["first"] = int(line[0])
        except ValueError:
            same["first"] = None
        row["letters"] = 0
        for word in line.split():
            holder["row"]["letters"] += len(word)
        return row
    def enrich(row):
        row.update({"a": 1}, b=2.5)
        row.setdefault("a", 7)
        row["a"] += row.pop("words") + row.pop("absent", 0)
        del row["b"]
        return row
    steps = [Map(parse), Filter(lambda row: row["letters"]), Map(enrich)]
    """
    agrees(text, [*WORDS[:2], "1 2", " "], ["", "é"])


def test_a_step_can_change_a_dict_that_only_it_has():
    text = """
    def parse(line):
        if line[0] == "z":
            return None
        return {"kind": "long", "n": len(line)} if len(line) > 7 else SHORT
    def enrich(row):
        row["n"] += 1
        return row
    steps = [Map(parse), Filter(lambda row: row is not None), Map(enrich), Map(lambda row: row["n"])]
    """
    agrees(text.replace("SHORT", "{'kind': 'short', 'n': 0}"), WORDS)
    made, execution = Program(text, SHORT={"kind": "short", "n": 0}).run(["a", "b"])
    assert (made, bool(execution.blocker)) == ([(int, "1"), (int, "2")], True)


def test_a_copy_of_a_dict_is_changed_by_itself():
    text = """
    def f(old):
        new, other = old.copy(), dict(old, c=3) | {"d": 4}
        for name in ("a", "b"):
            new[name] = float(new[name])
        other["a"] = None
        return old, new, other
    """
    agrees(text, [{"a": "1", "b": "2.5"}], [{"a": "x", "b": "1"}])


@pytest.mark.parametrize(
    "body",
    [
        "d = {'a': 0, 'z': 0}\nfor w in ws:\n  d[w] = d.get(w, 0) + 1\nreturn list(d.items())",
        "d = {}\nd['n'] = 0\nfor w in ws:\n  d['last'] = len(w)\nreturn list(d.items())",
        "d = {'n': 0}\nif len(ws) > 1:\n  d['more'] = 1\nreturn list(d)",
        "d = {'n': 0}\nkept = [d]\nd['n'] = len(ws)\nreturn kept[0]['n']",
        "d, kept = {'n': 0}, []\nfor w in ws:\n  d['n'] += 1\n  kept.append(d)\nreturn [each['n'] for each in kept]",
        "d = {'n': 0}\nvalues = d.values()\nd['n'] = len(ws)\nreturn list(values)",
        "d = {'n': 0}\ne = d if len(ws) > 1 else {'n': 5}\nd['n'] = 9\nreturn e['n']",
    ],
)
def test_a_change_that_a_struct_would_miss_makes_it_a_table(body):
    program = Program("def f(line):\n  ws = line.split()\n  " + body.replace("\n", "\n  "))
    execution = program.check(WORDS)
    assert execution.compiled == len(WORDS) or ("else {" in body and execution.blocker)


def test_a_dict_that_comes_in_or_has_gone_out_is_not_changed():
    assert "outside" in refusal("def f(d):\n  d['a'] = 2\n  return d", [{"a": 1}])
    text = "def f(n):\n  d = {'i': 0}\n  for i in range(n):\n    d['i'] = i\n    yield d\nsteps = [FlatMap(f)]"
    assert Program(text).run([3])[1].blocker


def test_names_zipped_with_values_make_a_record():
    for names in ("NAMES", "('a', 'b')", "['a', 'b']"):
        agrees(f"lambda s: dict(zip({names}, s.split()))", ["x y", "x y z"], ["x"], NAMES=["a", "b"])
    text = "def f(s):\n  names = ['a', 'b']\n  names[0] = s\n  return list(dict(zip(names, [1, 2])))"
    agrees(text, ["a"], ["b", "c"])


def test_a_comprehension_over_constant_names_makes_a_record():
    clauses = ["k: s for k in NAMES", "k: s[i] for i, k in enumerate(NAMES)", "k: v for k, v in zip(['a'], s.split())"]
    clauses += ["k.upper(): v for k, v in {'a': s, 'b': 1}.items() if k != 'b'"]
    expressions_agree([f"{{{each}}}" for each in clauses], "s", ["x y", "xy"], ["", "x"], NAMES=["a", "b"])
    agrees("lambda s: list({k: s for k in NAMES if k in s})", ["a", "ab", ""], NAMES=["a", "b"])


def test_a_loaded_json_object_can_be_changed():
    text = """
    def f(line):
        event = json.loads(line)
        event["user"] = event.pop("who")["name"].upper()
        event["n"] += 1
        return event
    """
    ordinary = ['{"n": 1, "who": {"name": "a"}}', '{"n": 2, "who": {"name": "b"}}']
    agrees(text, ordinary * 40, ['{"who": {"name": "a"}, "n": 1}', '{"n": 1}'])


@pytest.mark.slow
def test_deleting_and_merging_in_tables():
    text = """
    def f(line):
        d = dict.fromkeys(line.split(), 0)
        e = d.copy() | {line: 1}
        e.update((word, len(word)) for word in line.split()[:2])
        gone = e.pop("a", None), e.pop(line)
        for word in line.split()[:1]:
            del d[word]
            d[word] = 5
        kept = list(d.items())
        d.clear()
        return kept, list(e.items()), gone, len(d)
    """
    agrees(text, WORDS, [" ".join(map(str, range(300)))])


def test_keys_that_change_while_they_are_read_are_left_to_python():
    text = """
    def f(s):
        d = dict.fromkeys(s)
        for k in d:
            if k == "x":
                del d[k]
                d[k.upper()] = None
        return list(d)
    """
    agrees(text, ["ab"], ["xab", "abx"])


@pytest.mark.slow
def test_counters():
    setup = "C = collections.Counter"
    expressions = ["C(ws).most_common(2)", "C(ws).most_common()", "list(C(s).elements())", "C(ws)['a']", "len(C())"]
    expressions += ["C(ws).total()", "list((C(s) + C(ws)).items())", "list((C(s) - C(ws)).items())", "str(dict(C(ws)))"]
    expressions += ["list((C(s) & C(ws)).values())", "list(C({'a': 2}).items())", "SEEN[s] + SEEN.get('a')"]
    expressions_agree(expressions, "s, ws", [(s, s.split()) for s in WORDS], setup=setup, SEEN=Counter("zaz"))
    assert refusal("lambda s: str(collections.Counter(s))", WORDS)


@pytest.mark.slow
def test_defaultdicts():
    text = """
    def f(line):
        places, totals = collections.defaultdict(list), collections.defaultdict(lambda: [0, 5])
        nested = collections.defaultdict(lambda: collections.defaultdict(int))
        for i, word in enumerate(line.split()):
            places[word].append(i)
            totals[len(word)][0] += 1
            nested[word][i % 2] += 1
        counts = [(n, total[0]) for n, total in totals.items()], [len(each) for each in nested.values()]
        return list(places.items()), counts, places.get("?"), len(places["?"])
    """
    agrees(text, WORDS)
    seen = defaultdict(int, a=1)
    assert Program("lambda w: SEEN[w] + len(SEEN)", SEEN=seen).run(["a", "b", "a"])[0] == [(int, n) for n in "223"]


@pytest.mark.slow
def test_the_algebra_of_sets():
    expressions = [f"sorted(set(a) {sign} set(b))" for sign in "&|-^"] + ["sum(set(a))", "max(set(a), default=0)"]
    expressions += [f"set(a) {sign} frozenset(b)" for sign in ("==", "<", ">=")] + ["set(a).isdisjoint(b)"]
    expressions += ["sorted(set(a).intersection(b).union(b, [9]))", "set(a).issubset(b)", "len(KNOWN.difference(a))"]
    expressions += ["str(sorted(set(a) & {float(x) for x in b}))"]
    pairs = [([1, 2, 2, 3], [3, 2]), ([1], [1, 5]), ([], [4]), ([7, 8], [8, 7])]
    expressions_agree(expressions, "a, b", pairs, KNOWN={1, 7})
    text = """
    def f(r):
        s = same = set(r[0])
        s |= {0, 4}
        s -= {3}
        s &= set(r[1] + [0, 1])
        s.discard(2)
        s.remove(0)
        return sorted(same)
    """
    agrees(text, pairs)


def test_the_order_of_a_set_that_the_kernel_made_is_never_seen():
    uses = ["list(s | s)", "list(frozenset(s))", "max(s, key=len)", "list(collections.Counter(s))", "''.join(s)"]
    uses += ["list(dict.fromkeys(s))", "list(itertools.combinations(s, 2))", "sum({0.1 * len(w) for w in sorted(s)})"]
    for use in uses:
        assert "iter(" in refusal(f"lambda line: (lambda s: {use})(set(line.split()))", WORDS)


@pytest.mark.slow
def test_named_tuples_rows_and_dataclasses():
    expressions = ["p._asdict()", "p._replace(y=s)", "Point._make(s.split())", "Point(*s.split())", "Point._make(p)"]
    expressions += ["Row(a=p.x).asDict()", "Maker(*s.split()).b", "'{}-{}'.format(*s.split())", "asdict(Sale(s, 1.0))"]
    expressions += ["astuple(replace(Sale(s, 1.0), price=2.0))", "Sale(s, 1.0) == Sale('a b', p.x)", "g(0, *s.split())"]
    names = {"Point": Point, "Row": Row, "Maker": Row("a", "b"), "Sale": Sale}
    names |= {"asdict": asdict, "astuple": astuple, "replace": replace}
    ordinary, odd = [(Point(1, 2), "a b"), (Point(3, 4), "c d")], [(Point(1, 2), "a"), (Point(1, 2), "a b c")]
    expressions_agree(expressions, "p, s", ordinary, odd, "g = lambda n, a, b: b + a", **names)
