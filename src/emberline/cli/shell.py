"""`emberline shell`: a Python prompt with `sc` and `spark` ready."""

from __future__ import annotations

import code
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import TracebackType
from typing import Any

from emberline.api.conf import launch_defaults
from emberline.cli.launch import launch, new_main
from emberline.cli.tracebacks import without_our_frames
from emberline.config.flags import UsageError


def shell(arguments: Sequence[str]) -> int:
    """Open a Python prompt with `sc` and `spark` ready."""
    return launch("emberline shell [FLAGS]", arguments, _run)


def _run(words: list[str]) -> int:
    from emberline.api.sql.session import SparkSession

    if words:
        raise UsageError(f"the shell takes no program. To run {words[0]}, use `emberline submit`.")
    launch_defaults.setdefault("spark.app.name", "PySparkShell")
    names = vars(new_main(""))
    with SparkSession.builder.getOrCreate() as spark:
        sc = spark.sparkContext
        names.update(spark=spark, sc=sc)
        if sys.stdin.isatty():
            _complete_with_tab(names)
        sys.excepthook = _print_error
        banner = f"Emberline on {sc.master}, {sc.defaultParallelism} cores. `sc` and `spark` are ready."
        code.interact(banner + (f"\nWeb UI: {sc.uiWebUrl}" if sc.uiWebUrl else ""), local=names, exitmsg="")
    return 0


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
