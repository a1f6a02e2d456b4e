"""The doctor names the line that kept a costly stage from the compiler."""

import pytest

from emberline.insight.doctor import diagnose
from tests.doctor.live import run_logged

SEEN = []


def noted(number):
    SEEN.append(number)
    return number


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """Stage 0 cannot be compiled, and stage 1 can. Each is made to have taken ten seconds."""

    def program(sc):
        for step in (noted, lambda number: number + 1):
            sc.range(100, numSlices=1).map(step).sum()

    app = run_logged(tmp_path_factory.mktemp("logs"), program, "local[1]", {"spark.emberline.compile": "always"})
    for stage, job in zip(app.stages.values(), app.jobs.values(), strict=True):
        [task] = stage.tasks
        job.submitted = stage.submitted = stage.first_launch = task.launched = app.started + 10 * stage.id
        job.completed = stage.completed = task.finished = app.last_time = task.launched + 10
        task.metrics.run_s = stage.totals.run_s = 10
    return app


def found(app, cpu_s):
    for task in app.tasks.values():
        task.metrics.cpu_s = cpu_s
    return [finding for finding in diagnose(app).findings if finding.id == "not-compiled"]


def test_the_line_in_the_way_is_named(app):
    [finding] = found(app, cpu_s=10)
    assert (finding.stage_ids, finding.seconds_lost) == ((0,), pytest.approx(5))
    assert finding.source.endswith(f"test_not_compiled.py:{noted.__code__.co_firstlineno + 1}")


def test_the_task_that_compiles_is_no_straggler(tmp_path):
    settings = {"spark.emberline.compile": "always"}
    app = run_logged(tmp_path, lambda sc: sc.range(100, numSlices=8).map(abs).sum(), "local[1]", settings)
    [stage], [job] = app.stages.values(), app.jobs.values()
    for task in stage.tasks:
        task.launched, task.finished = app.started + 10, app.started + 10.1
        task.metrics.run_s, task.metrics.cpu_s = 0.1, 0.0
    first = stage.tasks[0]
    job.submitted = stage.submitted = stage.first_launch = first.launched = app.started
    job.completed = stage.completed = app.last_time = app.started + 10.1
    first.metrics.run_s = 10
    for compile_s, is_found in [(0.0, True), (9.9, False)]:
        first.metrics.executions[0].compile_s = compile_s
        assert ("straggler" in [finding.id for finding in diagnose(app).findings]) is is_found


def test_a_stage_that_only_waits_has_nothing_to_gain(app):
    assert not found(app, cpu_s=0.1)
