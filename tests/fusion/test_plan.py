"""A stage's plan is plain data, and one function chooses how each part of it runs."""

import sys
from operator import add

import pytest

from emberline.config.setting import Settings
from emberline.fusion.choose import choose
from emberline.fusion.plan import COLLECT, ITERATOR, Iterate, Source, StagePlan
from emberline.fusion.run import drain
from emberline.fusion.sinks import Count
from emberline.fusion.steps import Filter, FlatMap, Map, MapPartition
from emberline.operators.reduce_side import GroupByKey
from emberline.operators.summaries import Reduce
from tests.fusion.reference import CALLED, INLINED, batched, load

LARGE = Source("range", records=10**7, stage_records=10**8)
AUTO = INLINED._replace(settings=Settings({}))
DOUBLE = Map(lambda x: x * 2)


def test_a_plan_prints_its_parts_and_where_their_functions_are():
    names, _ = load("\ndef odd(x):\n    return x % 2")
    plan = StagePlan(Source("range", stage_records=5000), (Filter(names["odd"]), FlatMap(str.split)), Reduce(add))
    assert str(plan) == "range (5,000 records) > Filter(odd at job.py:2) > FlatMap(str.split) > Reduce(add)"


def test_plans_compare_by_value():
    assert StagePlan(LARGE, (Map(abs),), COLLECT) == StagePlan(LARGE, (Map(abs),), COLLECT)
    assert StagePlan(LARGE, (Map(abs),), COLLECT) != StagePlan(LARGE, (Filter(abs),), COLLECT)


def test_a_plan_is_cut_at_each_op_that_takes_a_whole_partition():
    plan = StagePlan(LARGE, (DOUBLE, GroupByKey(), Map(abs), MapPartition(sorted, False), Map(str)), COLLECT)
    assert [(run.source.batched, run.ops, run.sink) for run in plan.runs()] == [
        (True, (DOUBLE,), GroupByKey()),
        (True, (Map(abs),), Iterate(sorted)),
        (False, (Map(str),), COLLECT),
    ]


def test_sizes_add_up_only_if_all_are_known():
    counted, measured = Source("a", records=10), Source("b", bytes=100)
    assert Source.sum_of("both", [counted, counted]) == Source("both", records=20)
    assert Source.sum_of("both", [counted, measured]) == Source("both", bytes=180)
    assert Source.sum_of("both", [counted, Source("unknown")]) == Source("both")


@pytest.mark.parametrize(
    ("plan", "options", "engine", "reason"),
    [
        (StagePlan(Source("few", records=1024), (DOUBLE,), COLLECT), INLINED, "calls", "small"),
        (StagePlan(Source("short", bytes=8192), (DOUBLE,), COLLECT), INLINED, "calls", "small"),
        (StagePlan(LARGE, (DOUBLE,), COLLECT), CALLED, "calls", "spark.emberline.inline"),
        (StagePlan(ITERATOR, (DOUBLE,), COLLECT), AUTO, "inlined", "iterator"),
        (StagePlan(LARGE, (DOUBLE,), COLLECT), INLINED, "inlined", "spark.emberline.compile"),
    ],
)
def test_a_choice_says_why(plan, options, engine, reason):
    choice = choose(plan, options)
    assert (choice.engine, choice.transform) == (engine, None)
    assert reason in choice.reason


def test_a_debugger_gets_plain_calls(monkeypatch):
    monkeypatch.setattr(sys, "gettrace", lambda: print)
    choice = choose(StagePlan(LARGE, (DOUBLE,), COLLECT), AUTO)
    assert (choice.engine, choice.transform) == ("calls", None)


def test_much_arithmetic_leaves_the_python_loop():
    assert choose(StagePlan(LARGE, (DOUBLE,), COLLECT), AUTO).transform is not None


def test_a_run_reports_how_it_executed_and_repeats_add_nothing():
    options = INLINED._replace(executions=[])
    for _ in range(2):
        drain([DOUBLE], batched([[1, 2]], records=2), Count(), options)
    [execution] = options.executions
    assert (execution.engine, execution.reason) == ("calls", "the partition is small")
    assert execution.ops.startswith("Map > ")
