import itertools
import json
import os
import re
from operator import add
from pathlib import Path

import pytest

import emberline
from emberline.cli import trace as command
from emberline.insight import load
from emberline.insight.trace import to_chrome, to_mermaid, to_text, trace_job
from tests.browser import chromium
from tests.doctor.live import run_logged
from tests.doctor.logs import EVERY_LOG, recorded, run, sample

AWKWARD = 'a;b #c <img src=x> %%{init}%% "q" $$x$$ end\nNote over L0: z \x1b[2J'


def program(sc):
    sc.parallelize(range(8), 2).map(lambda n: (n % 2, n)).cache().reduceByKey(add).collect()
    sc.parallelize([0], 1).map(lambda _: os.urandom(2_000_000)).collect()
    sc.parallelize(range(100), 100).collect()


@pytest.fixture(scope="module")
def log_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("traced")


@pytest.fixture(scope="module")
def app(log_dir):
    return run_logged(log_dir, program, settings={"spark.emberline.trace": "true"})


def test_a_coarse_trace_submits_a_stage_before_it_launches_a_task(tmp_path):
    coarse = run_logged(tmp_path, lambda sc: [sc.range(1, numSlices=1).count() for _ in range(12)])
    for job_id in range(12):
        assert [step.name for step in trace_job(coarse, job_id).steps][:3] == ["submit-job", "submit-stage", "launch"]


def hand_offs(trace):
    lanes = trace.lanes
    return [(lanes[s.from_lane], lanes[s.lane], s.name) for s in trace.steps if s.from_lane is not None]


def test_the_whole_path_is_there_in_order(app):
    names = iter(step.name for step in trace_job(app, 0).steps)
    path = "action submit event-loop create-stage locate offer launch receive-task cache-check map-status completion"
    assert [name for name in f"{path} direct-result finish-job wake".split() if name not in names] == []


def test_each_step_points_at_a_line_of_emberline(app):
    for step in trace_job(app, 0).steps:
        file, line = step.where.split(":")
        assert (Path(emberline.__file__).parent / file).read_text().splitlines()[int(line) - 1].strip()


def test_hand_offs_follow_a_large_result_there_and_back(app):
    trace = trace_job(app, 1)
    moves = hand_offs(trace)
    assert [name for _, _, name in moves][:2] == ["event-loop", "receive-task"]
    assert moves[0][0] == moves[-1][1] == trace.lanes[0]
    fetcher = next(trace.lanes[step.lane] for step in trace.steps if step.name == "fetch-result")
    assert (fetcher, moves[0][1], "completion") in moves


def test_a_large_job_is_summarised(app):
    summary, whole = trace_job(app, 2), trace_job(app, 2, summarise=False)
    assert len({step.task_id for step in whole.steps} - {None}) == 100
    assert len(summary.steps) < 60
    assert "of 100 tasks are shown" in to_text(summary)


def test_traces_after_submit(app, log_dir, capsys):
    command.print_traces(str(log_dir))
    assert re.findall(r"^Job (\d)", capsys.readouterr().err, re.MULTILINE) == ["0", "1", "2"]


def test_without_tracing_the_coarse_trace_says_how_to_get_more(tmp_path):
    app = run_logged(tmp_path, program)
    text = to_text(trace_job(app, 0))
    assert not app.trace
    assert all(fact in text for fact in ("no-preference", "computed rdd_", "spark.emberline.trace=true"))


def test_spark_recovering_from_a_lost_executor():
    text = run(command, sample("executor-lost"), "--job", 1).stdout
    assert all(fact in text for fact in ("lose-executor", "stage 2: failed", "attempt 1", "=> executor 2"))


@pytest.mark.parametrize("log", EVERY_LOG, ids=lambda log: log.name)
def test_chrome_traces_are_well_formed(log):
    app = load(log)
    for job_id in app.jobs:
        check_chrome(to_chrome(trace_job(app, job_id, summarise=False)))


def test_chrome_trace_of_fine_steps(app, log_dir):
    check_chrome(json.loads(run(command, next(log_dir.iterdir()), "--format", "chrome").stdout))


def check_chrome(document):
    events = document["traceEvents"]
    slices = {(event["pid"], event["tid"], event["ts"]) for event in events if event["ph"] == "X"}
    starts, ends = ({event["id"]: event for event in events if event["ph"] == phase} for phase in "sf")
    assert starts
    assert starts.keys() == ends.keys()
    assert all((end["pid"], end["tid"], end["ts"]) in slices for end in (*starts.values(), *ends.values()))
    tasks = sorted((e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X" and e["name"].startswith("task "))
    assert all(a[0] != b[0] or a[1] + a[2] <= b[1] + 1 for a, b in itertools.pairwise(tasks))


def test_sparks_local_mode_has_one_process():
    text = to_text(trace_job(load(recorded("spill")), 0))
    assert "-> driver / executor" in text
    assert "=>" not in text


def test_an_unknown_job():
    result = run(command, sample("skew"), "--job", 7)
    assert (result.exit_code, "no job 7" in result.stderr) == (2, True)


def awkward_trace():
    app = load(sample("skew"))
    app.jobs[0].name = app.stages[0, 0].name = app.tasks[0].executor_id = AWKWARD
    return trace_job(app, 0)


def test_users_text_cannot_add_statements_or_escapes():
    trace = awkward_trace()
    assert len(to_mermaid(trace).splitlines()) == 2 + len(trace.lanes) + len(trace.steps) + len(trace.notes)
    assert "\x1b" not in to_text(trace)


@pytest.fixture
def page():
    with chromium() as browser:
        yield browser.new_page()


@pytest.mark.browser
def test_diagrams_render_in_mermaid(app, page):
    script = os.environ.get("EMBERLINE_TEST_MERMAID")
    if not script:
        pytest.fail("Set EMBERLINE_TEST_MERMAID to dist/mermaid.min.js of the npm package `mermaid`.")
    page.add_script_tag(path=script)
    draw = "async text => { document.body.innerHTML = (await mermaid.render('diagram', text)).svg }"
    spark = trace_job(load(sample("executor-lost")), 1)
    for trace in (*(trace_job(app, job_id) for job_id in app.jobs), spark, awkward_trace()):
        page.evaluate(draw, to_mermaid(trace))
        assert page.locator(".messageLine0").count() == len(hand_offs(trace))
    assert page.locator("img").count() == 0
    assert 'a;b #c <img src=x> %%{init}%% "q" $$x$$' in page.text_content("svg")
