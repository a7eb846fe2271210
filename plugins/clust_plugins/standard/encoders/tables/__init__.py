"""The parts of the `table` encoder."""
