"""Runs the `emberline` command as a user would."""

import subprocess
import sys
import textwrap


def emberline(*arguments, **options):
    command = [sys.executable, "-m", "emberline", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def write(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def python(source):
    """What a fresh interpreter prints for `source`, which must succeed."""
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(source)], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout
