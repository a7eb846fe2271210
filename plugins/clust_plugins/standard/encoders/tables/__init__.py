"""The `table` encoder and its parts."""
