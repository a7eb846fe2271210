"""The built-in kinds of input, and how each is read."""
