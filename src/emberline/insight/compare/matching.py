"""Pairs the queries and stages of two runs. Ids are no guide, since one added job shifts all that follow."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from emberline.insight.analysis.operators import is_engine_site, scopes_of
from emberline.insight.queries import Query
from emberline.insight.records import Application, Stage

T = TypeVar("T")
Key = Callable[[Application, T], Hashable | None]

_FOLDERS = re.compile(r"(?<= at ).*[/\\]")
_NUMBERS = re.compile(r"\d+")
_NOT_ASKED_FOR = re.compile(r"Exchange|Sort$|ShuffleRead|Adaptive|Codegen|Columnar|Project|Filter|Subquery")
_STRATEGY = re.compile(r"Gpu|Photon|BroadcastHash|SortMerge|ShuffledHash|BroadcastNestedLoop|ObjectHash|Hash|Sort")


def paired(
    apps: tuple[Application, Application], items: tuple[Sequence[T], Sequence[T]], keys: Sequence[Key[T]]
) -> list[tuple[T | None, T | None]]:
    """Each key pairs up what the stricter ones before it left. Equals are paired in the order in which they ran."""
    (before, after), pairs = (list(items[0]), list(items[1])), list[tuple[T | None, T | None]]()
    for key in keys:
        waiting: dict[Hashable, deque[int]] = defaultdict(deque)
        for index, item in enumerate(after):
            if (value := key(apps[1], item)) is not None:
                waiting[value].append(index)
        unmatched, taken = [], set()
        for item in before:
            if partners := waiting.get(key(apps[0], item)):
                taken.add(index := partners.popleft())
                pairs.append((item, after[index]))
            else:
                unmatched.append(item)
        before, after = unmatched, [item for index, item in enumerate(after) if index not in taken]
    return [*pairs, *((item, None) for item in before), *((None, item) for item in after)]


def _site(call_site: str) -> str:
    """A program is often deployed to a new folder for each run."""
    return _FOLDERS.sub("", call_site)


def _loose(text: str) -> str:
    """Without line numbers, dates or the numbers of operators."""
    return _NUMBERS.sub("", _site(text))


def _shape(query: Query) -> tuple[str, ...]:
    """What the query does, however the planner chose to do it."""
    names = (operator.name.strip() for operator in query.plan.operators)
    return tuple(sorted(_STRATEGY.sub("", name) for name in names if not _NOT_ASKED_FOR.search(name)))


def _outputs(query: Query) -> tuple[str, ...]:
    """The expressions of its aggregates and filters, which tell apart queries of one shape."""
    telling = (each.detail for each in query.plan.operators if re.search("Aggregate|Filter", each.name))
    return tuple(sorted({_NUMBERS.sub("", detail) for detail in telling}))


QUERY_KEYS: list[Key[Query]] = [
    lambda _, query: (_site(query.description), _shape(query), _outputs(query)),
    lambda _, query: None if is_engine_site(query.description) else _site(query.description),
    lambda _, query: (_loose(query.description), _shape(query)),
    lambda _, query: _loose(query.description),
]


def _steps(app: Application, stage: Stage) -> tuple[str, ...]:
    fused = (site.partition(" at ")[0] for rdd_id in stage.rdd_ids for _, site in app.rdds[rdd_id].steps)
    return tuple(sorted({*map(_loose, scopes_of(app, stage)), *fused}))


STAGE_KEYS: list[Key[Stage]] = [
    lambda app, stage: (_site(stage.name), _steps(app, stage)),
    lambda app, stage: (_loose(stage.name), _steps(app, stage)),
    lambda _, stage: (_site(stage.name), bool(stage.parent_ids)),
    lambda _, stage: (_loose(stage.name), bool(stage.parent_ids)),
    lambda _, stage: None if is_engine_site(stage.name) else (stage.name.partition(" at ")[0], bool(stage.parent_ids)),
]
