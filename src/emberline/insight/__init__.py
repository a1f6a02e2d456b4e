"""Reads what an application did, from its log or its live events, and explains it."""

from emberline.insight.logs.reader import load
from emberline.insight.logs.source import LogError
from emberline.insight.records import Application

__all__ = ["Application", "LogError", "load"]
