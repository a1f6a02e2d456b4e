"""Runs PySpark's example programs one after another in one process, so that real Spark starts one JVM for them all.

    python run_examples.py '[["pi.py", "2"], ...]'

Prints a JSON list of what each program printed.
"""

import contextlib
import io
import json
import runpy
import sys


def printed_by(command):
    sys.argv = command
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        runpy.run_path(command[0], run_name="__main__")
    return printed.getvalue()


if __name__ == "__main__":
    print(json.dumps([printed_by(command) for command in json.loads(sys.argv[1])]))
