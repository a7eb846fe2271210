import dataclasses

import numpy as np
import pytest
from sklearn.datasets import make_blobs

from clust import ClustWarning, InputError, Pipeline, Vectors, load
from clust.jobs.editing import Editor
from clust.jobs.requests import Request

POINTS, _ = make_blobs(120, centers=[[0, 0], [0, 12], [60, 0], [60, 12]], random_state=0)


def fitted(monkeypatch, namer):
    monkeypatch.setattr(Vectors, "name_groups", namer, raising=False)
    return Pipeline(n_clusters=4).fit(POINTS)


def by_side(items, groups, context):
    return [
        "west" if items.values[members, 0].max() < 30 else "" if len(members) > 30 else " East\n"
        for members in groups.members
    ]


def test_a_kind_supplies_names_which_are_tidied_and_told_apart(monkeypatch):
    names = fitted(monkeypatch, by_side).names_
    assert sorted(names.values()) == ["East", "East (2)", "west", "west (2)"]


def test_the_table_of_clusters_names_their_parents(monkeypatch):
    table = fitted(monkeypatch, by_side).clusters_.sort_values("name")
    assert table["parent_name"].tolist() == ["no clear name"] * 2 + ["west"] * 2


def test_names_follow_a_recut_with_or_without_the_items(monkeypatch):
    pipeline = fitted(monkeypatch, by_side)
    assert sorted(pipeline.recut(2).names_.values()) == ["no clear name", "west"]
    pipeline.run_ = dataclasses.replace(pipeline.run_, items=None)
    with pytest.warns(ClustWarning, match="named after the earlier ones"):
        finer = pipeline.recut(23)
    assert len(set(finer.names_.values())) == 23
    is_west = [finer.names_[cluster].startswith("west") for cluster in finer.labels_]
    np.testing.assert_array_equal(is_west, POINTS[:, 0] < 30)


def test_a_namer_that_fails_costs_only_the_names(monkeypatch):
    with pytest.warns(ClustWarning, match="could not be named. ZeroDivisionError"):
        pipeline = fitted(monkeypatch, lambda *_: 1 / 0)
    assert (pipeline.n_clusters_, pipeline.names_) == (4, {})


def test_vectors_have_no_names():
    pipeline = Pipeline(n_clusters=4).fit(POINTS)
    assert pipeline.names_ == {}
    with pytest.raises(InputError, match="nothing to name them by"):
        pipeline.name()


def test_a_namer_that_fails_costs_no_edit(monkeypatch):
    pipeline = fitted(monkeypatch, by_side)
    monkeypatch.setattr(Vectors, "name_groups", lambda *_: 1 / 0)
    assert "not renewed: ZeroDivisionError" in pipeline.edit(merge=[0, 1]).summary
    assert pipeline.n_clusters_ == 3


def test_a_merge_is_named_on_the_run_as_an_update_has_left_it(monkeypatch, tmp_path):
    monkeypatch.setattr(Vectors, "name_groups", by_side)
    np.save(file := tmp_path / "x.npy", POINTS)
    Pipeline(n_clusters=4).fit(file).save(folder := tmp_path / "run")
    editor = Editor(folder)
    np.save(file, np.vstack([POINTS, POINTS[:5] + 0.1]))
    load(folder).update(file).save(folder, overwrite=True)
    assert len(Request(merge=[0, 1]).put_to(editor).after.of_item) == 125
