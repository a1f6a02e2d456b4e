"""`emberline link` and `unlink`. `test_link_installed` has the ways in that need other packages."""

import pytest

from emberline.compat.link import files, journal
from tests.cli.running import write
from tests.compat.environments import Environment

JOB = """
    import importlib.metadata, multiprocessing, subprocess, sys
    from py4j.protocol import Py4JJavaError
    import pyspark
    from pyspark.find_spark_home import _find_spark_home

    def name():
        return pyspark.__name__

    if __name__ == "__main__":
        sc = pyspark.SparkContext("local")
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(sc.range(1).map(lambda _: name()).first(), pool.apply(name), importlib.metadata.version("pyspark"))
        sys.stdout.flush()
        for program in ("spark-submit", _find_spark_home() + "/bin/spark-submit"):
            subprocess.run([program, "--name", "a b", "child.py", "c d"], check=True)
"""


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("link") / "it's an env").borrow()
    environment.emberline("link")
    return environment


@pytest.fixture
def place(tmp_path):
    (tmp_path / "packages").mkdir()
    (tmp_path / "bin").mkdir()
    return files.Environment(tmp_path / "packages", tmp_path / "bin", tmp_path)


def left(steps):
    return [path.name for outcome, path in steps if outcome == "left"]


def test_plain_python_its_children_and_spark_submit_all_get_emberline(linked):
    write(linked.work / "child.py", "import pyspark, sys; print(pyspark.SparkConf().get('spark.app.name'), sys.argv)")
    printed = linked.run("python", write(linked.work / "job.py", JOB))
    assert printed.splitlines() == ["emberline emberline 4.3.0", *["a b ['child.py', 'c d']"] * 2]


def test_the_pyspark_program_opens_a_prompt(linked):
    assert "PySparkShell 6" in linked.run("pyspark", "--master", "local", input="print(sc.appName, sc.range(4).sum())")


def test_other_programs_load_only_the_hook(linked):
    modules = ("-c", "import sys; print(*sys.modules)")
    before = Environment(linked.root.with_name("plain")).borrow().run("python", *modules)
    assert set(linked.run("python", *modules).split()) - set(before.split()) == {"_emberline_link"}


def test_a_variable_turns_the_link_off_for_one_process(linked):
    ask = "import importlib.util as u; print('_emberline_link' in str(u.find_spec('pyspark')))"
    assert [linked.run("python", "-c", ask, EMBERLINE_LINK=value) for value in ("1", "0")] == ["True\n", "False\n"]


def test_unlink_undoes_exactly_what_link_printed_and_both_can_be_repeated(tmp_path):
    environment = Environment(tmp_path / "env").borrow()
    before = environment.snapshot()
    wrote = [line.split(None, 1)[1] for line in environment.emberline("link").splitlines() if line.startswith("wrote")]
    after = environment.snapshot()
    made = {path for path in after.keys() - before.keys() if after[path] and path.suffix != ".pyc"}
    assert {str(path) for path in made if path.name != "journal.json"} == set(wrote)
    assert "wrote" not in environment.emberline("link")
    assert environment.snapshot() == after
    assert environment.emberline("unlink").count("removed") == len(wrote)
    assert "is not linked" in environment.emberline("unlink")
    assert environment.snapshot() == before


def test_files_of_others_are_left_whether_they_came_before_or_after(place):
    (place.programs / "pyspark").write_text("theirs")
    assert left(journal.link(place)) == ["pyspark"]
    (place.programs / "spark-submit").write_text("installed later")
    write(place.kernel.parent.with_name("other") / "kernel.json", "{}")
    assert left(journal.link(place)) == ["spark-submit", "pyspark"]
    assert left(journal.unlink(place)) == ["spark-submit"]
    assert sorted(path.read_text() for path in place.prefix.rglob("*") if path.is_file()) == [
        "installed later",
        "theirs",
        "{}",
    ]


def test_a_link_that_was_cut_short_or_is_out_of_date_is_mended(place, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("sys.executable", "/moved/python")
        steps = journal.link(place)
        assert [next(steps)[0] for _ in range(3)] == ["wrote"] * 3
    assert left(journal.link(place)) == []
    assert "/moved" not in (place.home / "bin/spark-submit").read_text()
    assert left(journal.unlink(place)) == []
    assert sorted(path.name for path in place.prefix.rglob("*")) == ["bin", "packages"]


def test_a_place_that_cannot_be_written_is_named_and_nothing_is_switched_on(tmp_path):
    environment = Environment(tmp_path / "env").borrow()
    (environment.root / "share").touch()
    done = environment.attempt("python", "-m", "emberline", "link")
    assert (done.returncode, f"Cannot change {environment.root}/share" in done.stderr) == (1, True)
    assert not (environment.packages / "emberline-link.pth").exists()
