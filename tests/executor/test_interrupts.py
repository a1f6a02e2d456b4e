import sys

import pytest

from emberline.executor.interrupts import is_safe


def frame_under(*modules):
    """A frame at the end of a chain of calls through these modules, outermost first."""
    call = sys._getframe
    for module in reversed(modules):
        call = eval("lambda: inner()", {"__name__": module, "inner": call})
    return call()


@pytest.mark.parametrize(
    ("modules", "safe"),
    [
        (["emberline.executor.task", "emberline.fusion.run", "__main__", "socket"], True),
        (["emberline.storage.manager", "emberline.lineage.flow", "user"], True),
        (["emberline.lineage.stage", "emberline.storage.local", "emberline.records.codec"], False),
        (["emberline.fusion.run", "__main__", "emberline.executor.link", "emberline.rpc.frames"], False),
        (["emberline.fusion.run", "__main__", "importlib._bootstrap", "numpy"], False),
        (["emberline.executor.main"], False),
    ],
)
def test_a_kill_lands_only_in_code_that_can_bear_it(modules, safe):
    assert is_safe(frame_under(*modules)) is safe
