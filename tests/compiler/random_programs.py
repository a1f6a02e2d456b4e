"""Writes random programs in the language that the compiler accepts. They are well typed, and they end."""

import random
import re

# In a form, <i> is any integer, <f> a float, <s> a string, <b> a condition, <l> a list of integers, <w> a list of
# strings, <d> a dict from strings to integers, <o> an integer or None, <g> an iterator of integers, and <p> a pair.
# In <1:...>, the variable `n` is one more integer, and in <2:...>, `word` is one more string.
LEAVES = {
    "i": ["a", "a", "b", "b", "0", "1", "2", "-3", "7", "LIMIT"],
    "f": ["x", "x", "0.5", "-2.0", "RATE"],
    "s": ["s", "s", "t", "''", "'a'", "' '", "'é1'", "NAME"],
    "b": ["a", "s", "xs", "o", "True", "False"],
    "l": ["xs", "xs", "ys", "ys", "[1, 2]"],
    "w": ["ws", "ws", "s.split()"],
    "d": ["d", "d", "PRICES"],
    "o": ["o", "o", "None", "a"],
    "g": ["iter(xs)", "range(3)", "given", "reversed(ys)"],
    "p": ["p", "(a, s)"],
}
FORMS = {
    "i": """<i> + <i> ; <i> - <i> ; <i> * <i> ; <i> // <i> ; <i> % <i> ; -<i> ; abs(<i>) ; <i> & <i> ; <i> ^ <i>
        <i> >> 1 ; <i> << 3 ; <i> ** 2 ; len(<s>) ; len(<l>) ; len(<d>) ; int(<s>) ; int(<f>) ; round(<f>)
        <l>[<i>] ; <l>[-1] ; <d>[<s>] ; <d>.get(<s>, <i>) ; sum(<g>) ; max(<i>, <i>) ; min(<g>, default=<i>)
        max(<l>, key=lambda n: <1:i>) ; <p>[0] ; <s>.find(<s>) ; <s>.count(<s>) ; <l>.index(<i>) ; <l>.count(<i>)
        <o> or <i> ; <i> and <i> ; <i> if <b> else <i> ; next(iter(<g>), <i>) ; xs.pop() ; bump(<i>)
        helper(<i>, <s>) ; (lambda n, m=<i>: <1:i> + m)(<i>) ; int(bool(<b>))
        functools.reduce(operator.mul, <g>, 1) ; len(set(<g>)) ; Point(<i>, y=<i>).y ; {'k': <i>, 'v': <s>}['k']
        d.setdefault(<s>, <i>) ; ord(<s>[0]) ; divmod(<i>, 3)[1] ; grid[<i> % 2][0] ; <o> + 1 ; <s>.rindex(<s>)""",
    "f": """<f> + <f> ; <f> - <i> ; <f> * <f> ; <i> / <i> ; <f> / <f> ; <f> % <f> ; <f> // <i> ; float(<s>)
        float(<i>) ; abs(<f>) ; -<f> ; math.sqrt(<f>) ; max(<f>, <f>) ; <f> if <b> else <f>
        sum((n * <f> for n in <g>), 0.0) ; round(<f>, 1) ; float(min(<i>, <f>))""",
    "s": """<s> + <s> ; <s> * 2 ; <s>[<i>:] ; <s>[:<i>] ; <s>[<i>] ; <s>[::-1] ; <s>.upper() ; <s>.title()
        <s>.strip() ; <s>.strip(<s>) ; <s>.replace('a', <s>) ; <s>.join(<w>) ; <w>[<i>] ; str(<i>) ; str(<o>)
        '%s:%3d' % (<s>, <i>) ; format(<f>, '.2f') ; f'{a}{s:>3}' ; <s> or <s> ; <s> if <b> else <s> ; <p>[1]
        max(<w>, key=len) ; <s>.partition(<s>)[2] ; re.sub('[0-9]+', '#', <s>) ; <s>.removeprefix(<s>)
        ''.join(<2:s> for word in <s>) ; repr(<l>) ; <s>.zfill(3)""",
    "b": """<i> < <i> ; <i> == <i> ; <i> <= <i> < <i> ; <f> >= <i> ; <f> != <f> ; <s> < <s> ; <s> == <s>
        <s> in <s> ; <i> in <l> ; <s> not in <d> ; <i> in (1, <i>) ; <s> in {'a', <s>} ; <o> is None ; <o> == <i>
        not <b> ; <b> and <b> ; <b> or <b> ; any(<1:b> for n in <g>) ; all(<g>) ; <s>.startswith(<s>)
        <s>.isdigit() ; <l> == <l> ; <l> < <l> ; <p> > <p> ; isinstance(<o>, int) ; <s> in STOP
        re.search('a.', <s>) ; <i> in range(<i>) ; <l> ; <d>""",
    "l": """[<i>, <i>] ; list(<g>) ; [<1:i> for n in <g> if <1:b>] ; [<2:i> for word in <w>] ; <l> + <l> ; <l>[<i>:]
        <l>[::-2] ; sorted(<g>) ; sorted(<l>, key=lambda n: <1:i>, reverse=True) ; <l> if <b> else <l> ; <l> or <l>
        [*<g>, <i>] ; <l> * 2 ; list(<d>.values()) ; grid[<i> % 2] ; <l>.copy()
        [n + m for n in <l> for m in (1, <i>)] ; sorted({<1:i> for n in <l>})""",
    "w": """<s>.split() ; <s>.split(',') ; <s>.split(' ', 1) ; [<s>, <s>] ; [<2:s> for word in <w> if <2:b>]
        list(<s>) ; sorted(<w>) ; list(<d>) ; <w>[1:] ; re.findall('[a-z]+', <s>) ; list(map(str.lower, <w>))""",
    "d": "{word: <2:i> for word in <w>} ; dict(zip(<w>, <g>)) ; dict(<d>) ; {<s> + s: <i>} ; <d> if <b> else d",
    "o": """<d>.get(<s>) ; <i> if <b> else None ; max(<g>, default=None) ; <o> and <o>
        next((n for n in <g> if <1:b>), None)""",
    "g": """<1:i> for n in <g> ; n for n in <l> if <1:b> ; map(lambda n: <1:i>, <g>) ; filter(None, <g>) ; iter(<l>)
        range(<i> % 5) ; range(3, <i> % 3, -1) ; produce(<i>) ; n * m for n, m in zip(<g>, <g>) ; map(len, <w>)
        n - m for n, m in enumerate(<g>, <i>) ; map(operator.sub, <l>, <g>) ; m for word, m in <d>.items() if <2:b>""",
    "p": "(<i>, <s>) ; min(<p>, <p>) ; <p> if <b> else <p> ; (<s>, <i>)[::-1]",
}
SIMPLE = """a = <i> % 1009 ; b = <i> % 1009 ; a += <i> % 99 ; a, b = b, a - 1 ; x = <f> ; x *= <f> ; s = <s>[:9]
    t = <s>[:9] ; s += <s>[:2] ; o = <o> ; ys = xs ; xs = <l>[:6] ; ys = list(<l>)[:6] ; ws = <w>[:5]
    p = (<i> % 99, <s>[:5]) ; a, s = p ; xs.append(<i> % 99) ; ys += <l>[:2] ; xs[<i>] = <i> % 99 ; ys[0] -= bump(1)
    xs.insert(<i>, 4) ; xs.remove(<i>) ; ys.reverse() ; xs.sort(key=lambda n: <1:i>) ; ys.sort()
    d[<s>[:3]] = <i> % 99 ; d[s] += 1 ; a, *ys = <l>[:6] ; s, t = <w> ; grid[1] = ys ; grid[<i> % 2].append(a)
    ws.append(s) ; assert <b> ; xs[0], xs[-1] = xs[-1], xs[0] ; b = a = len(xs) ; ys.clear()"""
