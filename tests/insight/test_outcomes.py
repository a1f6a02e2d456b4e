import pytest

from emberline.events import types
from emberline.events.values import ExceptionFailure
from emberline.insight.analysis.failures import exception_chain
from emberline.insight.analysis.outcomes import Outcomes, application_outcome, cancellation
from emberline.insight.logs.reader import load, load_outline
from tests.ui.scripts import Script


@pytest.mark.parametrize(
    ("error", "rest"),
    [
        ("[SPARK_JOB_CANCELLED] Job 3 cancelled from the web UI", "from the web UI"),
        ("Stage cancelled because SparkContext was shut down", "because SparkContext was shut down"),
        ("Job 0 cancelled", ""),
        ("Job aborted due to stage failure: ValueError: order 7 cancelled", None),
        (None, None),
    ],
)
def test_a_cancellation_is_told_from_a_failure_that_mentions_one(error, rest):
    assert cancellation(error) == rest


def test_stages_behind_a_reused_shuffle_are_skipped_while_the_job_runs_and_after_it_fails():
    script = Script()
    stages = [
        script.stage(number, 10**number, parents=parents) for number, parents in enumerate([(), (0,), (), (1, 2)])
    ]
    script.add(types.JobStart, 0, tuple(stages), {})
    script.add(types.StageSubmitted, stages[2], {})
    script.finish(script.launch(stages[2], 0))

    def seen():
        outcomes = Outcomes(app := script.app())
        return [outcomes.of_stage(stage) for stage in app.stages.values()], outcomes.progress(app.jobs[0])

    assert seen() == (["SKIPPED", "SKIPPED", "ACTIVE", "PENDING"], (1, 1100))
    script.end(0, stages[2], "It broke.")
    assert seen() == (["SKIPPED", "SKIPPED", "FAILED", "NOT RUN"], (1, 1100))


@pytest.mark.parametrize(
    ("errors", "outcome"),
    [
        ([None], "FINISHED"),
        (["Job 0 cancelled"], "FINISHED"),
        (["OSError: full", None], "JOBS FAILED"),
        ([None, "OSError: full", "Job 2 cancelled because SparkContext was shut down"], "FAILED"),
    ],
)
def test_an_outline_knows_how_its_application_ended(tmp_path, errors, outcome):
    script = Script()
    for job_id, error in enumerate(errors):
        script.fail(job_id, error) if error else script.job(job_id)
    script.add(types.ApplicationEnd)
    (log := tmp_path / "log").write_bytes(script.log())
    assert application_outcome(load_outline(log)) == application_outcome(load(log)) == outcome


def test_pysparks_chained_tracebacks_are_read_from_the_last_exception_back():
    text = """Traceback (most recent call last):
  File "/home/emberline/job.py", line 3, in parse
    return json.loads(row)
           ^^^^^^^^^^^^^^^
  File "/usr/lib/python3.11/json/__init__.py", line 346, in loads
    return _default_decoder.decode(s)
json.decoder.JSONDecodeError: Expecting value

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/opt/spark/python/lib/pyspark.zip/pyspark/worker.py", line 9, in main
  File "/home/emberline/job.py", line 5, in parse
ValueError: bad row
"""
    assert exception_chain(ExceptionFailure("org.apache.spark.api.python.PythonException", text)) == [
        ("", "ValueError: bad row", "parse at /home/emberline/job.py:5", None),
        (
            "Caused by",
            "json.decoder.JSONDecodeError: Expecting value",
            "parse at /home/emberline/job.py:3",
            "return json.loads(row)",
        ),
    ]
