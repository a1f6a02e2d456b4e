"""`re`. Each constant pattern is parsed by Python's own parser, and becomes a routine that matches only that."""
