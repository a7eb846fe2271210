"""Describes the clusters of a table in its own columns and units. These modules load pandas."""
