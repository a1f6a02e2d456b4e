"""The scheduler, a pure state machine: inputs in, commands out."""
