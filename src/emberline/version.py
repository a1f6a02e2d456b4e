"""The PySpark release that Emberline agrees with. Programs and libraries test this number to choose what to call.

Emberline's own release is `importlib.metadata.version("emberline")`.
"""

__version__ = "4.3.0"
