import json

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from clust import InputError, Pipeline
from clust.cli import main
from clust_plugins.lerdc.refiners import Lerdc
from clust_plugins.standard.passthrough import NoEncoder

POINTS, TRUTH = make_blobs(90, 4, centers=3, cluster_std=3, random_state=0)


@pytest.fixture
def compare(tmp_path, capsys):
    np.savez(tmp_path / "points.npz", x=POINTS, y=TRUTH)

    def run(*arguments, presets=("default", "lerdc")):
        chosen = [word for preset in presets for word in ("--preset", preset)]
        with pytest.raises(SystemExit) as stopped:
            main(["compare", str(tmp_path / "points.npz"), *chosen, *arguments])
        return stopped.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def encodings(monkeypatch):
    calls = []

    def transform(self, items, context):
        calls.append(items)
        return items.values

    monkeypatch.setattr(NoEncoder, "transform", transform)
    return calls


def test_it_encodes_once_and_scores_as_separate_runs_do(compare, encodings):
    code, out, _ = compare("-k", "3", "--labels", "y", "--json")
    rows = json.loads(out)
    assert (code, len(encodings)) == (0, 1)
    assert [row["reused_encoding"] for row in rows] == [False, True]
    for row in rows:
        alone = Pipeline(preset=row["preset"], n_clusters=3).fit(POINTS, TRUTH).scores_
        assert row["scores"] == {name: alone[name] for name in row["scores"]}


def test_the_table_has_a_line_for_each_preset_with_every_score(compare):
    code, out, _ = compare("-k", "3", "--metric", "sse", presets=["lerdc", "fsac-baseline"])
    head, first, second = (line.split() for line in out.splitlines()[:3])
    assert code == 0
    assert {"K", "silhouette", "sse", "sum-dist", "total"} <= set(head)
    assert first[:7] == ["lerdc", "none", ">", "lerdc", ">", "rotation", "3"]
    assert second[:5] == ["fsac-baseline", "columns", ">", "kmeans", "3"]


@pytest.mark.parametrize(
    ("preset", "reason"), [("fsac", "Preset fsac: "), ("lerc", "mean 'lerdc'")]
)
def test_a_preset_that_cannot_run_is_refused_before_any_work(compare, encodings, preset, reason):
    code, out, err = compare(presets=["default", preset])
    assert (code, out, encodings) == (2, "", [])
    assert reason in err


def test_a_preset_that_fails_later_costs_the_others_nothing(compare, monkeypatch):
    def fail(*_):
        raise InputError("No luck.")

    monkeypatch.setattr(Lerdc, "fit_transform", fail)
    code, out, err = compare("-k", "3", presets=["lerdc", "default"])
    assert code == 2
    assert out.splitlines()[1].startswith("default")
    assert "Preset lerdc: No luck." in err
