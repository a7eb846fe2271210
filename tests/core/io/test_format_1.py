"""Run folders of format 1, written by release 0.1.0, must stay usable. Never write them anew."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from tests.fixtures.results import clust, read_rows

from clust import load

FIXTURE = Path(__file__).parents[2] / "fixtures/format_1"


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))


def saved_labels():
    return [int(row["cluster"]) for row in read_rows("run/labels.csv")]


def test_it_loads_whole():
    model, record = load("run"), json.loads(Path("run/run.json").read_text())
    assert record["format"] == 1
    now = json.loads(model.run_.record_text()) | {"format": 1, "timings": record["timings"]}
    assert {key: now[key] for key in record} == record
    assert model.labels_.tolist() == saved_labels() == [0] * 12 + [1] * 10 + [2] * 8
    for name, values in (("confidence", model.confidence_), ("outlier", model.outlier_)):
        assert [f"{value:.4f}" for value in values] == [
            r[name] for r in read_rows("run/labels.csv")
        ]


def test_it_predicts_its_fitted_labels():
    assert clust("predict", "run", "table.csv", "--out", "new.csv") == 0
    assert read_rows("new.csv") == [row | {"novel": "false"} for row in read_rows("run/labels.csv")]
    nudged = pd.read_csv("table.csv").eval("a = a + 0.05")
    assert load("run").predict(nudged).tolist() == saved_labels()


@pytest.mark.parametrize("k", [2, 5])
def test_it_recuts(k):
    assert clust("recut", "run", "-k", k, "--out", "cut") == 0
    assert load("cut").n_clusters_ == k


def test_it_reports():
    assert clust("report", "run") == 0
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert '"n_items":30,' in page
    assert '"lacksInput":false' in page


def test_a_refiner_that_held_a_blurring_projection_still_predicts():
    labels = [int(row["cluster"]) for row in read_rows("pca-run/labels.csv")]
    assert load("pca-run").predict(pd.read_csv("table.csv").eval("a = a + 0.05")).tolist() == labels


def test_rows_between_its_clusters_get_the_labels_that_the_release_gave():
    """These depend on the blur of the column `kind`."""
    table = pd.read_csv("table.csv")
    between = table.assign(**{c: (table[c] + 0.9 * table[c][::-1].to_numpy()) / 1.9 for c in "abc"})
    load("run").save("saved-again")
    for run in ("run", "pca-run", "saved-again"):
        assert "".join(map(str, load(run).predict(between))) == "000020000000111111111102222222"
