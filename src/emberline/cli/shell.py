"""`emberline shell`: a Python prompt with `sc` and `spark` ready."""

from __future__ import annotations

import code
import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from types import TracebackType
from typing import Any

from emberline.cli.launch import launch, new_main
from emberline.cli.tracebacks import without_our_frames
from emberline.config.flags import UsageError


def shell(arguments: Sequence[str]) -> int:
    """Open a Python prompt with `sc` and `spark` ready."""
    return launch("emberline shell [FLAGS]", arguments, lambda words: _run(words, arguments))


def _run(words: list[str], arguments: Sequence[str]) -> int:
    if words:
        raise UsageError(f"the shell takes no program. To run {words[0]}, use `emberline submit`.")
    _hand_over(arguments)
    names = vars(new_main(""))
    ready = import_module("emberline.shell")
    names.update({name: getattr(ready, name) for name in ready.__all__})
    with ready.spark:
        sc = ready.sc
        if sys.stdin.isatty():
            _complete_with_tab(names)
        sys.excepthook = _print_error
        banner = f"Emberline on {sc.master}, {sc.defaultParallelism} cores. `sc` and `spark` are ready."
        code.interact(banner + (f"\nWeb UI: {sc.uiWebUrl}" if sc.uiWebUrl else ""), local=names, exitmsg="")
    return 0


def _hand_over(arguments: Sequence[str]) -> None:
    """Becomes the IPython or Jupyter that PYSPARK_DRIVER_PYTHON names, if it names one."""
    wanted = os.environ.get("PYSPARK_DRIVER_PYTHON")
    if not wanted or os.path.basename(wanted).startswith("python"):
        return
    if (program := shutil.which(wanted)) is None:
        print(f"emberline: ignoring PYSPARK_DRIVER_PYTHON, as {wanted!r} names no program.", file=sys.stderr)
        return
    try:
        options = shlex.split(os.environ.get("PYSPARK_DRIVER_PYTHON_OPTS", ""))
    except ValueError as error:
        raise UsageError(f"PYSPARK_DRIVER_PYTHON_OPTS cannot be split into words: {error}.") from None
    startup = os.path.join(os.path.dirname(__file__), "startup", "pyspark_startup.py")
    variables = {"PYSPARK_SUBMIT_ARGS": shlex.join([*arguments, "pyspark-shell"]), "PYTHONSTARTUP": startup}
    if (own := os.environ.get("PYTHONSTARTUP", "")) != startup:
        variables["OLD_PYTHONSTARTUP"] = own
    os.execve(program, [program, *options], os.environ | variables)


def _print_error(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if trace is not None and trace.tb_frame.f_globals is vars(code):  # some Pythons leave in the prompt's own frame
        trace = trace.tb_next
    sys.__excepthook__(kind, error, without_our_frames(error.with_traceback(trace)).__traceback__)


def _complete_with_tab(names: dict[str, Any]) -> None:
    with suppress(ImportError):  # some builds of Python have no readline
        import readline
        import rlcompleter

        readline.set_completer(rlcompleter.Completer(names).complete)
        readline.parse_and_bind("bind ^I rl_complete" if "libedit" in (readline.__doc__ or "") else "tab: complete")
