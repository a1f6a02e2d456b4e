"""A stage's plan, the choice of how it runs, and the generated loop that runs its narrow steps with their sink."""
