"""The fsac plugin."""
