"""Chained generators, the calling loop and the inlined loop agree on random programs.

EMBERLINE_FUSION_SEEDS=20000 runs a long search.
"""

import os
import re
from collections import Counter

from msgspec.structs import astuple

from emberline.fusion import run, segment
from emberline.fusion.steps import FlatMap, Map
from emberline.fusion.tracebacks import user_frames
from emberline.records.tuples import tuples
from tests.fusion.programs import INT, Program
from tests.fusion.reference import batched, is_inlined, load, naive_drain, naive_stream

SEEDS = int(os.environ.get("EMBERLINE_FUSION_SEEDS", "250"))
FILE = "/app/job.py"


def source_of(program, form):
    records = program.records
    if form == 0:
        return iter(records)
    if form == 1 or program.source_kind == INT:
        return batched([records[:3], [], tuple(records[3:])])
    return batched([as_columns(records[:7], 1), records[7:9], as_columns(records[9:], 3)])


def as_columns(records, depth):
    if not depth or not records or type(records[0]) is not tuple:
        return records
    return tuples(*[as_columns(column, depth - 1) for column in zip(*records, strict=True)])


def outcome(program, form, engine):
    names, options = load(program.text, FILE)
    steps, sink = names["build"]()
    options, source, taken, failure = options._replace(inline=engine == "inlined"), source_of(program, form), [], None
    try:
        if sink == "stream" or (sink == "batches" and engine == "naive"):
            for record in naive_stream(steps, source) if engine == "naive" else run.stream(steps, source, options):
                taken.append(record)
                names["log"] += ["taken"] * (sink == "stream")
        elif sink == "batches":
            taken = [record for batch in run.batches(steps, source, options) for record in batch]
        elif engine == "naive":
            naive_drain(steps, source, sink)
        else:
            run.drain(steps, source, sink, options, pause=(lambda: None) if form else None)
    except Exception as error:
        failure = describe(error)
        taken = [] if sink == "batches" else taken
    state = taken if isinstance(sink, str) else [field for field in astuple(sink) if not callable(field)]
    return {"state": repr(state), "log": names["log"], "failure": failure}


def describe(error):
    """The kind of error, Python's own words for it, and the user's lines that led to it."""
    if isinstance(error.__cause__, StopIteration):
        assert "StopIteration" in str(error)
        return "StopIteration", "", lines(error.__cause__)
    explained = re.search(r"(?:got the record .*?|by key) \(([a-z].*)\)\. (?:Make|Use)", str(error))
    text = explained[1] if explained else str(error)
    return type(error).__name__, text, lines(error)


def lines(error):
    """An inlined generator expression shows under the name of the function that returned it."""
    frames = [frame for frame in user_frames(error.__traceback__) if frame.filename == FILE]
    return [(frame.lineno, frame.name.replace("<genexpr>", "<lambda>")) for frame in frames]


def test_all_three_ways_agree(monkeypatch):
    monkeypatch.setattr(segment, "_WORTH_A_BATCH", 4)  # so that these few records take both ways out of a loop
    seen = Counter()
    for seed in range(SEEDS):
        program, form = Program(seed), seed % 3
        expected = outcome(program, form, "naive")
        for engine in ("called", "inlined"):
            assert outcome(program, form, engine) == expected, f"seed {seed}, {engine}:\n{program.text}"
        seen[expected["failure"] and expected["failure"][0]] += 1
    assert seen[None] > SEEDS // 2
    assert {"ZeroDivisionError", "StopIteration", "TypeError"} <= set(seen)


def test_most_functions_of_the_random_programs_are_inlined():
    """Otherwise the agreement above would say little about inlining."""
    seen = Counter()
    for seed in range(60):
        names, options = load(Program(seed).text, FILE)
        for step in names["build"]()[0]:
            if isinstance(step, Map | FlatMap):
                seen[type(step), is_inlined(step, options)] += 1
    assert seen[Map, True] > 5 * seen[Map, False]
    assert seen[FlatMap, True] > 2 * seen[FlatMap, False]
