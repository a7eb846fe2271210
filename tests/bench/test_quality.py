import json

import numpy as np
from tests.fixtures.results import blobs, clust

from clust_bench.fitting.folds import held_out
from clust_plugins.standard.grouping import network


def test_a_listed_set_is_scored_by_a_network_that_never_saw_it():
    shipped, seen = network.shipped(), []
    for name in ("sipu_a1", "sipu_a3", "sipu_aggregation", "unlisted"):
        with held_out(name):
            seen.append(network.shipped().layers[0].tobytes())
    assert seen[0] == seen[1] != seen[2] != seen[3] == shipped.layers[0].tobytes()
    assert network.shipped() is shipped


def test_the_suite_scores_a_folder_of_sets(tmp_path):
    x, y = blobs([40] * 3)
    np.savez(tmp_path / "three.npz", x=x, y=y)
    assert clust("bench", "quality", "--quick", "--data", tmp_path, "--out", tmp_path / "out") == 0
    rows = json.loads((tmp_path / "out" / "results.json").read_text())["measurements"]
    quality = {(row["case"], row["name"]): row["quality"] for row in rows}
    assert quality["three", "clust"] == {"K": 3, "ARI": 1, "NMI": 1, "ACC": 1}
    assert quality["mean of 2 classics", "k-means, told K"]["ARI"] > 0.5
