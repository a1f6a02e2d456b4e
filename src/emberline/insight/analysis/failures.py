"""Gets the gist out of a task's failure, however many frames it is wrapped in."""

from __future__ import annotations

import re

from emberline.events import values

_PYTHON_FRAME = re.compile(r'File "([^"\n]+)", line (\d+), in (\S+)')
_LIBRARY_FILE = re.compile(
    r"/(?:site|dist)-packages/|pyspark(?:\.zip)?/|/emberline/|/lib/python3|^<(?:frozen|emberline)"
)
_JVM_FRAME = re.compile(
    r"^\tat (?!java\.|jdk\.|sun\.|scala\.|org\.apache\.)(?:\S+\.)?(\S+)\((\w+\.\w+:\d+)\)", re.MULTILINE
)


def failure_summary(reason: values.EndReason) -> str:
    """One line on why a task did not succeed."""
    match reason:
        case values.ExceptionFailure(description=text) if "Traceback (most recent call last)" in text:
            after_frames = text[text.rfind('  File "') :].splitlines()
            return next((line for line in after_frames if line and not line[0].isspace()), reason.class_name)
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
    for text in (failure.description, failure.traceback):
        for file, line, function in reversed(_PYTHON_FRAME.findall(text)):
            if not _LIBRARY_FILE.search(file):
                return f"{function} at {file}:{line}"
    frame = _JVM_FRAME.search(failure.traceback)
    return f"{frame[1]} at {frame[2]}" if frame else None
