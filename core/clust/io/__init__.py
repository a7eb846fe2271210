"""The outer layer that meets files: readers, the run folder and the embedding cache."""
