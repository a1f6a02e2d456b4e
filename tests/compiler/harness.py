"""Runs steps as a kernel and as plain generators, and compares values, types, order and errors."""

import textwrap
from collections import Counter
from itertools import chain, count

from emberline.config.setting import Settings
from emberline.frontend import read_source
from emberline.fusion.run import batches
from emberline.fusion.steps import Filter, FlatMap, FlatMapValues, KeyBy, Map, MapPartition, MapValues
from tests.fusion.reference import batched, load, naive_stream

ALWAYS = Settings({"spark.emberline.compile": "always"})
STEPS = {step.__name__: step for step in (Filter, FlatMap, FlatMapValues, KeyBy, Map, MapPartition, MapValues)}
PRELUDE = "import collections, csv, datetime, functools, itertools, json, math, operator, random, re, string\n"

_files = count()


class Program:
    """`text` is a lambda for `map`, or a module that defines such an `f`, or else a list of `steps`."""

    def __init__(self, text, **names):
        text = textwrap.dedent(text).strip()
        self.text = PRELUDE + (f"f = {text}" if text.startswith("lambda") else text) + "\n"
        self.names, options = load(self.text, f"/app/job{next(_files)}.py", __name__="job", **STEPS, **names)
        self.steps = self.names.get("steps") or [Map(self.names["f"])]
        self.options = options._replace(
            settings=ALWAYS, source_text=lambda name: options.source_text(name) or read_source(name)
        )

    def run(self, source, may_raise=True):
        """The outcome, and the engine's account of it. `source` is a list of records, or a batch."""
        executions = []
        options = self.options._replace(executions=executions)
        made = chain.from_iterable(batches(self.steps, batched([source]), options))
        return outcome(lambda: made) if may_raise else list(map(exactly, made)), executions[0]

    def expected(self, source):
        return outcome(lambda: naive_stream(self.steps, source))

    def check(self, source):
        """Compares, and gives the account."""
        expected = self.expected(source)
        made, execution = self.run(source, may_raise=not isinstance(expected, list))
        if isinstance(made, list) and isinstance(expected, list):
            differences = [(i, a, b) for i, (a, b) in enumerate(zip(made, expected, strict=False)) if a != b]
            assert not differences, f"{differences[0]}, of {list(source)[differences[0][0] :][:1]}\n{self.text}"
        assert made == expected, f"{str(made)[-200:]} for {str(expected)[-200:]}, up to {list(source)[-1]}\n{self.text}"
        return execution


def agrees(text, ordinary, odd=(), **names):
    """The kernel must do every `ordinary` record itself. The `odd` ones it may hand back, and they may raise."""
    program = Program(text, **names)
    assert isinstance(program.expected(ordinary), list), f"An ordinary record raises {program.expected(ordinary)}"
    execution = program.check(ordinary)
    assert (execution.engine, execution.blocker) == ("native", ""), f"{execution}\n{program.text}"
    assert (execution.compiled, execution.handed_back) == (len(ordinary), 0), f"{execution}\n{program.text}"
    raising = [record for record in odd if not isinstance(program.expected([record]), list)]
    if others := [record for record in odd if all(record is not each for each in raising)]:
        assert program.check([*ordinary, *others, *ordinary]).compiled >= len(ordinary)
    for record in raising:
        program.check([*ordinary[:8], record])
    return execution


def expressions_agree(expressions, parameters, ordinary, odd=(), setup="", **names):
    """As `agrees`, for many expressions in one kernel. Each record runs one, so that none hides another."""
    chosen = ", ".join(f"({each}) if which == {number} else None" for number, each in enumerate(expressions))
    text = f"{textwrap.dedent(setup)}\ndef f(record):\n    which, ({parameters}) = record\n    return ({chosen},)"
    numbers = range(len(expressions))
    return agrees(text, [(n, r) for r in ordinary for n in numbers], [(n, r) for r in odd for n in numbers], **names)


def refusal(text, records, **names):
    """What the engine says is in the way. The result must still be right."""
    return Program(text, **names).check(records).blocker


def outcome(make):
    try:
        return list(map(exactly, make()))
    except Exception as error:
        return type(error), "" if "StopIteration" in str(error) else str(error)


def exactly(value):
    """Tells 1 from 1.0 and True, and 0.0 from -0.0, at any depth. A NaN equals itself."""
    if isinstance(value, Counter | dict):
        return type(value), exactly(list(value.items()))
    if isinstance(value, list | tuple | set | frozenset) or hasattr(value, "maxindex"):
        return type(value), getattr(value, "__fields__", None), list(map(exactly, value))
    return type(value), repr(value)
