"""Whole jobs on real executors: every source and sink, and what happens when things go wrong inside a kernel."""

import gzip
import logging
import os
from contextlib import contextmanager
from operator import add

import pytest

from emberline import TaskContext
from emberline.errors import JobFailedError
from emberline.events.types import TaskEnd
from tests.cluster.harness import context, in_background, on_every_executor, recorded
from tests.compiler.harness import exactly
from tests.waiting import wait_until

LINES = [f"{'kéy' if n % 50 == 0 else 'key'}{n * 7 % 1500},{n},{n / 7}" for n in range(6000)]
DIRTY = [*LINES[:3000], f"huge,{2**70},0.5", "key7,1_0,inf", *LINES[3000:]]


@pytest.fixture(scope="module")
def sc():
    with context("local[2]", {"spark.emberline.compile": "always", "spark.python.worker.memory": "8m"}) as sc:
        yield sc


@contextmanager
def executions(sc):
    """The list is filled when the block ends."""
    found = []
    with recorded(sc) as events:
        yield found
        last = sc.range(1, numSlices=1).mapPartitions(lambda _: [TaskContext.get().stageId()])
        stage = last.first()
        wait_until(lambda: any(end.task.stage_id == stage for end in events(TaskEnd)))
        found += [each for end in events(TaskEnd) if end.task.stage_id != stage for each in end.metrics.executions]


def parse(line):
    key, whole, fraction = line.split(",")
    return key, (int(whole), float(fraction))


def combined(pairs, create, merge):
    table = {}
    for key, value in pairs:
        table[key] = merge(table[key], value) if key in table else create(value)
    return table


@pytest.mark.parametrize("source", ["lf", "crlf", "gzip", "collection", "cache", "shuffle"])
def test_every_source_is_compiled_and_odd_records_cost_only_themselves(sc, tmp_path, source):
    data = ("\r\n" if source == "crlf" else "\n").join(DIRTY).encode()
    path = tmp_path / ("in.gz" if source == "gzip" else "in")
    path.write_bytes(gzip.compress(data) if source == "gzip" else data)
    lines = sc.parallelize(DIRTY, 2) if source == "collection" else sc.textFile(str(path), 2)
    lines = lines.cache() if source == "cache" else lines.repartition(1) if source == "shuffle" else lines
    with executions(sc) as ran:
        assert exactly(lines.map(parse).collect()) == exactly(list(map(parse, DIRTY)))
    ran = [each for each in ran if each.ops.startswith("Map")]
    assert (sum(each.compiled for each in ran), sum(each.handed_back for each in ran)) == (len(LINES), 2)


@pytest.mark.parametrize("lines", [LINES, DIRTY], ids=["clean", "dirty"])
def test_folds_give_what_python_gives(sc, lines):
    values = sc.parallelize(lines, 1).map(parse).values()
    wholes, fractions = zip(*[parse(line)[1] for line in lines], strict=True)
    assert values.count() == len(lines)
    assert values.keys().reduce(add) == values.keys().fold(0, add) == values.keys().sum() == sum(wholes)
    assert values.values().sum() == sum(fractions)
    assert values.aggregate((0, 0), lambda a, v: (max(a[0], v[0]), a[1] + 1), max) == (max(wholes), len(lines))


@pytest.mark.parametrize("lines", [LINES, DIRTY], ids=["clean", "dirty"])
@pytest.mark.parametrize(
    ("create", "merge"),
    [
        (lambda v: v, lambda a, v: (a[0] + v[0], a[1] * 0.5 + v[1])),
        (lambda v: [v[0]], lambda a, v: [*a, v[0]]),
        (lambda v: "first", lambda a, v: a[-3:] + "ab"[v[0] % 2]),
    ],
    ids=["numbers", "lists", "strings"],
)
def test_combining_keeps_the_order_in_which_keys_came(sc, lines, create, merge):
    pairs = sc.parallelize(lines, 1).map(parse)
    made = pairs.combineByKey(create, merge, lambda a, b: None, 1).collect()
    assert exactly(made) == exactly(list(combined(map(parse, lines), create, merge).items()))


