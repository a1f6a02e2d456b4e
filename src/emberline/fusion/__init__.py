"""Turns a stage's narrow steps and its consumer into one generated loop."""
