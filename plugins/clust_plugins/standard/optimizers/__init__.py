"""The optimizers that belong to no paper."""
