import pytest

from tests.ui.scripts import SAMPLES
from tests.ui.servers import history


@pytest.fixture(scope="session")
def samples():
    """A client of a history server for the sample logs."""
    with history(SAMPLES) as client:
        yield client
