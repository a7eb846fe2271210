"""Rows of numbers made ready for comparison: the distinct ones, their space and their graph."""
