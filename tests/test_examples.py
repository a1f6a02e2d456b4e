import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"


def submit(name, *arguments):
    command = [sys.executable, "-m", "emberline", "submit", "--master", "local[2]", EXAMPLES / name, *arguments]
    return subprocess.check_output(command, text=True)


def test_pi():
    assert abs(float(submit("pi.py", "2").split()[-1]) - 3.1416) < 0.02  # twelve standard deviations


def test_word_count(tmp_path):
    (tmp_path / "text").write_text("To be or\nnot to be 2\n")
    assert submit("word_count.py", tmp_path).split() == ["2", "be", "2", "to", "1", "not", "1", "or"]


def test_cache_then_group():
    printed = submit("cache_then_group.py", "1000")
    assert str([(key, 200) for key in range(5)]) in printed
    assert "CachedPartitions: 8" in printed
