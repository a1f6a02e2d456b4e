"""From a user's function to its proven source and the names that it uses. Nothing here knows of any back end.

`resolve` gives the plain function behind a callable, `definition_of` that function's syntax tree, and `look_up` the
meaning of each of its `outer_names`.
"""

from emberline.frontend.callables import Resolved, resolve, resolve_body
from emberline.frontend.equivalents import equivalent_text
from emberline.frontend.names import dotted_name, look_up, outer_names
from emberline.frontend.proof import Definition, SourceText, definition_of
from emberline.frontend.sources import read_source

__all__ = [
    "Definition",
    "Resolved",
    "SourceText",
    "definition_of",
    "dotted_name",
    "equivalent_text",
    "look_up",
    "outer_names",
    "read_source",
    "resolve",
    "resolve_body",
]
