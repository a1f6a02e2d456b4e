from collections import deque

import pytest

from tests.cluster.harness import context


@pytest.mark.parametrize("kept", [0, 100], ids=["young", "old"])
def test_cycles_that_hold_much_memory_are_collected_after_a_stretch_without_garbage(kept):
    def most_megabytes_alive(_):
        class Document:
            alive = 0

            def __init__(self):
                self.body, self.root = b"x" * 100_000, self
                self.total = sum(self.body[:30_000])  # The timer that watches memory counts no time in page faults.
                Document.alive += 1

            def __del__(self):
                Document.alive -= 1

        table = [[n] for n in range(300_000)]
        recent, most = deque(maxlen=kept), 0
        for _ in range(6000):
            recent.append(Document())
            most = max(most, Document.alive)
        return most / 10, len(table)

    with context("local[1]", {"spark.executor.memory": "256m"}) as sc:
        assert sc.range(1).map(most_megabytes_alive).first()[0] < 250  # of 600
