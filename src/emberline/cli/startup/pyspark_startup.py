"""The `PYTHONSTARTUP` of the IPython or Jupyter that `emberline shell` hands over to. It runs as the user's code."""

import os
import pathlib

from emberline.shell import *  # noqa: F403

if os.path.isfile(_own := os.environ.get("OLD_PYTHONSTARTUP", "")):
    exec(compile(pathlib.Path(_own).read_bytes(), _own, "exec"))
