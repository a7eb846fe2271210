"""Torch parts that plugins share."""
