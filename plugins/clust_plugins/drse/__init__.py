"""The drse plugin."""
