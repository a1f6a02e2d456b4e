"""From Python's syntax trees to the typed IR, by running the code on types and inlining every call."""
