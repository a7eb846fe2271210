"""The metrics that belong to no paper."""
