"""The primitives and the runtime under them, a module for each kind of value. Importing one enters it in the table.

Most of this is never run by Python. It is read, by the same translator that reads users' functions.
"""

from functools import cache
from importlib import import_module

# The order is that in which overloads are tried.
_BUILTIN = "numbers syntax structs lists iteration tables sorting strings splitting letters parsing"


@cache
def load() -> None:
    for name in _BUILTIN.split():
        import_module(f"{__name__}.{name}")
