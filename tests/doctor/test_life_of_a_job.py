"""Keeps docs/life-of-a-job.md true. `python -m tests.doctor.test_life_of_a_job` puts fresh traces in the page."""

import ast
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import emberline

PAGE = Path(__file__).parents[2] / "docs" / "life-of-a-job.md"
PACKAGE = Path(emberline.__file__).parent
TRACE_BLOCK = re.compile(r"(?<=```text\n)Job \d.*?(?=\n```)", re.DOTALL)
REFERENCES = sorted(set(re.findall(r"`([\w/]+\.py)::([\w.]+)`", PAGE.read_text())))


def fresh_traces(folder):
    (folder / "jobs.py").write_text(re.search(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[1])
    command = [sys.executable, "-m", "emberline", "submit", "--trace", "jobs.py"]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    return re.findall(r"^Job \d.*?(?=\n\n->)", printed.replace(f"{folder.resolve()}/", ""), re.DOTALL | re.MULTILINE)


def steps_and_files(trace):
    return set(re.findall(r"(\S+) +([\w/]+\.py):\d+  ", trace))


@pytest.mark.parametrize(("file", "symbol"), REFERENCES)
def test_each_reference_names_real_code(file, symbol):
    scope = ast.parse((PACKAGE / file).read_text())
    for name in symbol.split("."):
        defined = {node.name: node for node in scope.body if isinstance(node, ast.ClassDef | ast.FunctionDef)}
        assert name in defined
        scope = defined[name]


def test_the_traces_shown_are_those_of_today_and_each_step_is_explained(tmp_path):
    page = PAGE.read_text()
    fresh = [steps_and_files(trace) for trace in fresh_traces(tmp_path)]
    assert [steps_and_files(trace) for trace in TRACE_BLOCK.findall(page)] == fresh
    assert {step for step, _ in fresh[0] | fresh[1] if f"`{step}`" not in page} == set()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        traces = iter(fresh_traces(Path(scratch)))
    PAGE.write_text(TRACE_BLOCK.sub(lambda _: next(traces), PAGE.read_text()))
