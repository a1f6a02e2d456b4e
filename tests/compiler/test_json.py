"""`json` in kernels, against Python's own."""

import json
import random

import pytest

from tests.compiler.harness import Program, agrees, expressions_agree, refusal


def review(n):
    place = {"city": ["Oslo", "Zürich", 'a "b"\n😀'][n % 3], "at": [n / 4, -1e-7 * n]}
    tags = [{"name": "t" * n, "weight": n}] * (n % 3)
    return {"id": n * 10**17, "ok": n % 2 == 0, "note": None if n % 4 else "x", "place": place, "tags": tags}


REVIEWS = [json.dumps(review(n), ensure_ascii=n % 2, indent=n % 3 or None) for n in range(40)]
SHUFFLED = [json.dumps(review(n) | {"more": n}, sort_keys=True, separators=",:") for n in range(4)]
MALFORMED = [
    *("", " ", "{", "[", "}", '{"id"}', '{"id":}', '{"id":1,}', "[1,]", "[1 2]", '{"id":1]', "[1}", "{id:1}", "{} x"),
    *("\ufeff{}", "{}\x00", "\x0c{}", "{'id': 1}", '"a', '"a\\', '"a\\"', "1,", "[]]", '{"a":1 "b":2}', "{,}", "[,1]"),
    *[f'{{"id": 1, "unread": {each}}}' for each in ("01", "-", "1.", ".5", "1e", "1e+", "+1", "-01", "1.e1", "٣")],
    *[f'{{"id": 1, "unread": {each}}}' for each in ("nul", "True", "nan", "-NaN", "Inf", '"\t"', r'"\x"', r'"\u12g4"')],
]
UNREAD = ["-0", "0.0e-0", "1E+400", "NaN", "-Infinity", "Infinity", "9" * 40, r'"\ud800\/"', "[[], {}, [{}]]", '"\x7f"']
ODD = [
    *("null", "[]", "3", "{}", '{"id": "1"}', '{"id": 1.5}', '{"id": null}', f'{{"id": {2**63}}}', r'{"\ud800": 1}'),
    *('{"id": 1, "x": ' + "9" * 5000 + "}", "[" * 100 + "]" * 100, REVIEWS[0].replace("Oslo", r"\udc00"), None, b"{}"),
    REVIEWS[0][:-1] + ', "id": 7}',
]


def test_fields_are_read_as_python_reads_them():
    expressions = [
        "r['id'], r['ok'], r['note'], r['place']['city'], len(r['place']['city']), r['place']['at'][1]",
        "r.get('note'), r.get('more', 0), r.get('place', {}).get('city'), r.get(1), 'more' in r, 'ok' in r.keys()",
        "[tag['name'] for tag in r['tags'] if tag], sum(tag.get('weight', 1) for tag in r.get('tags', []))",
        "list(r), len(r), isinstance(r, dict), r is None, sorted(dict(r['place'])), r['place']['at']",
        "[k for k, v in r['place'].items() if isinstance(v, list)], r['place'][['at', 'city'][r['ok']]][0] == 'O'",
    ]
    expressions = [f"(lambda r: ({each}))(json.loads(line))" for each in expressions]
    expressions_agree(expressions, "line", SHUFFLED + REVIEWS[:6], ODD[7::2])


def test_what_nobody_reads_is_still_checked():
    fine = [f' {{"id": 1, "unread": {each}, "\\u0069d": {n}}}\r\n' for n, each in enumerate(UNREAD)]
    agrees("lambda line: json.loads(line)['id']", REVIEWS + fine, ODD + MALFORMED[::8])


@pytest.mark.parametrize("caught", ["json.JSONDecodeError", "ValueError"])
def test_errors_reach_their_handlers(caught):
    text = f"""
        def f(line):
            try:
                try:
                    return json.loads(line)["id"]
                except {caught}:
                    return -1
            except Exception:
                return -2
    """
    agrees(text, [*REVIEWS * 2, *MALFORMED, "{}"], ODD)


def test_whole_records_become_structs():
    program = "steps = [Map(json.loads), Filter(lambda r: r['id']), Map(lambda r: (r, {**r['place'], 'n': 1}))]"
    agrees(program, REVIEWS, SHUFFLED[:2] + ODD[3:6])
    assert "one short list of keys" in refusal("lambda line: json.loads(line)", REVIEWS[:4] + SHUFFLED)


def test_other_records_get_a_kernel_of_their_own():
    program = Program("steps = [Map(json.loads)]")
    for lines in (REVIEWS, ['{"id": "a"}'] * 3, ['{"a": [1]}'] * 3, ["[1.5]"], ['"a"']):
        assert program.check(lines).compiled == len(lines)


def test_json_inside_a_line():
    lines = [f'[{n}] INFO\t{{"took": {n}.5}}' for n in range(5)]
    agrees("lambda line: json.loads(line.split('\\t')[1])['took'] * 2", lines)


@pytest.mark.parametrize("loaded", ["json.loads(line)", "json.loads(line).copy()", "json.loads(line) | {'id': 1}"])
def test_a_loaded_record_can_be_changed(loaded):
    text = f"""
        def f(line):
            same = r = {loaded}
            r["twice"] = 2 * r["id"]
            del r["tags"]
            return same
    """
    agrees(text, REVIEWS, SHUFFLED[:1])


def test_nested_values_are_not_changed():
    text = "def f(line):\n    r = json.loads(line)\n    r['place']['at'].append(1.0)\n    return len(r['place']['at'])"
    assert "a change to" in refusal(text, REVIEWS)


def test_dumps():
    texts = ["", "plain", 'a "b" \\ /', "\x00\x1f\x7f\b\f\n\r\t", "é日😀", "a" * 40 + "\n"]
    expressions = [
        "json.dumps({'s': s, 'é': [n, None], 'x': (x, n > 0, ()), 'table': {s: n}})",
        "json.dumps({'é': {}, 'a': {k: s for k in s}}, ensure_ascii=False, sort_keys=True, separators=(',', ':'))",
        "json.dumps(s)",
    ]
    ordinary = [(text, n - 2, 10.0 ** (9 * n - 20)) for n, text in enumerate(texts)]
    expressions_agree(expressions, "s, n, x", ordinary, [("\ud800", 1, 1.0), ("", 2**70, 1.0), ("", 1, float("inf"))])
    agrees("lambda line: json.dumps(json.loads(line))", REVIEWS, SHUFFLED[:2])


PIECES = [*'{}[]",:\\ \n-+.eE019ué\x1f', "null", "true", "NaN", "-Infinity", r"\u00e9", r"\ud83d", r"\ude00", '"id":']
READER = """
    def f(line):
        try:
            r = json.loads(line)
        except json.JSONDecodeError:
            return None
        return r.get("id"), r.get("note"), r["place"].get("city"), r["place"].get("at")
"""


def damaged(rng):
    text = rng.choice(REVIEWS + SHUFFLED)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.choice([0, 0, 0, 1, 1, 2, 9]) :]
    return text


def check_damaged_texts(seed, count, program):
    rng = random.Random(seed)
    lines = [line for line in (damaged(rng) for _ in range(count)) if isinstance(program.expected([line]), list)]
    assert program.check(REVIEWS * 2 + lines).compiled > 0.9 * len(lines)


def test_damaged_texts():
    check_damaged_texts(0, 3000, Program(READER))
