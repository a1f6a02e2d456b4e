"""Makes random user programs: a module of functions, and a pipeline and sink that use them.

A record's kind is INT or a tuple of kinds. Functions mostly suit the kind that reaches them, so that pipelines get
somewhere, and now and then fail. They log through `note`, and change globals, cells and helpers as they go.
"""

import random

INT = "int"
PAIR = (INT, INT)
JOINED = [(key, (left,) * m, (INT,) * n) for key in (INT, PAIR) for left in (INT, PAIR) for m in (1, 2) for n in (1, 2)]
PRELUDE = """\
import operator
from emberline.fusion.sinks import *
from emberline.fusion.steps import *
log = []
offset = 1
def note(value):
    log.append(repr(value))
    return value
def bump(value):
    global offset
    offset = (offset + 1) % 5
    return value
def swap(value):
    global twist, other_twist
    twist, other_twist = other_twist, twist
    return value
def same(a, b):
    log.append(a is b)
    return 0
def risky(value):
    return 100 // (value % 41)
def twist(value, by=3):
    return value * by + offset
def other_twist(value, by=2):
    return risky(value + by)
def clamp(value):
    value += 1
    for limit in (3, 9):
        if value % 12 < limit:
            return twist(limit)
    return value
def stop(value):
    return next(iter(())) if value % 43 == 7 else value
def build():
    cell = 2
    def shift(value):
        nonlocal cell
        cell = (cell + value) % 7
        return value
"""


