"""Runs a program on the real engine, and reads back its log."""

import contextlib

from emberline import SparkConf, SparkContext
from emberline.insight import load


@contextlib.contextmanager
def logged_context(folder, master="local[2]", settings=None):
    defaults = {"spark.eventLog.enabled": "true", "spark.eventLog.dir": str(folder), "spark.ui.enabled": "false"}
    with SparkContext(master, "logged", conf=SparkConf().setAll((defaults | (settings or {})).items())) as sc:
        yield sc


def run_logged(folder, program, master="local[2]", settings=None):
    with logged_context(folder, master, settings) as sc:
        program(sc)
    return load(next(folder.iterdir()))
