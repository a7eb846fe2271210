import json

import numpy as np
from tests.fixtures.results import blobs, clust

from clust_bench.labelled_sets import labelled_sets
from clust_bench.measure import Settings


def test_large_sets_also_come_in_parts(tmp_path):
    x, y = blobs([400] * 6)
    np.savez(tmp_path / "six.npz", x=x, y=y)
    sets = {data.name: data for data in labelled_sets(Settings(data=tmp_path))}
    assert (len(sets["six 400"].y), sets["six third"].n_classes) == (400, 2)
    assert np.bincount(sets["six tail"].y)[[0, -1]].tolist() == [400, 20]
    assert sets["digits"].group == "tables"


def test_the_suite_scores_a_folder_of_sets(tmp_path):
    x, y = blobs([40] * 3)
    np.savez(tmp_path / "three.npz", x=x, y=y)
    assert clust("bench", "quality", "--quick", "--data", tmp_path, "--out", tmp_path / "out") == 0
    rows = json.loads((tmp_path / "out" / "results.json").read_text())["measurements"]
    quality = {(row["case"], row["name"]): row["quality"] for row in rows}
    assert quality["three", "clust"] == {"K": 3, "ARI": 1, "NMI": 1, "ACC": 1}
    assert quality["mean of 2 tables", "k-means by silhouette"]["ARI"] > 0.5
