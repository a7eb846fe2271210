"""The optimizer proposes, the stages run and the metric scores."""
