"""`explain` says beforehand how each stage will run."""

import re
from operator import add


def explained(rdd, capsys):
    rdd.explain()
    return re.sub(r"\[\d+\]|(?<=shuffle )\d+|(?<=\.py:)\d+", "#", capsys.readouterr().out)


def test_each_stage_is_printed_with_its_choice(ctx, capsys):
    counts = ctx.parallelize(["a b", "b"], 2).flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(add)
    assert explained(counts, capsys).startswith(
        "# collection (2 records)\n"
        "    FlatMap(str.split)\n"
        "    Map(<lambda> at test_explain.py:#)\n"
        "    WriteCombined(shuffle #, cut in 2, merge=add)\n"
        "      -> calls: the partition is small\n"
        "# shuffle of #\n"
        "    CombineByKey(merge=add, merge_combiners=add)\n"
    )


def test_both_sides_of_a_join_and_a_cache_are_shown(ctx, capsys):
    cached = ctx.range(10).keyBy(abs).cache()
    text = explained(cached.join(ctx.parallelize([(1, 2)])).values(), capsys)
    sources = [line[2:] for line in text.splitlines() if line.startswith("#")]
    assert sorted(sources) == [
        "cache of #",
        "collection (1 record)",
        "inner join of #, #",
        "range (10 records)",
        "shuffle of #",
        "shuffle of #",
    ]


def test_explaining_runs_no_function_and_fixes_no_closure(ctx, capsys):
    divisor = 0
    rdd = ctx.range(4).map(lambda x: x // divisor)
    assert "Map(<lambda>" in explained(rdd, capsys)
    divisor = 2
    assert rdd.collect() == [0, 0, 1, 1]
