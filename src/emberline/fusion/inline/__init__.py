"""Copies the bodies of simple functions into the generated loop. Imported only when a loop is worth it."""
