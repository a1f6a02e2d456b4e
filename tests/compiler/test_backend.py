import os
import subprocess
import sys
import textwrap

import pytest

from emberline.compiler.backend import cache
from emberline.compiler.kernel import Fixed, Given, Output
from emberline.compiler.kernels import steps
from emberline.compiler.primitives.iteration import Range
from tests.compiler.harness import Program


@pytest.fixture
def kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return cache.folder()


def test_code_is_made_once_and_only_its_owner_can_write_it(kernels):
    assert [cache.cached("key", lambda made=made: made) for made in (b"first", b"second")] == [b"first", b"first"]
    assert [path.stat().st_mode & 0o077 for path in (kernels, *kernels.iterdir())] == [0, 0]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:-1], lambda data: data[:-1] + b"!"])
def test_a_damaged_file_is_replaced(kernels, damage):
    cache.cached("key", lambda: b"code")
    [path] = kernels.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [cache.cached("key", lambda made=made: made) for made in (b"again", b"third")] == [b"again", b"again"]


def test_a_file_made_for_another_key_is_ignored(kernels):
    cache.cached("one processor", lambda: b"first")
    [first] = kernels.iterdir()
    cache.cached("another processor", lambda: b"second")
    [second] = set(kernels.iterdir()) - {first}
    second.write_bytes(first.read_bytes())
    assert cache.cached("another processor", lambda: b"again") == b"again"


def test_a_folder_that_others_can_write_is_not_read(kernels):
    cache.cached("key", lambda: b"planted")
    kernels.chmod(0o777)
    assert cache.cached("key", lambda: b"own") == b"own"


def test_a_home_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert cache.cached("key", lambda: b"code") == b"code"


def test_the_least_recently_used_go_once_the_limit_is_reached(kernels, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for key in "ab":
        cache.cached(key, lambda key=key: key.encode() * 1000)
    for path in kernels.iterdir():
        os.utime(path, (1, 1))
    cache.cached("a", bytes)
    cache.cached("c", lambda: b"c" * 1000)
    assert sorted(path.read_bytes()[-1:] for path in kernels.iterdir()) == [b"a", b"c"]


def test_the_ir_reads_as_blocks_of_typed_operations():
    program = Program("lambda x: x * 3")
    shapes = Fixed((steps.mapped,)), Given(), Range, Output()
    text = str(steps.transform.version(shapes, [program.names["f"]], program.options.source_text, list).function)
    assert text.startswith("function kernel -> ()\nb0(v0: word):\n")
    assert ": flag = checked_mul v" in text


def test_llvmlite_is_imported_only_for_work_that_is_worth_it_and_may_be_missing(tmp_path):
    (tmp_path / "llvmlite.py").write_text("raise ImportError('broken on purpose')")
    job = """
    import sys
    from emberline import SparkContext

    with SparkContext("local[1]") as sc:
        for size in (5000, 1_500_000, 1_500_000):
            total = sc.range(size, numSlices=1).map(lambda x: sum(x % n for n in (2, 3, 5)) >= 0).sum()
            print(total == size, file=sys.stderr, flush=True)
    """
    (tmp_path / "job.py").write_text(textwrap.dedent(job))
    lines = subprocess.run([sys.executable, "job.py"], cwd=tmp_path, capture_output=True, text=True).stderr.splitlines()
    first, notice, *others = [line for line in lines if line == "True" or "llvmlite" in line]
    assert (first, others) == ("True", ["True", "True"])
    assert "broken on purpose" in notice
