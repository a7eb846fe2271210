"""The usual recipe for a folder of photos: transformers, UMAP and HDBSCAN."""

import json
import sys
from pathlib import Path

from clust_bench.measure import timed
from clust_bench.peers.clusterers import filled, umap_hdbscan
from clust_bench.peers.encoders import encode

if __name__ == "__main__":
    folder, threads = Path(sys.argv[1]), int(sys.argv[2])
    vectors, encoding = timed(
        lambda: encode("transformers", "facebook/dinov2-small", folder, threads)
    )
    print(json.dumps([filled(umap_hdbscan(vectors)).tolist(), encoding]))
