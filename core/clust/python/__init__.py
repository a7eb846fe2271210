"""The jobs for Python, as `clust.cli` has them for the command line."""
