"""Fits the networks behind `tree` and `structure`, for ``clust bench fit``."""
