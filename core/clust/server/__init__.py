"""The report on a local server, which adds full-size items, finding by meaning, and editing."""
