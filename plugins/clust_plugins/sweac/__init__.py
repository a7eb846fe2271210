"""The sweac plugin."""
