"""The `emberline` command."""
