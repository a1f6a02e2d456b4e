"""The `emberline` command."""

import sys


def main() -> None:
    """`submit` goes straight to its module, so that a job's start does not wait for click to load."""
    if sys.argv[1:2] == ["submit"]:
        from emberline.cli.submit import submit

        sys.exit(submit(sys.argv[2:]))

    from emberline.cli.group import group

    group(prog_name="emberline")
