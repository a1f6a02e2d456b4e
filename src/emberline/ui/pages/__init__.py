"""The web pages: rendered on the server, so that they work without JavaScript and need no build step."""

from emberline.ui.pages.routes import history_routes, live_routes, refusal

__all__ = ["history_routes", "live_routes", "refusal"]
