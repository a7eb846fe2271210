"""Tables from files and data frames. Both end in one frame of numbers, dates and text."""