class Program:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self._definitions = []
        kinds = [INT, INT, (INT, INT), (INT, (INT, INT)), (INT, INT, INT), rng.choice(JOINED)]
        self.source_kind = kind = rng.choice(kinds)
        self.records = [self._sample(kind) for _ in range(rng.choice([0, 1, 5, 12, 25]))]
        steps = []
        if kind in JOINED:
            steps, kind = ["CrossValues()"], (kind[0], (kind[1][0], kind[2][0]))
        for _ in range(rng.randint(0, 5)):
            step, kind = self._step(kind)
            steps.append(step)
        sink = self._sink(kind)
        lines = [*self._definitions, "return [", *(f"    {step}," for step in steps), f"], {sink}"]
        self.text = PRELUDE + "".join(f"    {line}\n" for line in lines)

    def _sample(self, kind):
        return self.rng.randint(-20, 60) if kind == INT else tuple(map(self._sample, kind))

    def _kind(self):
        return self.rng.choice([INT, INT, (INT, INT), (INT, INT), (INT, (INT, INT)), ((INT, INT), INT)])

    def _step(self, kind):
        rng, new = self.rng, self._kind()
        steps = [
            lambda: (f"Map({self._function([kind], new)})", new),
            lambda: (f"Map({self._function([kind], new)})", new),
            lambda: (f"Filter({self._function([kind], INT)})", kind),
            lambda: (f"KeyBy({self._function([kind], new)})", (new, kind)),
            lambda: (f"FlatMap({self._expander(kind, new)})", new),
            lambda: ("MapPartition(lambda index, records: (note(r) for r in records))", kind),
            lambda: ("Map(lambda r: (3, [r] * 2, range(2))), CrossValues()", (INT, (kind, INT))),
        ]
        if kind != INT:
            index = rng.randrange(-len(kind), len(kind))
            steps += [
                lambda: (f"MapValues({self._function([kind[1]], new)})", (kind[0], new)),
                lambda: (f"FlatMapValues({self._expander(kind[1], new)})", (kind[0], new)),
                lambda: (rng.choice([f"Item({index})", f"Map(operator.itemgetter({index}))"]), kind[index]),
            ]
        if rng.random() < 0.03:
            return rng.choice(["Item(2)", "MapValues(str)", "KeyBy(lambda r: [r])", "Map(lambda a, b: a)"]), kind
        return rng.choice(steps)()

    def _sink(self, kind):
        rng = self.rng
        sinks = ["Count()", "Append([])", "'stream'", *["'batches'"] * 3]
        sinks += [f"Fold({self._merger(kind)}, {self._sample(kind)}, {rng.random() < 0.5})"]
        if (kind != INT and len(kind) == 2) or rng.random() < 0.1:
            value, combined = INT if kind == INT else kind[1], self._kind()
            create, merge = self._function([value], combined), self._function([combined, value], combined)
            sinks += [f"Combine(None, {self._merger(value)}, {{}})", f"Combine({create}, {merge}, {{}})"] * 2
        return rng.choice(sinks)

    def _merger(self, kind):
        known = ["max", "min", "operator.add", "operator.xor", "operator.iadd"] if kind == INT else ["max", "min"]
        return self.rng.choice(known) if self.rng.random() < 0.4 else self._function([kind, kind], kind)

    def _function(self, parameters, result):
        names = dict(zip("ab", parameters, strict=False))
        extra = self.rng.choice(["", "", ", q=4", ", *, q=5"])
        header = ", ".join(names) + extra
        names |= {"q": INT} if extra else {}
        if self.rng.random() < 0.5:
            return f"lambda {header}: {self._value(result, names)}"
        return self._define(header, self._body(names, lambda seen: f"return {self._value(result, seen)}", last=True))

    def _expander(self, kind, item):
        names = {"a": kind}
        count, each = f"range({self._int(names)} % 3)", self._value(item, names | {"i": INT})
        match self.rng.randrange(5):
            case 0:
                return f"lambda a: [{each} for i in {count}]"
            case 1:
                return f"lambda a: ({each} for i in {count} if {self._int(names)})"
            case 2:
                return f"lambda a: ({self._value(item, names)}, {self._value(item, names)})"

        def leave(seen):
            other = self._kind() if self.rng.random() < 0.2 else item
            return "return" if self.rng.random() < 0.3 else f"yield {self._value(other, seen)}"

        return self._define("a", [*self._body(names, leave), f"for i in {count}:", f"    yield {each}"])

    def _define(self, header, body):
        name = f"f{len(self._definitions)}"
        self._definitions += [f"def {name}({header}):", *(f"    {line}" for line in body)]
        return name

    def _body(self, names, leave, last=False, depth=2, looping=False):
        rng, names, lines = self.rng, dict(names), []

        def inner(header, more=(), loop=looping):
            body = self._body(names | dict(more), leave, rng.random() < 0.4, depth - 1, loop)
            return [header, *(f"    {line}" for line in body or ["pass"])]

        for _ in range(rng.randint(0, 3)):
            name = rng.choice(list(names))
            match rng.randrange(10 if depth else 5):
                case 0:
                    lines += [f"{name} = {self._value(names[name], names)}"]
                case 1:
                    lines += [f"{(new := rng.choice('xy'))} = {self._int(names)}"]
                    names[new] = INT
                case 2 if names[name] != INT:
                    parts = {f"{name}{index}": kind for index, kind in enumerate(names[name])}
                    lines += [f"{', '.join(parts)} = {name}"]
                    names |= parts
                case 2:
                    lines += [f"{name} += {self._int(names)}"]
                case 3:
                    lines += [f"note({name})" if rng.random() < 0.95 else "note(x)"]
                case 4 if looping:
                    lines += [f"if {self._int(names)} % 2: {rng.choice(['break', 'continue'])}"]
                case 5 | 6:
                    lines += inner(f"if {self._int(names)} % 3:") + (inner("else:") if rng.random() < 0.5 else [])
                case 7 | 8:
                    lines += inner(f"for i in range({self._int(names)} % 3):", {"i": INT}, True)
                    lines += inner("else:") if rng.random() < 0.3 else []
                case 9:
                    lines += inner("try:") + inner(rng.choice(["except ZeroDivisionError:", "except Exception as e:"]))
        return lines + [leave(names)] * last

    def _value(self, kind, names):
        if kind == INT:
            return self._int(names)
        whole = [path for path, found in _paths(names) if found == kind]
        if whole and self.rng.random() < 0.4:
            return self.rng.choice(whole)
        return f"({', '.join(self._value(part, names) for part in kind)})"

    def _int(self, names, depth=2):
        rng, paths = self.rng, list(_paths(names))
        if not depth or rng.random() < 0.3:
            return rng.choice([path for path, kind in paths if kind == INT] * 4 + ["7", "offset", "cell"])
        a, b, anything = self._int(names, depth - 1), self._int(names, depth - 1), rng.choice(paths)[0]
        return rng.choice(
            [
                *(f"({a} + {b})", f"({a} * {b} % 101)", f"({a} if {b} % 2 else -{b})", f"({a} and {b})"),
                *(f"max({a}, {b})", f"min({a}, {b})", f"twist({a}, {b} % 3)", f"operator.sub({a}, {b})"),
                *(f"{helper}({a})" for helper in ("note", "note", "bump", "swap", "shift", "twist", "clamp")),
                f"{rng.choice(['risky', 'stop'])}({a})",
                f"({a} +\n 50 // ({b} % 37))",
                f"len(str({anything}))",
                f"same({anything}, {rng.choice(paths)[0]})",
                f"sum([twist(k) + {b} for k in range({a} % 3)])",
            ]
        )


def _paths(names):
    for path, kind in names.items():
        yield path, kind
        if kind != INT:
            yield from _paths({f"{path}[{index}]": part for index, part in enumerate(kind)})
