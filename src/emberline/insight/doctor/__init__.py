"""Finds what slowed or broke a run, and says what to change. It reads Emberline's logs and Spark's alike."""

from emberline.insight.doctor.diagnosis import FINDING_IDS, diagnose
from emberline.insight.doctor.report import Finding, Report

__all__ = ["FINDING_IDS", "Finding", "Report", "diagnose"]
