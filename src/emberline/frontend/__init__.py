"""From a user's function to its proven source and the names that it uses. Nothing here knows of any back end."""

from emberline.frontend.names import dotted_name, look_up, outer_names
from emberline.frontend.proof import Definition, SourceText, definition_of

__all__ = ["Definition", "SourceText", "definition_of", "dotted_name", "look_up", "outer_names"]
