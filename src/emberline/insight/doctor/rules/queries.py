"""Data that is read again and again, and joins that multiply their rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from emberline.insight.analysis.cache_reads import is_persisted_in
from emberline.insight.analysis.operators import describe, input_rows, operators_of
from emberline.insight.analysis.setup import MIB
from emberline.insight.doctor.advice import Advice
from emberline.insight.doctor.case import Case, grouped
from emberline.insight.doctor.report import Finding
from emberline.insight.queries import Operator
from emberline.insight.records import Rdd, Stage
from emberline.insight.wording import counted, duration, named, one_line, size

_TEXT_FORMAT = re.compile(r"(?i)\b(csv|json|text|xml)\b")
_INFERS_SCHEMA = ("csv", "json", "load", "xml")
_JOIN = re.compile(r"Join|CartesianProduct")
_MANY_ROWS = 1_000_000
_GROWTH, _GROWTH_ALONE, _DISCARD = 2, 10, 10


class _Scan(NamedTuple):
    stage: Stage
    sources: list[Rdd]  # a stage that joins a table with itself, or unites two readings of it, has several
    location: str  # empty where no plan says

    @property
    def fingerprint(self) -> int:
        """The bytes of one pass. Other files, columns or filters all but never come to the very same number."""
        return self.stage.totals.input_bytes // len(self.sources)


def repeated_scan(case: Case) -> Iterator[Finding]:
    scans = [scan for stage in case.stages if (scan := _scan(case, stage))]
    for alike in grouped(scans, lambda scan: scan.fingerprint).values():
        places = grouped(alike, lambda scan: scan.location)
        for same in [alike] if len(places.keys() - {""}) < 2 else places.values():
            is_one_rdd = len({rdd.id for scan in same for rdd in scan.sources}) == 1  # that is uncached-reuse
            if not is_one_rdd and len(same) >= (2 if _infers_schema(same[0]) else 3):
                yield from _repeated_scan(case, same)


def _scan(case: Case, stage: Stage) -> _Scan | None:
    rdds = [case.app.rdds[rdd_id] for rdd_id in stage.rdd_ids]
    if stage.attempt or stage.status != "COMPLETE" or stage.totals.input_bytes < MIB:
        return None
    sources = [rdd for rdd in rdds if not rdd.parent_ids]
    if not sources or any(is_persisted_in(rdd, stage) for rdd in rdds):  # reading a cache counts as input too
        return None
    locations = {each.metadata.get("Location", "") for each in operators_of(case.app, stage)} - {""}
    paths = sorted(location.partition("[")[2].removesuffix("]") or location for location in locations)
    named_files = sorted({rdd.name for rdd in sources if "/" in rdd.name})
    return _Scan(stage, sources, ", ".join(paths or named_files))


def _infers_schema(scan: _Scan) -> bool:
    return (
        scan.stage.name.partition(" at ")[0] in _INFERS_SCHEMA
        and not scan.stage.totals.output_bytes
        and (not scan.stage.totals.shuffle_write_bytes)
    )


def _repeated_scan(case: Case, scans: list[_Scan]) -> Iterator[Finding]:
    """The cheapest pass bounds what the reading itself costs."""
    pass_s = min(scan.stage.totals.run_s / len(scan.sources) for scan in scans)
    lost_s = sum(
        case.time.critical_s(stage) * min(1.0, pass_s * len(sources) / (stage.totals.run_s or 1))
        for stage, sources, _ in scans[1:]
    )
    if not case.matters(lost_s, share=0.1, at_least_s=2.0):
        return
    stages = [scan.stage for scan in scans]
    location = next((scan.location for scan in scans if scan.location), "")
    is_sql = case.setup(stages[-1]).is_sql
    fix = f"Read it once, call cache() on that {'DataFrame' if is_sql else 'RDD'}, and build the rest on it."
    if is_sql and _infers_schema(scans[0]):
        schema = "Give the reader a schema, which saves the pass that infers one."
        fix = schema if len(scans) == 2 else f"{fix} {schema}"
    if is_sql and any(_TEXT_FORMAT.search(rdd.scope) for rdd in scans[-1].sources):
        fix += " If other runs read it too, convert it to Parquet."
    yield case.finding(
        "repeated-scan",
        f"{counted(len(stages), 'stage')} read the same {size(scans[0].fingerprint)}"
        + (f" from {one_line(location, 120)}" if location else ""),
        lost_s,
        evidence=[
            f"{named('Stage', (stage.id for stage in stages))} made {sum(len(scan.sources) for scan in scans)} passes "
            f"over it, and took {duration(sum(map(case.time.critical_s, stages)))} of the "
            f"{duration(case.running_s)} in which jobs ran.",
            f"The cheapest pass took {duration(pass_s)} of task time, which is what each later one is charged.",
        ],
        advice=Advice(fix),
        stages=stages[1:] + stages[:1],
    )


class _Explosion(NamedTuple):
    rows: int
    join: Operator
    inputs: list[int]
    kept: int | None  # the fewest rows that a later filter or join of the same stage let through


def exploding_join(case: Case) -> Iterator[Finding]:
    costly = [s for s in case.stages if s.query_id is not None and case.time.critical_s(s) >= 0.01 * case.running_s]
    found = [(stage, explosion) for stage in costly if (explosion := _explosion(case, stage))]
    for pairs in grouped(found, lambda pair: describe(pair[1].join)).values():
        costs = {stage.key: case.time.critical_s(stage) * (1 - sum(e.inputs) / e.rows) for stage, e in pairs}
        if not case.matters(sum(costs.values()), share=0.1, at_least_s=1.0):
            continue
        pairs.sort(key=lambda pair: -costs[pair[0].key])
        stage, (rows, join, inputs, kept) = pairs[0]
        is_discarded = kept is not None and rows >= _DISCARD * kept
        if re.search("NestedLoop|Cartesian", join.name):
            fix = "The join has no equality to match on, so it tries every pair. Add one, such as on a bucket or a day."
        elif is_discarded:
            fix = (
                "Most of these rows are dropped later. Join first with the tables that drop them, or make their keys "
                "part of this join's condition."
            )
        else:
            fix = (
                "Both sides repeat the key. If a key column is missing from the condition, add it; "
                "if not, aggregate or dropDuplicates() one side first."
            )
        yield case.finding(
            "exploding-join",
            f"A join in stage {stage.id} makes {rows:,} rows out of {' and '.join(f'{count:,}' for count in inputs)}",
            sum(costs.values()),
            evidence=[
                f"The join is {describe(join, 200)}.",
                f"Later steps of the stage keep {kept:,} of them." if is_discarded else "",
                f"The stage took {duration(case.span_s(stage))}. Its time is taken to follow its rows.",
            ],
            advice=Advice(fix),
            stages=[stage for stage, _ in pairs],
            operator=join,
        )


def _explosion(case: Case, stage: Stage) -> _Explosion | None:
    """A join on a key that is unique on one side makes no more rows than it is given."""
    query, operators = case.app.query_of(stage), operators_of(case.app, stage)
    here, found = {operator.id for operator in operators}, []
    for join in (operator for operator in operators if _JOIN.search(operator.name)):
        assert query
        rows, inputs = query.rows(join) or 0, input_rows(query, join)
        known = [count for count in inputs if count is not None]
        if rows < _MANY_ROWS or len(known) < 2 or rows < _GROWTH * sum(known):
            continue
        later = (each for each in query.plan.above(join) if each.id in here and re.search("Join|Filter", each.name))
        kept = min((count for each in later if (count := query.rows(each)) is not None), default=None)
        if rows >= _GROWTH_ALONE * sum(known) or (kept is not None and rows >= _DISCARD * kept):
            found.append(_Explosion(rows, join, known, kept))
    return max(found, key=lambda explosion: explosion.rows, default=None)
