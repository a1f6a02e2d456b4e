"""A kill can raise in the task thread anywhere. Here it does, at each line of storage code in turn."""

import itertools
import linecache
import os
import sys

import pytest

from emberline import storage
from tests.storage.nodes import BOTH, DISK, cluster_fixture, records

cluster = pytest.fixture(cluster_fixture)

DATA = [[os.urandom(1000)] for _ in range(2)]


class Killed(BaseException):
    pass


def run_until_line(work, count):
    """Whether `work` was killed, which it is on reaching its `count`th line of storage code."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(storage.__path__[0]):
            return None
        # Unlike a tracer, a signal handler cannot run between the end of a `with` body and the release of a lock.
        opens_with = linecache.getline(frame.f_code.co_filename, frame.f_lineno).lstrip().startswith("with ")
        if event == "line" and not opens_with and next(lines) == count:
            raise Killed
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    except Killed:
        return True
    finally:
        sys.settrace(previous)
    return False


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("level", [BOTH, DISK])
def test_wherever_a_kill_lands_the_store_and_the_driver_agree_afterwards(cluster, level):
    executor = cluster.add("1", pool=3000)
    local = executor.blocks.local
    for line in itertools.count():
        executor.blocks.remove_owner("rdd_1")
        executor.blocks.remove_owner("rdd_2")
        executor.run("rdd_1_0", BOTH, DATA)
        killed = run_until_line(lambda: records(executor.open("rdd_2_0", level, lambda: DATA)), line)
        executor.blocks.end_task(interrupted=True)
        assert executor.pool.storage_bytes == sum(block.size for block in local.memory.blocks.values()), line
        assert sorted(local.names()) == sorted(block for block, holders in cluster.held.items() if holders), line
        assert executor.run("rdd_1_0", BOTH) == executor.run("rdd_2_0", level, DATA) == records(DATA), line
        if not killed:
            break
    assert line > 100
