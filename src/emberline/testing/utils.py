"""The unittest base classes of `pyspark.testing.utils`, on which many RDD test suites are built."""

from __future__ import annotations

import logging
import sys
import unittest
from typing import ClassVar

from emberline.api.conf import SparkConf
from emberline.api.context import SparkContext

__all__ = ["PySparkTestCase", "QuietTest", "ReusedPySparkTestCase"]

_MASTER = "local[4]"


class PySparkTestCase(unittest.TestCase):
    """Each test has a context of its own as `self.sc`."""

    def setUp(self) -> None:
        self._old_sys_path = list(sys.path)
        self.sc = SparkContext(_MASTER, type(self).__name__)

    def tearDown(self) -> None:
        self.sc.stop()
        sys.path[:] = self._old_sys_path


class ReusedPySparkTestCase(unittest.TestCase):
    """The tests of a class share one context as `self.sc`. Override `conf` or `master` to shape it."""

    sc: ClassVar[SparkContext]

    @classmethod
    def conf(cls) -> SparkConf:
        return SparkConf()

    @classmethod
    def master(cls) -> str:
        return _MASTER

    @classmethod
    def setUpClass(cls) -> None:
        cls.sc = SparkContext(cls.master(), cls.__name__, conf=cls.conf())

    @classmethod
    def tearDownClass(cls) -> None:
        cls.sc.stop()


class QuietTest:
    """A `with` block in which the engine logs nothing, for tests that expect a job to fail."""

    def __init__(self, sc: SparkContext) -> None:
        self._logger = logging.getLogger("emberline")

    def __enter__(self) -> None:
        self._level = self._logger.level
        self._logger.setLevel(logging.CRITICAL)

    def __exit__(self, *exception: object) -> None:
        self._logger.setLevel(self._level)
