"""Numbers and names as the doctor, `why` and traces put them in sentences."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable

from emberline.events.values import Locality

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]+")


def duration(seconds: float) -> str:
    if seconds >= 7200:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    if seconds >= 0.9995:
        return f"{seconds:.1f} s"
    return f"{seconds * 1e3:.0f} ms" if seconds >= 0.01 or not seconds else f"{seconds * 1e3:.2g} ms"


def size(count: float) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f} {unit}"
    return f"{count:.0f} B"


def counted(count: int, noun: str) -> str:
    """`1 task`, `2,000 tasks`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def listed(items: Iterable[object], limit: int = 5) -> str:
    """`a, b and c`, or `a, b and 7 more`. Repeats are dropped."""
    names = [str(item) for item in dict.fromkeys(items)]
    if len(names) > limit:
        names[limit - 1 :] = [f"{len(names) - limit + 1:,} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def named(noun: str, items: Iterable[object]) -> str:
    """`stage 3`, `stages 1, 2 and 3`."""
    unique = list(dict.fromkeys(items))
    return f"{noun}{'' if len(unique) == 1 else 's'} {listed(unique)}"


def one_line(text: str, limit: int = 600) -> str:
    """Text from a log, made safe for a terminal: no line break, escape sequence or endless length."""
    line = _CONTROL.sub(" ", text).strip()
    return line if len(line) <= limit else line[: limit - 1] + "…"


def levels(localities: Iterable[Locality]) -> str:
    """`8 PROCESS_LOCAL and 3 ANY`."""
    return listed(f"{count:,} {level.name}" for level, count in sorted(Counter(localities).items()))


def no_such(noun: str, wanted: int, known: Collection[int]) -> LookupError:
    others = f"Its {noun}s are numbered {min(known)} to {max(known)}." if known else f"It has no {noun}s at all."
    return LookupError(f"The log has no {noun} {wanted}. {others}")
