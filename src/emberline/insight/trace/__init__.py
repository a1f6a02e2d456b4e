"""The path of one job through threads and processes, as the log recorded it."""

from emberline.insight.trace.building import trace_job
from emberline.insight.trace.formats import to_chrome, to_mermaid, to_text
from emberline.insight.trace.model import Lane, Span, Step, Trace

__all__ = ["Lane", "Span", "Step", "Trace", "to_chrome", "to_mermaid", "to_text", "trace_job"]
