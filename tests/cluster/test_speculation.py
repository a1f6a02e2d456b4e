import time

from emberline.events.types import TaskEnd
from emberline.events.values import Success, TaskKilled
from tests.cluster.harness import context, first_time, recorded
from tests.waiting import wait_until


def test_a_straggler_is_overtaken_and_counted_and_saved_once(tmp_path):
    settings = {"spark.speculation": "true", "spark.speculation.quantile": "0.5"}
    with context("local-cluster[2,1,256]", settings) as sc, recorded(sc) as events:
        seen = sc.accumulator(0)

        def straggle(n):
            seen.add(1)
            if n == 7 and first_time(tmp_path):
                time.sleep(600)
            return n

        sc.range(8, numSlices=4).map(straggle).saveAsTextFile(str(tmp_path / "out"))
        wait_until(lambda: len([end for end in events(TaskEnd) if end.task.partition == 3]) == 2)
    ends = {end.task.speculative: type(end.reason) for end in events(TaskEnd) if end.task.partition == 3}
    assert ends == {True: Success, False: TaskKilled}
    assert seen.value == 8
    assert [int(n) for part in sorted(tmp_path.glob("out/part-*")) for n in part.read_text().split()] == list(range(8))
