"""What the end of a task means, and the rules that keep retries right."""
