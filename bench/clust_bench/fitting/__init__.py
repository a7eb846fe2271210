"""Fits the weights of the judge behind `tree` and `structure`; see `__main__`."""
