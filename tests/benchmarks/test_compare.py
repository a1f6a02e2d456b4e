import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"
TIMES = "\N{MULTIPLICATION SIGN}"
SUBMIT = [Path(sys.executable).with_name("emberline"), "submit"]


@pytest.fixture(autouse=True)
def tiny_inputs(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("SCALE", "0.005")
    monkeypatch.setenv("REPEAT", "1")
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.getbasetemp()))


def answers(*command):
    return {run["name"]: run["answer"] for run in map(json.loads, subprocess.check_output(command).splitlines())}


def compare(*arguments):
    return subprocess.run([sys.executable, FOLDER / "compare.py", *arguments], capture_output=True, text=True)


def saved_run(path, **workloads):
    engines = {"emberline": "0.1", "pyspark": "4.3", "plain": "3.11"}
    report = {"machine": "A <chip>", "cores": 2, "scale": 1, "copies": 1, "repeat": 1, "workloads": {}}
    for name, runs in workloads.items():
        runs = {e: run | {"version": engines[e], "started": "noon"} for e, run in zip(engines, runs, strict=True)}
        report["workloads"][name] = {"suite": "generated", "runs": runs}
    path.write_text(json.dumps(report))
    return path


def took(*seconds, answer=7):
    return [{"seconds": time, "answer": answer, "peak_mb": 10} for time in seconds]


def cells(table, first):
    [line] = [line for line in table.splitlines() if first in line]
    return [cell.strip() for cell in line.split("|")[2:-1] if cell.strip()]


def test_ratios_means_and_chart(tmp_path):
    results = saved_run(tmp_path / "run.json", pi=took(1, 4, 3), sort=took(1, 16, 1))
    done = compare("--load", results, "--svg", tmp_path / "chart.svg", "--markdown", tmp_path / "table.md")
    assert done.returncode == 0
    table = (tmp_path / "table.md").read_text()
    assert cells(table, "`pi`")[3:5] == [f"4.0{TIMES}", f"1.50{TIMES}"]
    assert cells(table, "Geometric mean") == [f"**8.0{TIMES}**", f"**0.87{TIMES}**"]
    bars = ElementTree.parse(tmp_path / "chart.svg").findall("{*}rect[@height='16']")
    assert float(bars[1].get("width")) == pytest.approx(4 * float(bars[0].get("width")), rel=0.01)


def test_a_wrong_answer_or_a_failure_fails_the_run_and_earns_no_ratio(tmp_path):
    wrong, failed = [*took(1, answer=8), *took(4, 4)], [{"error": "exit status 1"}, *took(4, 4)]
    done = compare("--load", saved_run(tmp_path / "run.json", pi=wrong, sort=failed, join=took(1, 4, 4)))
    assert done.returncode == 1
    assert "pi: the answers differ: emberline 8, pyspark 7" in done.stderr
    assert "sort failed on emberline" in done.stderr
    assert TIMES not in "".join(cells(done.stdout, "`pi`"))
    assert cells(done.stdout, "Geometric mean")[0] == f"**4.0{TIMES}** (1 of 3)"


def test_update_replaces_only_the_marked_tables_that_have_sound_results(tmp_path):
    page = tmp_path / "page.md"
    marked = [f"<!-- benchmark: {name} -->\nold {name}\n<!-- end -->\n" for name in ("summary", "files", "generated")]
    page.write_text(before := "Prose.\n".join(marked))
    wrong = saved_run(tmp_path / "wrong.json", pi=[*took(1, answer=8), *took(4, 4)])
    assert "left as it was" in compare("--load", wrong, "--update", page).stderr
    assert page.read_text() == before
    results = saved_run(tmp_path / "run.json", pi=took(1, 4, 3), sort=took(1, 16, 1))
    assert compare("reference", "--load", results, "--update", page).returncode == 0
    summary, files, generated = page.read_text().split("Prose.\n")
    assert cells(summary, "geometric mean of 2") == [f"**8.0{TIMES}**"]
    assert files == marked[1]
    assert cells(generated, "`sort`")[3] == f"16.0{TIMES}"
    assert "old" not in summary + generated


@pytest.mark.parametrize(("script", "count"), [("file_workloads.py", 10), ("course_workloads.py", 13)])
def test_every_job_on_files_answers_as_with_plain_calls(script, count):
    compiled = answers(*SUBMIT, "--conf", "spark.emberline.compile=always", FOLDER / script, "spark")
    assert len(compiled) == count
    assert all(compiled.values())
    assert compiled == answers(*SUBMIT, "--conf", "spark.emberline.inline=false", FOLDER / script, "spark")


@pytest.mark.slow
def test_the_file_workloads_agree_with_duckdb():
    duckdb = answers(sys.executable, FOLDER / "duckdb_workloads.py")
    assert len(duckdb) == 6
    assert answers(*SUBMIT, FOLDER / "file_workloads.py", "spark", *duckdb) == duckdb


def test_a_setting_reaches_the_engine_and_the_caption(tmp_path):
    setting = "spark.driver.maxResultSize=plenty"
    done = compare("join", "--engines=emberline", "--scale=0.001", "--conf", setting, "--json", tmp_path / "run.json")
    assert "join failed on emberline" in done.stderr
    assert "plenty" in done.stderr
    assert setting in done.stdout


def test_an_unknown_name_lists_the_known_ones():
    done = compare("wordcuont")
    assert done.returncode == 2
    assert "wordcount" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("script", ["workloads.py", "more_workloads.py"])
def test_every_workload_agrees_with_its_plain_twin(script):
    plain = answers(sys.executable, FOLDER / script, "plain")
    emberline = answers(*SUBMIT, FOLDER / script, "spark")
    assert len(plain) >= 7
    assert {name: emberline[name] for name in plain} == plain


@pytest.mark.slow
def test_a_real_run_reports_time_and_memory(tmp_path):
    results = tmp_path / "run.json"
    done = compare("join", "startup", "--engines", "emberline,plain", "--scale", "0.01", "--json", results)
    assert done.returncode == 0, done.stderr
    workloads = json.loads(results.read_text())["workloads"]
    runs = workloads["join"]["runs"]
    assert runs["emberline"]["peak_mb"] > runs["plain"]["peak_mb"] > 0
    assert workloads["startup"]["runs"]["emberline"]["answer"].startswith("[(0, 950), ")
