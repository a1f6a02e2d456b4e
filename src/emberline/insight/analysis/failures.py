"""Gets the gist out of a task's failure, however many frames it is wrapped in."""

from __future__ import annotations

import re
from typing import NamedTuple

from emberline.events import values
from emberline.events.frames import FRAME, is_library

_LINK = re.compile(r"^(Caused by|While handling): ", re.MULTILINE)
_PYTHON_LINK = re.compile(r"^(The above exception was the direct cause|During handling of the above) .*", re.MULTILINE)
_PYTHON_START = "Traceback (most recent call last)"
_JVM_FRAME = re.compile(
    r"^\tat (?!java\.|jdk\.|sun\.|scala\.|org\.apache\.)(?:\S+\.)?(\S+)\((\w+\.\w+:\d+)\)", re.MULTILINE
)


class Raised(NamedTuple):
    """One exception of a chain."""

    relation: str  # to the one before: "Caused by" or "While handling"; empty for the first
    summary: str
    site: str | None  # the user's innermost frame
    line: str | None  # and its source


def failure_summary(reason: values.EndReason) -> str:
    """One line on why a task did not succeed."""
    match reason:
        case values.ExceptionFailure(description=text) if _PYTHON_START in text:
            return _after_frames(text) or reason.class_name
        case values.ExceptionFailure(class_name=name, description=text):
            first_line = text.partition("\n")[0]
            return first_line if first_line.startswith(name) else f"{name}: {first_line}"
        case values.FetchFailed():
            return f"Output {reason.map_index} of shuffle {reason.shuffle_id} could not be fetched"
        case values.ExecutorLostFailure():
            return f"Executor {reason.executor_id} was lost: {reason.reason}"
        case values.TaskKilled():
            return f"Killed: {reason.reason}"
        case values.CommitDenied():
            return "Another attempt had the right to commit the output"
        case values.ResultLost():
            return "The result could not be fetched"
    return type(reason).__name__


def user_frame(failure: values.ExceptionFailure) -> str | None:
    """The innermost frame that is not a library's, spelled as a call site: `parse at /app/job.py:7`."""
    return next((raised.site for raised in exception_chain(failure) if raised.site), None)


def exception_chain(failure: values.ExceptionFailure) -> list[Raised]:
    """What the task raised, then what led to that."""
    if _PYTHON_START in failure.description:  # as PySpark logs it: Python's own text, with the first cause first
        parts = _PYTHON_LINK.split(failure.description)[::-1]
        relations = ["Caused by" if words.startswith("The") else "While handling" for words in parts[1::2]]
        summaries = [_after_frames(text) for text in parts[2::2]]
    else:
        parts = _LINK.split(failure.traceback)
        relations, summaries = parts[1::2], [text.partition("\n")[0] for text in parts[2::2]]
    links = zip(["", *relations], [failure_summary(failure), *summaries], parts[::2], strict=True)
    return [Raised(relation, summary, *_users_innermost(text)) for relation, summary, text in links]


def _after_frames(text: str) -> str:
    lines = text[max(0, text.rfind('  File "')) :].splitlines()
    return next((line for line in lines if line and not line[0].isspace()), "")


def _users_innermost(text: str) -> tuple[str | None, str | None]:
    for file, number, function, line in reversed(FRAME.findall(text)):
        if not is_library(file):
            return f"{function} at {file}:{number}", line or None
    frame = _JVM_FRAME.search(text)
    return frame and f"{frame[1]} at {frame[2]}", None
