import json

import numpy as np
import pytest
from tests.fixtures.results import blobs, clust


@pytest.mark.slow
def test_the_suite_scores_examples_and_new_kinds(tmp_path):
    x, y = blobs([45] * 6)
    np.savez(tmp_path / "six.npz", x=x, y=y)
    assert clust("bench", "corrections", "--quick", "--data", tmp_path, "--out", tmp_path) == 0
    rows = json.loads((tmp_path / "results.json").read_text())["measurements"]
    quality = {(row["case"], row["name"]): row["quality"] for row in rows}
    assert quality["examples: six", "clust, half of the classes"] == {"ARI": 1}
    assert quality["novelty: six", "clust"]["flagged"] == 1
