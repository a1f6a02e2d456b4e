"""How many threads BLAS and OpenMP may use in an executor: as many as its task has CPUs, unless the user has said."""

from __future__ import annotations

import os
from collections.abc import Mapping

_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_FOLLOW = "EMBERLINE_THREADS_FOLLOW_CPUS"


def thread_limits(environment: Mapping[str, str], cpus: int) -> dict[str, str]:
    """What to lay under an executor's environment."""
    follow = not any(name in environment for name in _LIMITS)
    return dict.fromkeys(_LIMITS, environment.get(_LIMITS[0], str(cpus))) | ({_FOLLOW: "1"} if follow else {})


def use_threads(count: int) -> None:
    """A library reads the variables as it is loaded, and after that has to be told."""
    if _FOLLOW in os.environ:
        from threadpoolctl import threadpool_limits

        os.environ.update(dict.fromkeys(_LIMITS, str(count)))
        threadpool_limits(count)
