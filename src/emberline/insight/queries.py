"""What is known about a SQL execution, which we call a query: its latest plan, and its operators' metrics.

Plans are most of a SQL log's bytes, so they are kept compressed and decoded when asked for.
"""

from __future__ import annotations

import re
import zlib
from array import array
from collections.abc import Iterator
from functools import lru_cache

import msgspec
from msgspec import Struct, field

from emberline.events.redaction import redact_settings, redact_urls
from emberline.events.sql_schema import PlanInfo, PlanMetric

_CODEGEN = re.compile(r"WholeStageCodegen(?: \((\d{1,9})\))?")
_WRAPPER = re.compile(r"InputAdapter|Reused(?:Exchange|Subquery)|(?:Broadcast|Shuffle|TableCache|Result)QueryStage")
_PLAN_DECODER = msgspec.json.Decoder(PlanInfo, strict=False)


class MetricValues(Struct):
    """One metric over the tasks that reported it, and the driver."""

    total: int = 0
    count: int = 0
    least: int = 0
    most: int = 0
    most_at: tuple[int, int, int] | None = None  # the stage, its attempt and the task; None for the driver
    settled_median: int = 0
    unsettled: array[int] = field(default_factory=lambda: array("q"))  # each value, until the query ends

    def add(self, value: int, at: tuple[int, int, int] | None) -> None:
        if value > self.most or not self.count:
            self.most, self.most_at = value, at
        if value < self.least or not self.count:
            self.least = value
        self.total += value
        self.count += 1
        self.unsettled.append(value)

    @property
    def median(self) -> int:
        if len(self.unsettled) < self.count:
            return self.settled_median
        return sorted(self.unsettled)[self.count // 2]

    def settle(self) -> None:
        self.settled_median, self.unsettled = self.median, array("q")


class Operator(Struct):
    """A node of a plan, numbered as Spark's UI does. Wrappers are left out, and a reused exchange appears once."""

    id: int
    name: str
    detail: str
    metrics: tuple[PlanMetric, ...]
    metadata: dict[str, str]
    parent_id: int | None = None  # its first consumer
    child_ids: list[int] = []
    codegen_id: int | None = None  # the WholeStageCodegen that it is, or is part of
    is_codegen: bool = False  # it only groups other operators, and has no edges


class Plan(Struct):
    operators: list[Operator] = []  # by id, so consumers come first
    edges: list[tuple[int, int]] = []  # from child to parent

    def below(self, operator: Operator) -> list[Operator]:
        return [self.operators[child] for child in operator.child_ids]

    def above(self, operator: Operator) -> Iterator[Operator]:
        while operator.parent_id is not None:
            operator = self.operators[operator.parent_id]
            yield operator


class Query(Struct):
    id: int
    description: str
    submitted: float
    details: str = ""  # the stack of the call
    root_id: int | None = None
    uuid: str | None = None
    settings: dict[str, str] = {}  # those that its session had changed
    completed: float | None = None
    error: str | None = None  # empty for a success, and None where the log does not say
    job_ids: list[int] = []
    replans: int = 0  # by adaptive execution
    values: dict[int, MetricValues] = {}  # by accumulator id
    packed_text: bytes = b""
    packed_plan: bytes = b""

    @property
    def plan(self) -> Plan:
        return _unpack(self.packed_plan)

    @property
    def plan_text(self) -> str:
        return redact_urls(zlib.decompress(self.packed_text).decode()) if self.packed_text else ""

    def set_plan(self, text: str, plan_json: bytes) -> None:
        self.packed_text, self.packed_plan = zlib.compress(text.encode(), 1), zlib.compress(plan_json, 1)

    def total(self, operator: Operator, *names: str) -> int | None:
        """The sum of the first of these metrics that the operator reported."""
        ids = {metric.name: metric.accumulator_id for metric in operator.metrics}
        return next((self.values[ids[name]].total for name in names if ids.get(name) in self.values), None)

    def rows(self, operator: Operator) -> int | None:
        return self.total(operator, "number of output rows", "output rows", "rows output", "shuffle records written")


@lru_cache(maxsize=32)
def _unpack(packed: bytes) -> Plan:
    """A plan that cannot be decoded has no operators. Its text may still be shown."""
    try:
        root = _PLAN_DECODER.decode(zlib.decompress(packed))
    except (zlib.error, msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        return Plan()
    plan, shared = Plan(), dict[bytes, Operator]()
    ahead: list[tuple[PlanInfo, Operator | None, int | None]] = [(root, None, None)]
    while ahead:
        info, parent, codegen_id = ahead.pop()
        name = info.node_name
        if _WRAPPER.fullmatch(name) and info.children:
            ahead.append((info.children[0], parent, None))
        elif codegen := _CODEGEN.fullmatch(name):
            group = _add(plan, info)
            group.is_codegen, group.codegen_id = True, int(codegen[1]) if codegen[1] else None
            ahead += [(child, parent, group.codegen_id) for child in info.children[:1]]
        else:
            identity = _identity(info) if "Exchange" in name or name == "Subquery" else b""
            operator = shared.get(identity)
            if operator is None:
                operator = _add(plan, info)
                operator.parent_id = parent.id if parent else None
                operator.codegen_id = None if name == "Subquery" else codegen_id
                ahead += [(child, operator, operator.codegen_id) for child in reversed(info.children)]
                if identity:
                    shared[identity] = operator
            if parent:
                parent.child_ids.append(operator.id)
                plan.edges.append((operator.id, parent.id))
    return plan


def _identity(info: PlanInfo) -> bytes:
    """Two mentions of one exchange share their accumulators."""
    return msgspec.json.encode((info.simple_string, info.metrics or info.children))


def _add(plan: Plan, info: PlanInfo) -> Operator:
    metadata = redact_settings({key: str(value) for key, value in (info.metadata or {}).items()}, "(?i)password")
    operator = Operator(len(plan.operators), info.node_name, redact_urls(info.simple_string), info.metrics, metadata)
    plan.operators.append(operator)
    return operator
