import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "locality.py"

pytestmark = pytest.mark.slow


def tables(*options):
    """What the example prints first, and then each table's rows."""
    first, *rest = subprocess.check_output([sys.executable, EXAMPLE, *options], text=True).split("\n\n")
    return first, [
        [line.split() for line in table.splitlines() if line[0].isdigit() or line[:3] == "rdd"] for table in rest
    ]


def test_tasks_follow_their_blocks():
    answers, (blocks, caching, mapping, reducing) = tables("--pairs", "2000000")
    assert answers == "2,000,000 pairs cached\n1,000 groups"
    assert [row[1] for row in blocks] == [row[1] for row in caching]
    assert {row[3] for row in caching} == {"NO_PREF"}
    assert [row[4] for row in mapping] == [row[0] for row in blocks]
    assert [task[3] == "PROCESS_LOCAL" for task in mapping] == [
        a[1] == b[1] for a, b in zip(mapping, blocks, strict=True)
    ]
    assert "PROCESS_LOCAL" in {row[3] for row in mapping}
    assert "NODE_LOCAL" in {row[3] for row in reducing}


def test_all_five_levels_occur():
    _, (*_, caching, spreading) = tables("--levels")
    levels = Counter(row[3] for row in caching + spreading)
    assert levels == {"NO_PREF": 1, "PROCESS_LOCAL": 1, "NODE_LOCAL": 1, "RACK_LOCAL": 2, "ANY": 4}
