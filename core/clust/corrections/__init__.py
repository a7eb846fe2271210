"""The user's corrections to a fit: what can be asked, the log, and the clusters that result."""
