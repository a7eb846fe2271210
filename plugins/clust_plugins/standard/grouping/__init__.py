"""The method behind `tree` and `structure`: trees, a learned judge of branches, a consensus."""
