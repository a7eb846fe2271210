"""The usual recipe for a folder of photos: transformers, UMAP and HDBSCAN."""

import json
import sys
from pathlib import Path

import numpy as np

from clust_bench.measure import timed
from clust_bench.peers.encoders import encode


def cluster(vectors: np.ndarray) -> np.ndarray:
    """A point that HDBSCAN calls noise gets the label of the nearest other point."""
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import pairwise_distances_argmin
    from umap import UMAP

    layout = UMAP(n_neighbors=15, n_components=10, min_dist=0, metric="cosine").fit_transform(
        vectors
    )
    labels = HDBSCAN(min_cluster_size=max(5, len(vectors) // 200)).fit_predict(layout)
    kept = labels >= 0
    if not kept.any():
        return np.zeros_like(labels)
    return labels[kept][pairwise_distances_argmin(layout, layout[kept])]


if __name__ == "__main__":
    folder, threads = Path(sys.argv[1]), int(sys.argv[2])
    vectors, encoding = timed(
        lambda: encode("transformers", "facebook/dinov2-small", folder, threads)
    )
    print(json.dumps([cluster(vectors).tolist(), encoding]))
