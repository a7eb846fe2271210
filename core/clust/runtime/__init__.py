"""What a long job needs from its machine: checkpoints, memory, timing and Dask."""
