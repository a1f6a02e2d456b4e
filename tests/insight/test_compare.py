import json

from emberline.cli import compare as command
from emberline.insight import load
from emberline.insight.compare import compare
from tests.doctor.logs import on_cluster, run
from tests.ui.scripts import Script


def test_a_changed_setting_and_the_stage_that_it_changed_come_first():
    result = json.loads(run(command, on_cluster("partitions-2"), on_cluster("partitions-16"), "--json").stdout)
    assert result["settings"] == [{"key": "spark.sql.shuffle.partitions", "before": "2", "after": "16"}]
    stage, query = result["stages"][0], result["queries"][0]
    assert (stage["before"]["tasks"], stage["after"]["tasks"]) == (2, 16)
    assert stage["change_s"] < -20
    assert query["change_s"] < -20


def test_the_text_gives_settings_sizes_and_plans():
    text = " ".join(run(command, on_cluster("repeated-scan"), on_cluster("cached-scan"), "--top", "6").stdout.split())
    assert [
        part for part in ("The settings are the same.", "now has InMemoryTableScan", "input 50.") if part not in text
    ] == []


def test_a_run_does_not_differ_from_itself():
    app = load(on_cluster("repeated-scan"))
    result = compare(app, app)
    assert {(each.before_id == each.after_id, each.change_s) for each in result.queries + result.stages} == {(True, 0)}


def test_stages_are_matched_by_their_lines_and_not_by_their_ids():
    before = Script().job(0, file="/v1/load.py").job(1, file="/v1/report.py")
    after = Script().job(0, file="/v2/check.py").job(1, file="/v2/load.py").job(2, tasks=30, file="/v2/report.py")
    pairs = [(each.before_id, each.after_id) for each in compare(before.app(), after.app()).stages]
    assert pairs == [(1, 2), (None, 0), (0, 1)]


def test_a_missing_log_is_refused_in_a_line(tmp_path):
    result = run(command, on_cluster("healthy"), tmp_path / "none")
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)
