"""The assigners that belong to no paper."""
