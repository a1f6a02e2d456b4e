"""Run each case in a folder and compare what it prints with its .expected file.

    emberline submit run_cases.py [FOLDER]

In an .expected file "..." matches anything. The files hold the right answers, which in several
cases are not PySpark's (docs/compatibility.md lists those).
"""

import contextlib
import doctest
import io
import runpy
import sys
from pathlib import Path

from pyspark import SparkContext

CASES = Path(__file__).with_name("cases")


def output_of(case):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed):
        try:
            runpy.run_path(str(case), run_name="__main__")
        except Exception as error:
            print("crashed:", repr(error)[:300])
            SparkContext.getOrCreate().stop()
    return printed.getvalue()


def passes(case):
    wanted, got = case.with_suffix(".expected").read_text().splitlines(), output_of(case).splitlines()
    matches = doctest.OutputChecker().check_output
    wrong = [
        (w, g) for w, g in zip(wanted, got + [""] * len(wanted), strict=False) if not matches(w, g, doctest.ELLIPSIS)
    ]
    for want, have in wrong:
        print(f"{case.stem}:\n  want {want}\n  got  {have}")
    return not wrong


def main(folder=CASES):
    cases = sorted(Path(folder).glob("*.py"))
    failures = [case.stem for case in cases if not passes(case)]
    print(f"{len(cases) - len(failures)} of {len(cases)} cases pass; failing: {' '.join(failures) or 'none'}")
    sys.exit(bool(failures) or not cases)


if __name__ == "__main__":
    main(*sys.argv[1:])
