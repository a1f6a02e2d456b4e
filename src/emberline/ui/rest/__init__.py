"""Spark's `/api/v1`, with its routes, field names and units, so that existing clients work."""

from emberline.ui.rest.endpoints import routes

__all__ = ["routes"]
