"""Turns what a task raised into something that the driver can show, and back."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from emberline.errors import TaskAbortError
from emberline.events.frames import frame_text, is_library
from emberline.events.values import ExceptionFailure

if TYPE_CHECKING:
    from traceback import FrameSummary

SourceText = Callable[[str], str | None]

_MAX_MESSAGE_CHARS = 4000
_MAX_CAUSE_CHARS = 500
_OUTER_FRAMES, _USER_FRAMES, _INNER_FRAMES = 2, 4, 6
_MAX_CHAIN = 5


def describe(error: BaseException, source_text: SourceText) -> ExceptionFailure:
    error = _unwrapped(error)
    return ExceptionFailure(
        class_name=type(error).__name__,
        description=_summary(error),
        traceback="".join(_traceback(error, source_text)),
        pickled=pickle.dumps([_pickled(link) for link in _chain(error)]),
        retryable=not isinstance(error, TaskAbortError | pickle.PicklingError),
    )


def rebuild(failure: ExceptionFailure) -> BaseException:
    """The task's exception with its causes. One that cannot be rebuilt here becomes a RuntimeError with its text."""
    links = pickle.loads(failure.pickled) if failure.pickled else [(failure.description, b"")]
    chain = [RuntimeError(summary) if (error := _load(data)) is None else error for summary, data in links]
    for error, cause in itertools.pairwise(chain):
        BaseException.__setattr__(error, "__cause__", cause)  # the class may be a frozen dataclass
    return chain[0]


def _traceback(error: BaseException, source_text: SourceText) -> Iterator[str]:
    """Its frames, then each exception that led to it, with those of its own."""
    from emberline.fusion.tracebacks import user_frames

    frames = user_frames(error.__traceback__)
    yield from _frames_text(frames, source_text)
    for _ in range(_MAX_CHAIN - 1):
        is_cause = error.__cause__ is not None
        earlier = error.__cause__ if is_cause or error.__suppress_context__ else error.__context__
        if earlier is None:
            return
        error, later_frames, frames = earlier, frames, user_frames(earlier.__traceback__)
        if is_cause or frames:  # an exception that only the engine met is no part of the user's story
            yield f"{'Caused by' if is_cause else 'While handling'}: {_summary(error, _MAX_CAUSE_CHARS)}\n"
            yield from _frames_text([] if frames == later_frames else frames, source_text)


def _frames_text(frames: list[FrameSummary], source_text: SourceText) -> Iterator[str]:
    """Of a deep stack: both ends, and the innermost of the user's own frames, however far from them."""
    numbers = range(len(frames))
    users = [number for number in numbers if not is_library(frames[number].filename)]
    kept = {*numbers[:_OUTER_FRAMES], *users[-_USER_FRAMES:], *numbers[-_INNER_FRAMES:]}
    for is_kept, run in itertools.groupby(numbers, kept.__contains__):
        group = [frames[number] for number in run]
        if is_kept or len(group) <= 2:
            yield from (_frame_text(frame, source_text) for frame in group)
        else:
            yield f"  ... {len(group)} outer frames left out\n"


def _frame_text(frame: FrameSummary, source_text: SourceText) -> str:
    file, number, line = frame.filename, frame.lineno or 0, frame.line
    # A notebook's cell, or a script that only the driver's machine has. Any `exec` may be called "<string>".
    if not line and number and file != "<string>":
        line = "".join((source_text(file) or "").split("\n")[number - 1 : number]).strip()
    return frame_text(file, number, frame.name, line)


def _unwrapped(error: BaseException) -> BaseException:
    """Python wraps a StopIteration that crosses a generator, and the engine's frames are generators."""
    cause = error.__cause__
    wrapped = type(error) is RuntimeError and str(error) == "generator raised StopIteration"
    return cause if wrapped and isinstance(cause, StopIteration) else error


def _summary(error: BaseException, most_chars: int = _MAX_MESSAGE_CHARS) -> str:
    try:
        message = str(error)
    except Exception:
        message = "<its str() failed>"
    if len(message) > most_chars:
        message = f"{message[:most_chars]}... ({len(message)} characters)"
    message = message.encode(errors="backslashreplace").decode()
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while len(chain) < _MAX_CHAIN and (cause := chain[-1].__cause__) is not None:
        chain.append(cause)
    return chain


def _pickled(error: BaseException) -> tuple[str, bytes]:
    """The most faithful form that loads again. Pickle calls `__init__` with `args`, which many classes refuse."""
    import cloudpickle

    summary = _summary(error)
    kind = type(error)
    for form in (error, _Bare(kind, error.args, vars(error)), _Bare(kind, (summary.partition(": ")[2],), {})):
        try:
            data = cloudpickle.dumps(form)
        except Exception:
            continue
        loaded = _load(data)
        if loaded is not None and (form is not error or _summary(loaded) == summary):
            return summary, data
    return summary, b""


class _Bare:
    """Unpickles as an exception whose `__init__` has not run."""

    def __init__(self, kind: type[BaseException], args: tuple[object, ...], state: dict[str, object]) -> None:
        self._parts = kind, args, state

    def __reduce__(self) -> tuple[object, ...]:
        return _without_init, self._parts


def _without_init(kind: type[BaseException], args: tuple[object, ...], state: dict[str, object]) -> BaseException:
    error = kind.__new__(kind, *args)
    vars(error).update(state)
    return error


def _load(data: bytes) -> BaseException | None:
    try:
        loaded = pickle.loads(data)
    except Exception:
        return None
    return loaded if isinstance(loaded, BaseException) else None
