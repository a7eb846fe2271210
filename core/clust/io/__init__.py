"""What is kept on disk: run folders, exports and the embedding cache."""