ERRORS = ["ValueError", "IndexError", "KeyError", "ZeroDivisionError", "LookupError", "(ValueError, ArithmeticError)"]
SETUP = """
LIMIT, RATE, NAME, STOP, PRICES = 5, 0.25, "ab", {"a", "b c"}, {"a": 3, "ab": -1, "": 0}
Point = collections.namedtuple("Point", "x y")

def helper(n, word):
    for letter in word:
        if letter.isdigit():
            return n + int(letter)
    return n // len(word)
"""
OPENING = """def {name}(record):
    a, x, s, given, o = record
    b, t, p, xs, ys, ws, d = a % 4, s[1:], (a, s), list(given), [a, 1, 3], s.split(" "), {{s: a}}
    grid = [xs, [0]]
    def bump(n):
        nonlocal b
        b += 1
        return b + n
    def produce(n):
        yield n
        yield from ys[:2]
        yield b
"""
RESULT = "({}, x, {}, {}, o)"


def _listed(forms):
    return [form.strip() for form in re.split(r" ; |\n", forms)]


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.names = 0

    def program(self):
        """A module that defines `steps`, each of which takes and gives records like `ordinary_record`'s."""
        functions, steps = [], []
        for index in range(self.rng.choice([1, 1, 2])):
            step = self.rng.choice(["Map", "Map", "FlatMap", "Filter"])
            self.ending = {"Map": "return {}", "FlatMap": "yield {}", "Filter": "return <b>"}[step]
            body = [*self.block(self.rng.randint(2, 5), 0, False), self.end()]
            functions.append(OPENING.format(name=f"step{index}") + "".join(f"    {line}\n" for line in body))
            steps.append(f"{step}(step{index})")
        return f"{SETUP}\n{''.join(functions)}steps = [{', '.join(steps)}]"

    def end(self):
        return self.fill(self.ending.format(RESULT.format("<i> + a + 7 * b", "<s> + s + t", "xs + ys + <l>")), 1)

    def fill(self, form, depth=2, extra=()):
        def part(found):
            return self.expression(found[2], depth, (*extra, found[1]))

        return re.sub(r"<(?:(\d):)?([a-z])>", part, form)

    def expression(self, kind, depth, extra):
        if depth and self.rng.random() < 0.6:
            return f"({self.fill(self.rng.choice(_listed(FORMS[kind])), depth - 1, extra)})"
        more = ["n"] * 8 * ("1" in extra and kind in "ib") + ["word"] * 8 * ("2" in extra and kind in "sb")
        return f"({self.rng.choice(LEAVES[kind] + more)})"

    def block(self, count, depth, in_loop):
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        rng = self.rng

        def under(head, in_loop=in_loop, first=()):
            lines = [*first, *self.block(rng.randint(1, 2), depth + 1, in_loop)]
            return [self.fill(head), *[f"    {line}" for line in lines]]

        self.names += 1
        name, kind = f"v{self.names}", rng.randrange(16) if depth < 2 else 15
        counted = [f"{name} += 1", f"if {name} > 5: break"]
        if kind < 2:
            return under("if <b>:") + (under("else:") if kind else [])
        if kind < 5:
            head = rng.choice(["for a in <g>:", "for b in <l>:", "for a, t in enumerate(<w>):", "while <b>:"])
            head = rng.choice([head] * 4 + ["for a, b in zip(<l>, <g>):", "for s in (t, <s>[:3]):"])
            return [f"{name} = 0", *under(head, True, counted), *(under("else:") if kind == 2 else [])]
        if kind < 8:
            handlers = [line for error in rng.sample(ERRORS, rng.randint(0, 2)) for line in under(f"except {error}:")]
            handlers += under("except Exception:") if not handlers or kind == 5 else []
            return under("try:") + handlers + (under("else:") if kind == 6 else [])
        if kind == 8:  # An iterator is read later than it is made.
            between = self.block(1, depth + 1, in_loop)
            return [self.fill(f"{name} = <g>"), *between, f"ys = [n % 99 for n in {name}][:6]"]
        if kind == 9:
            leaving = rng.choice([self.end(), "raise ValueError('no')", *["break", "continue"] * 2 * in_loop])
            return [self.fill("if <b>:"), f"    {leaving}"]
        return [self.fill(rng.choice(_listed(SIMPLE)))]


WORDS = ["", "a", "ab", "12", "-7", "b c", "a,1 a", " 3.5", "Héllo wörld", "ab ab 4"]


def ordinary_record(rng):
    numbers = [rng.randint(-2, 5) for _ in range(rng.randint(0, 4))]
    return (
        rng.randint(-3, 9),
        rng.choice([0.0, -0.0, 0.1, 2.5, -7.25]),
        rng.choice(WORDS),
        numbers,
        rng.choice([None, 0, 4]),
    )


ODD_FIELDS = [
    [2**63 - 1, -(2**63), 2**53 + 1, 2**70, True, 1.5, None],
    [float("nan"), float("inf"), 1e308, 5e-324, 3],
    ["日本 語", "ß İ", "1_0", "\ud800", "a" * 70, None, b"a"],
    [[2**62, 2**62], [1.5], (1, 2), [None], [True]],
    [2**63 - 1, "a", 0.5],
]


def odd_record(rng):
    fields, place = list(ordinary_record(rng)), rng.randrange(len(ODD_FIELDS))
    fields[place] = rng.choice(ODD_FIELDS[place])
    return tuple(fields)
