"""The shape of an answer, and the phrases that answers share."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec import Struct

from emberline.events.values import Execution
from emberline.insight.analysis.cache_reads import CacheRead
from emberline.insight.wording import counted, duration, one_line, size

RECOMPUTED_BECAUSE = {
    "evicted": "it had been evicted",
    "never-fitted": "it had never fitted in memory",
    "lost": "its copy had been lost",
    "missing": "it was not in the cache",
}
_ENGINES = {
    "calls": "in a Python loop that calls each function",
    "inlined": "in a Python loop with its functions inlined",
    "columns": "on whole columns",
    "native": "as native code",
}


class Explanation(Struct):
    title: str
    lines: list[str]

    @classmethod
    def of(cls, title: str, lines: Iterable[str]) -> Explanation:
        return cls(one_line(title), [one_line(line) for line in lines if line])


def describe_execution(who: str, execution: Execution) -> Iterator[str]:
    """`who` is "It" or "3 tasks"."""
    how = _ENGINES.get(execution.engine, f"with the {execution.engine} engine")
    compiling = f" Compiling took {duration(execution.compile_s)}." if execution.compile_s else ""
    done = f" Machine code did {counted(execution.compiled, 'record')}." if execution.compiled else ""
    back = f" It handed {counted(execution.handed_back, 'record')} back to Python." if execution.handed_back else ""
    yield f"{who} ran {execution.ops} {how}, because {execution.reason}.{compiling}{done}{back}"
    if execution.blocker:
        yield f"In the way of a quicker engine: {execution.blocker}"


def describe_read(read: CacheRead, *, measured: bool) -> str:
    """What a task did, to follow "It" or "Task 3"."""
    block = f"{read.block} ({size(read.bytes)})" if read.bytes else read.block
    cost = f"{'' if measured else 'about '}{duration(read.seconds)}"
    match read.outcome:
        case "local":
            return f"read {block} from its own executor"
        case "disk":
            return f"read {block} from disk, which cost {cost}"
        case "remote":
            return f"fetched {block} from executor {read.holder}, which cost {cost}"
        case "first":
            return f"computed {block} for the cache, in {cost}"
    return f"computed {block} again, because {RECOMPUTED_BECAUSE[read.outcome]}, which cost {cost}"