def test_a_native_table_spills(sc):
    with recorded(sc) as events, executions(sc) as ran:
        sums = sc.range(400_000, numSlices=1).map(lambda x: (x % 200_000, x)).reduceByKey(add, 1)
        assert sums.filter(lambda pair: pair[1] == 2 * pair[0] + 200_000).count() == 200_000
        assert any(end.metrics.memory_spilled_bytes for end in wait_until(lambda: events(TaskEnd)))
    assert ran[0].compiled == 400_000


def test_an_error_is_pythons_own_with_the_users_line(sc):
    with pytest.raises(JobFailedError) as failure:
        sc.parallelize([*LINES, "a,b,c"], 1).map(parse).count()
    cause = failure.value.__cause__
    assert repr(cause) == repr(ValueError("invalid literal for int() with base 10: 'b'"))
    assert "return key, (int(whole), float(fraction))" in str(failure.value)


def test_an_accumulator_counts_only_what_was_asked_for(sc):
    seen = sc.accumulator(0)

    def counted(x):
        seen.add(1)
        return x

    with executions(sc) as ran:
        sc.range(5000, numSlices=2).foreach(seen.add)
    assert (seen.value, sum(each.compiled for each in ran)) == (sum(range(5000)), 5000)
    seen.value = 0
    assert (sc.range(5000, numSlices=1).map(counted).take(3), seen.value) == ([0, 1, 2], 3)


def test_a_broadcast_is_an_input_so_that_rounds_share_a_kernel(sc):
    for factor in (2, 3):
        table = sc.broadcast({n: n * factor for n in range(1000)})
        with executions(sc) as ran:
            assert sc.range(1000, numSlices=1).map(lambda x, t=table: t.value[x]).collect() == [*table.value.values()]
        assert ran[0].compiled == 1000


def test_a_broadcast_that_an_earlier_job_has_added_to_is_read_afresh(sc):
    table = sc.broadcast(list(range(1000)))
    lengths = sc.range(4, numSlices=2).map(lambda _: len(table.value))
    assert set(lengths.collect()) == {1000}
    on_every_executor(sc, lambda: table.value.append(0))
    assert set(lengths.collect()) == {1001}


def is_in_a_kernel(sc):
    members = list(sc._driver._shell.members.executors)
    return any("_entry(" in (sc._driver.thread_dump(each) or "") for each in members)


def test_an_endless_loop_is_cancelled_and_its_executor_lives(sc):
    def endless(x):
        while x >= 0:
            x = (x + 1) % 1000
        return x

    def job():
        sc.setJobGroup("endless", "")
        return sc.range(10, numSlices=1).map(endless).count()

    pids = set(on_every_executor(sc, os.getpid))
    running = in_background(job)
    wait_until(lambda: is_in_a_kernel(sc))
    sc.cancelJobGroup("endless")
    assert "cancel" in str(running.exception(60))
    assert set(on_every_executor(sc, os.getpid)) == pids


def test_explain_names_what_is_in_the_way_before_anything_runs(sc, tmp_path, capsys):
    (tmp_path / "in").write_text("\n".join(LINES))
    parsed = sc.textFile(str(tmp_path / "in")).mapPartitions(lambda lines: map(parse, lines)).cache()
    parsed.filter(lambda pair: pair[1][0] % 2).map(lambda pair: pair[0].expandtabs()).explain()
    first, second, blocker = [line for line in capsys.readouterr().out.splitlines() if "->" in line or "way:" in line]
    assert "native: the ops can be compiled" in first
    assert "the first 1 of 2 ops can be compiled" in second
    assert "test_jobs.py:" in blocker
    assert "str.expandtabs" in blocker


def test_a_task_that_crashes_in_a_kernel_runs_again_in_python(sc, caplog):
    """This must be the last, since it ends compiling for the application."""
    from emberline.compiler.primitives.machine import load_word  # It does nothing in Python.

    with caplog.at_level(logging.WARNING, "emberline"):
        assert sc.range(1, 5, numSlices=2).map(lambda x: load_word(8 * x)).collect() == [None] * 4
    assert "in compiled code" in caplog.text
