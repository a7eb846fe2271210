"""The encoders that belong to no paper."""
