"""Other ways to do the jobs of clust, each run as a process of its own."""
