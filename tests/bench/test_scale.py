import json

import numpy as np
import pytest
from tests.fixtures.results import clust

from clust_bench.contest import Contender
from clust_bench.generated import write_embeddings
from clust_bench.suites import scale


def test_a_contender_that_was_too_slow_on_fewer_rows_is_not_run(tmp_path):
    case = scale._Case("case", file := tmp_path / "x.npy", write_embeddings(file, 300, 16))
    assert np.load(file).shape == (300, 16)
    (row,) = scale._contest(case, [Contender("slow", pytest.fail, peer=True)], {"slow": 3.0})
    assert "would take over" in row.missing


@pytest.mark.slow
def test_the_suite_gives_stages_and_workers(tmp_path):
    assert clust("bench", "scale", "--quick", "--out", tmp_path) == 0
    rows = json.loads((tmp_path / "results.json").read_text())["measurements"]
    by_name = {(row["case"], row["name"]): row for row in rows}
    assert by_name["40,000 x 128", "clust"]["quality"]["ARI"] > 0.9
    assert by_name["40,000 x 128, by stage", "graph"]["seconds"] > 0
    alone, spread = (
        by_name["40,000 x 128, whole command", name] for name in ("one process", "two workers")
    )
    assert alone["quality"] == spread["quality"]
