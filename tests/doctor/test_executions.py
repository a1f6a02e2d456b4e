"""The log, `why` and the stage's page say how each task ran."""

from emberline import SparkConf, SparkContext
from emberline.events import types
from emberline.events.values import Execution, Success, TaskMetrics
from emberline.insight import load
from emberline.insight.why import explain_stage, explain_task
from tests.ui.scripts import Script
from tests.ui.servers import live


def test_the_log_says_how_each_task_ran(tmp_path):
    conf = SparkConf().set("spark.eventLog.enabled", "true").set("spark.eventLog.dir", str(tmp_path))
    with SparkContext("local[1]", conf=conf) as sc:
        assert sc.range(6, numSlices=2).map(abs).count() == 6
    app = load(next(tmp_path.iterdir()))
    how = "ran Map > Count in a Python loop that calls each function, because the partition is small."
    assert f"It {how}" in explain_task(app, 1).lines
    assert f"2 tasks {how}" in explain_stage(app, 0).lines


def compiled_run():
    script = Script()
    script.begin(0, stage := script.stage(0))
    for index in range(2):
        executions = [
            Execution("native", "Map > Iterate", "the stage is large", 0.25, 600 + index),
            Execution("inlined", "Map > Count", "a step has effects", blocker="job.py:3: <b>get('db://me:hunter2@db')"),
        ]
        script.add(types.TaskEnd, script.launch(stage, index), Success(), TaskMetrics(executions=executions))
    script.end(0, stage)
    return script


def test_compile_time_records_handed_back_and_blockers_are_read_back_and_summed(tmp_path):
    (tmp_path / "log").write_bytes(log := compiled_run().log())
    assert b"hunter2" not in log
    app = load(tmp_path / "log")
    assert app.tasks[1].metrics.executions[0] == Execution("native", "Map > Iterate", "the stage is large", 0.25, 601)
    native, inlined, blocker = explain_stage(app, 0).lines[-3:]
    assert native == (
        "2 tasks ran Map > Iterate as native code, because the stage is large. "
        "Compiling took 500 ms. It handed 1,201 records back to Python."
    )
    assert inlined.endswith("inlined, because a step has effects.")
    assert blocker.startswith("In the way of a quicker engine: job.py:3")


def test_the_stage_page_shows_them_as_text():
    with live(compiled_run()) as client:
        card = client.get("/stages/0").text.partition('id="executions"')[2].partition("</section>")[0]
    wanted = ["Map &gt; Iterate", "native", "the stage is large", "500 ms", "1,201", "job.py:3: &lt;b&gt;get("]
    assert [text for text in wanted if text not in card] == []
