"""Answers in plain words: why a task ran where it did, how a stage was placed, and what became of a block.

Each function raises LookupError, with a message for the user, when the log has no such thing.
"""

from emberline.insight.why.blocks import explain_block
from emberline.insight.why.explanation import Explanation
from emberline.insight.why.stages import explain_stage
from emberline.insight.why.tasks import explain_task

__all__ = ["Explanation", "explain_block", "explain_stage", "explain_task"]
