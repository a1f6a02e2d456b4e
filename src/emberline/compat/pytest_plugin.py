"""The pytest plugin: `--emberline`, `--emberline-debug`, and an `sc` fixture.

pytest loads it into every run in the environment, so it imports the engine only when asked to.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from emberline.compat import install_as_pyspark

if TYPE_CHECKING:
    from emberline.api.context import SparkContext


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("emberline")
    group.addoption("--emberline", action="store_true", help="make `import pyspark` give Emberline")
    group.addoption(
        "--emberline-debug",
        action="store_true",
        help="as --emberline, and run tasks in the test process, where breakpoints, coverage and mocks reach them",
    )
    parser.addini("emberline_master", "master of the `sc` fixture", default="local[2]")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Acts before any conftest.py is read, because that is where test suites import pyspark."""
    options = early_config.known_args_namespace
    if options.emberline or options.emberline_debug:
        install_as_pyspark()
    if options.emberline_debug:
        from emberline.api.conf import launch_defaults
        from emberline.config.cluster import DEBUG

        launch_defaults[DEBUG.key] = "true"


@pytest.fixture(scope="session")
def sc(pytestconfig: pytest.Config) -> Iterator[SparkContext]:
    """An Emberline SparkContext, shared by all the tests of the run."""
    from emberline.api.conf import SparkConf
    from emberline.api.context import SparkContext

    conf = SparkConf().setMaster(pytestconfig.getini("emberline_master")).setAppName("pytest")
    with SparkContext.getOrCreate(conf) as context:
        yield context
