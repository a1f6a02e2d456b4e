"""Turns what a task raised into something that the driver can show, and back."""

from __future__ import annotations

import itertools
import pickle
from collections.abc import Callable

from emberline.errors import TaskAbortError
from emberline.events.values import ExceptionFailure

_MAX_MESSAGE_CHARS = 4000
_MAX_FRAMES = 12
_MAX_CHAIN = 5


def describe(error: BaseException, source_text: Callable[[str], str | None]) -> ExceptionFailure:
    from emberline.fusion.tracebacks import user_frames

    error = _unwrapped(error)
    frames = user_frames(error.__traceback__)
    lines = [
        _frame_text(frame.filename, frame.lineno or 0, frame.name, frame.line, source_text)
        for frame in frames[-_MAX_FRAMES:]
    ]
    if len(frames) > _MAX_FRAMES:
        lines.insert(0, f"  ... {len(frames) - _MAX_FRAMES} outer frames\n")
    return ExceptionFailure(
        class_name=type(error).__name__,
        description=_summary(error),
        traceback="".join(lines),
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


def _frame_text(file: str, number: int, name: str, line: str | None, source_text: Callable[[str], str | None]) -> str:
    # A notebook's cell, or a script that only the driver's machine has. Any `exec` may be called "<string>".
    if not line and number and file != "<string>":
        line = "".join((source_text(file) or "").split("\n")[number - 1 : number]).strip()
    return f'  File "{file}", line {number}, in {name}\n' + (f"    {line}\n" if line else "")


def _unwrapped(error: BaseException) -> BaseException:
    """Python wraps a StopIteration that crosses a generator, and the engine's frames are generators."""
    cause = error.__cause__
    wrapped = type(error) is RuntimeError and str(error) == "generator raised StopIteration"
    return cause if wrapped and isinstance(cause, StopIteration) else error


def _summary(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = "<its str() failed>"
    if len(message) > _MAX_MESSAGE_CHARS:
        message = f"{message[:_MAX_MESSAGE_CHARS]}... ({len(message)} characters)"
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
