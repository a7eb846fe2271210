"""Tables from files and data frames. Both end in one frame of numbers, dates and text."""

from clust.inputs.tables.reading import read_frame, read_table

__all__ = ["read_frame", "read_table"]
