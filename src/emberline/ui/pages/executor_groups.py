"""Charts have a row for each executor. In a large cluster, neighbours share one."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from emberline.insight.analysis.summaries import executor_order
from emberline.insight.records import Application
from emberline.insight.wording import counted

_MOST_ROWS = 32


class Group(NamedTuple):
    ids: list[str]
    hosts: str

    @property
    def label(self) -> str:
        first, last = self.ids[0], self.ids[-1]
        return f"Executors {first}–{last}" if first != last else "Driver" if first == "driver" else f"Executor {first}"  # noqa: RUF001


def grouped(app: Application, executor_ids: Iterable[str]) -> list[Group]:
    ids = sorted(executor_ids, key=executor_order)
    size = max(1, -(-len(ids) // _MOST_ROWS))
    return [_group(app, ids[start : start + size]) for start in range(0, len(ids), size)]


def _group(app: Application, ids: list[str]) -> Group:
    hosts = {app.executors[one].host for one in ids if one in app.executors}
    return Group(ids, "".join(hosts) if len(hosts) < 2 else counted(len(hosts), "host"))
