import os
import signal

import pytest

from emberline import SparkContext, TaskContext


@pytest.mark.parametrize("how", ["raise", "die"])
def test_a_task_that_fails_halfway_through_its_file_is_saved_once(tmp_path, how):
    def flaky(numbers):
        for count, number in enumerate(numbers):
            if count == 40_000 and TaskContext.get().attemptNumber() == 0:
                if how == "die":
                    os.kill(os.getpid(), signal.SIGKILL)
                raise ValueError("first attempt")
            yield number

    with SparkContext("local[2,3]", "retries") as sc:
        sc.range(100_000, numSlices=2).mapPartitions(flaky).saveAsTextFile(tmp_path / "out")
        assert sc.textFile(tmp_path / "out").map(int).collect() == list(range(100_000))
    assert os.listdir(tmp_path) == ["out"]
    assert sorted(os.listdir(tmp_path / "out")) == ["_SUCCESS", "part-00000", "part-00001"]
