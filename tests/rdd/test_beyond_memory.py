"""The benchmark that checks memory, at a size that suits a test."""

import pytest

from benchmarks.beyond_memory import OPERATIONS, measure

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_executor_stays_near_its_memory(name):
    assert measure(name, data_mb=400, executor_mb=128, record_bytes=2000) <= 1.5 * 128
