"""What changed between two runs: in settings, data sizes and time."""

from emberline.insight.compare.comparison import Change, Comparison, compare

__all__ = ["Change", "Comparison", "compare"]
