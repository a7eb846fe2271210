"""The refiners that belong to no paper."""
