"""Tables from files and data frames. Both end in one frame of numbers, dates and text."""

from clust.io.tables.reading import read_frame, read_table

__all__ = ["read_frame", "read_table"]
