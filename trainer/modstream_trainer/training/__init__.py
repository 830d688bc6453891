"""The training loop, and what it can be set to learn."""
