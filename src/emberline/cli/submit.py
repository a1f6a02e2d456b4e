"""`emberline submit`: runs a PySpark program in this process, as `python APP.py` would."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader

from emberline.api.conf import launch_defaults
from emberline.cli.launch import launch, new_main, on_this_machine
from emberline.config.flags import UsageError
from emberline.errors import InputError

_INTERRUPTED_STATUS = 130


def submit(arguments: Sequence[str]) -> int:
    """Run a PySpark program, with spark-submit's flags."""
    return launch("emberline submit [FLAGS] APP.py [ARGS]", arguments, _run)


def _run(words: list[str]) -> int:
    if not words:
        raise UsageError("name the program to run.")
    try:
        path = on_this_machine(words[0])
    except InputError as error:
        raise UsageError(str(error)) from None
    source = _read(path)
    launch_defaults.setdefault("spark.app.name", os.path.basename(path))
    sys.argv = words if os.path.exists(words[0]) else [path, *words[1:]]
    main = new_main(os.path.dirname(os.path.realpath(path)))
    vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        from emberline.cli.tracebacks import without_our_frames

        own_frame = error.__traceback__
        error.__traceback__ = own_frame.tb_next if own_frame else None
        sys.excepthook(type(error), error, without_our_frames(error).__traceback__)
        return _INTERRUPTED_STATUS if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _read(path: str) -> bytes:
    if path.endswith((".jar", ".R")):
        raise UsageError(f"{path} is not a Python program, and Emberline runs no other kind.")
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"cannot read the program {path}: {error.strerror}.") from None
