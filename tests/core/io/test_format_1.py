"""A run folder of format 1 must stay usable.

Until the format is released, write the folder anew from the repository's root with
``python -m tests.core.io.test_format_1``. After that, never: add one for the next format.
"""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import blobs, clust, read_rows

from clust import Pipeline, load

FIXTURE = Path(__file__).parents[2] / "fixtures/format_1"


def write_fixture():
    points, group = blobs([12, 10, 8], width=3)
    table = pd.DataFrame(points.round(2), columns=list("abc"))
    table["kind"] = np.array(["x", "y", "z"])[group]
    shutil.rmtree(FIXTURE, ignore_errors=True)
    FIXTURE.mkdir()
    table.to_csv(FIXTURE / "table.csv", index=False)
    model = Pipeline().fit(FIXTURE / "table.csv")
    model.run_ = dataclasses.replace(model.run_, input_path=Path("table.csv"))
    model.save(FIXTURE / "run")
    # The largest file, and never read.
    (FIXTURE / "run/report.html").unlink()


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURE, tmp_path / "copy"))


def saved_labels():
    return [int(row["cluster"]) for row in read_rows("run/labels.csv")]


def test_it_loads_whole():
    model, record = load("run"), json.loads(Path("run/run.json").read_text())
    assert record["format"] == 1
    assert json.loads(model.run_.record_text()) | {"timings": record["timings"]} == record
    assert model.labels_.tolist() == saved_labels() == [0] * 12 + [1] * 10 + [2] * 8
    for name, values in (("confidence", model.confidence_), ("outlier", model.outlier_)):
        assert [f"{value:.4f}" for value in values] == [
            r[name] for r in read_rows("run/labels.csv")
        ]


def test_it_predicts_its_fitted_labels():
    assert clust("predict", "run", "table.csv", "--out", "new.csv") == 0
    assert read_rows("new.csv") == read_rows("run/labels.csv")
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


if __name__ == "__main__":
    write_fixture()
