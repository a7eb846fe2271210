"""Pictures in files, in an array or in a list."""
