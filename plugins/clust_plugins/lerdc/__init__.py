"""The lerdc plugin."""
