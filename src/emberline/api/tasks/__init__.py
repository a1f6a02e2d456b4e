"""What code inside a task uses: shared variables, added files and the task's context."""
