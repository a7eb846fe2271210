"""From settings and an encoder's output to a fitted model."""
