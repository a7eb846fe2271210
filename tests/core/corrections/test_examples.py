import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import blobs, clust, picture, read_rows, write_pictures

from clust import ClustNote, ClustWarning, InputError, Pipeline, load
from clust.algorithms import guidance
from clust.corrections.clusters import Guided
from clust.jobs.guiding import guided
from clust.jobs.job import Job

POINTS, TRUTH = blobs([50, 40, 30, 20], width=8)
#: The first two blobs are one group, and the last has no example.
PETS = {0: "pets", 1: "pets", 50: "pets", 90: "birds"}
AS_WANTED = [0] * 90 + [1] * 30 + [2] * 20


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return Pipeline().fit(POINTS, examples=PETS)


def test_examples_join_clusters_and_the_others_are_still_found(model):
    assert model.labels_.tolist() == AS_WANTED
    assert model.names_ == {0: "pets", 1: "birds"}
    assert ("note", "Guided: 4 examples gave 2 clusters, and 1 more came without any.") in (
        model.messages_
    )
    model.save("run")
    record = json.loads(Path("run/run.json").read_text())
    assert (record["guided"], record["verdict"], record["stability"]) == (True, None, None)
    assert np.median(model.confidence_) > 0.9
    frame = load("run").predict_frame(blobs([2, 2, 2, 2], width=8, seed=1)[0])
    assert frame["name"].tolist() == ["pets"] * 4 + ["birds"] * 2 + [""] * 2


def test_examples_of_each_look_gather_a_varied_group(shared_data):
    with np.load(shared_data / "embeddings/cifar10_small.npz") as file:
        vectors, truth = file["x"][:1500], file["y"][:1500]
    fit, vehicles, rng = Pipeline().fit(vectors).run_.model, (0, 1, 8, 9), np.random.default_rng(0)
    context = Job().context(fit.plan.config, None, None)

    def comes_whole(each):
        rows = np.concatenate(
            [rng.choice(np.flatnonzero(truth == k), each, False) for k in vehicles]
        )
        model, (group,) = guided(fit, [Guided("vehicles", -1, rows, rows)], context, None)
        is_taken = model.labelling().cluster == group.cluster
        return np.mean(is_taken == np.isin(truth, vehicles)) > 0.97

    # The examples are random, so the fit may have misplaced all those of one look.
    for each in (1, 2):
        assert sum(comes_whole(each) for _ in range(10)) >= 8


@pytest.mark.parametrize("make", [make_moons, partial(make_circles, factor=0.4)])
def test_examples_that_agree_with_separate_shapes_leave_them_whole(make):
    points, truth = make(600, noise=0.04, random_state=0)
    examples = {f"shape {k}": np.flatnonzero(truth == k)[:3] for k in (0, 1)}
    assert adjusted_rand_score(truth, Pipeline().fit_predict(points, examples=examples)) == 1


def test_examples_part_what_the_fit_joins():
    points = np.random.default_rng(0).uniform(size=(400, 2)) * [3, 1]
    ends = np.argsort(points[:, 0])
    labels = Pipeline().fit_predict(points, examples={"west": ends[60:63], "east": ends[-63:-60]})
    assert adjusted_rand_score(points[:, 0] > 1.5, labels) > 0.6


@pytest.mark.parametrize(
    "examples",
    [
        {"pets": [0, 1, 50], "birds": np.array([90])},
        {0: "pets", "1": " Pets", 50: "PETS", 90: "birds", 139: None},
        [PETS.get(row) for row in range(140)],
        pd.Series(PETS).reindex(range(140)).astype("category"),
        np.array([{"pets": 7, "birds": 8}.get(PETS.get(row), -1) for row in range(140)]),
    ],
)
def test_python_takes_every_usual_form(examples):
    assert Pipeline().fit_predict(POINTS, examples=examples).tolist() == AS_WANTED


def test_a_column_or_a_file_guides_and_true_labels_do_not():
    frame = pd.DataFrame(POINTS).add_prefix("x").assign(truth=TRUTH)
    frame.to_csv("plain.csv", index=False)
    frame.assign(Kind=pd.Series(PETS)).to_csv("table.csv", index=False, na_rep="NA")
    Path("few.csv").write_text("Item;Name\n" + "".join(f"{i};{n}\n" for i, n in PETS.items()))
    runs = {
        "column": "table.csv --examples kind --exclude truth",
        "file": "plain.csv --examples few.csv --labels truth",
    }
    for out, options in runs.items():
        assert clust("pipeline", *options.split(), "--out", out) == 0
        assert load(out).labels_.tolist() == AS_WANTED
    assert read_rows("column/labels.csv") == read_rows("file/labels.csv")
    assert clust("export", "column", "sorted") == 0
    assert read_rows("sorted/clustered.csv")[60]["cluster_name"] == "pets"
    assert load("column").predict(frame).tolist() == AS_WANTED


def test_labels_of_a_frames_index_are_not_taken_for_row_numbers():
    frame = pd.DataFrame(POINTS).add_prefix("x")[::-1]
    with pytest.raises(InputError, match="a row number or a label"):
        Pipeline().fit(frame, examples=PETS)
    model = Pipeline().fit(frame, examples=pd.Series(PETS).reindex(frame.index))
    assert model.labels_[::-1].tolist() == AS_WANTED
    with pytest.raises(InputError, match="a row number or a label"):
        model.edit(move={0: "odd"})
    assert model.edit(move={str(frame.index.get_loc(0)): "odd"}).items.tolist() == [139]


def test_folders_of_examples_may_hold_copies_or_other_pictures():
    names = [f"{number:02}.png" for number in range(24)]
    photos = write_pictures(Path("photos"), names)
    for group in ("red", "blue", "broken"):
        Path("few", group).mkdir(parents=True)
    shutil.copy(photos / "00.png", "few/red/renamed.png")
    picture(101).save("few/blue/not in photos.png")
    Path("few/broken/empty.png").touch()
    with pytest.warns(ClustWarning, match="broken"):
        model = Pipeline(encoder="pixels").fit(photos, examples="few")
    assert model.items_frame()["name"].tolist() == ["red", "blue"] * 12
    for name, group in (("00.png", "red"), ("01.png", "blue")):
        (photos / group).mkdir()
        (photos / name).rename(photos / group / name)
    assert clust("pipeline", photos, "--encoder", "pixels", "--examples", "folders") == 0
    assert clust("export", "clust-runs/001", "sorted") == 0
    assert sorted(path.name for path in Path("sorted/blue").iterdir()) == names[1::2]


def test_an_example_never_leaves_its_group():
    points = np.vstack([POINTS, POINTS[0], POINTS[1]])
    examples = PETS | {91: "birds", 5: "birds", 140: "birds", 141: "twin"}
    model = Pipeline().fit(points, examples=examples)

    def holds(model):
        return all(model.names_[model.labels_[row]] == name for row, name in examples.items())

    assert holds(model)
    assert holds(model.recut(5))
    model.edit(split="pets")
    model.edit(move={7: "fish"}, teach=True)
    model.update(blobs([5, 5, 5, 5], width=8, seed=1)[0]).save("run")
    assert holds(load("run"))


def test_k_and_the_least_size_decide_only_the_clusters_without_examples(model):
    assert Pipeline(n_clusters=2).fit(POINTS, examples=PETS).n_clusters_ == 2
    assert model.recut(4).n_clusters_ == 4
    labels = Pipeline(min_size=25).fit_predict(POINTS, examples=PETS)
    assert np.bincount(labels).min() >= 25
    with pytest.raises(InputError, match="name 2 groups, so K cannot be 1"):
        model.recut(1)


def test_a_large_input_is_guided_on_a_sample(monkeypatch):
    monkeypatch.setattr(guidance, "_MOST_ROWS", 70)
    with pytest.warns(ClustNote, match="Guided"):
        assert Pipeline().fit_predict(POINTS, examples=PETS).tolist() == AS_WANTED


@pytest.mark.parametrize("count", [1, 2, 3, 5])
def test_a_handful_of_items_can_be_guided(count):
    examples = dict(zip(range(count), "ab", strict=False))
    model = Pipeline().fit(POINTS[::30][:count], examples=examples)
    assert [model.names_[model.labels_[row]] for row in examples] == list(examples.values())


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ("nowhere.csv", "do not exist"),
        ("folders", "only of items that are files"),
        ("slip.csv", "No single item is called 'about 0'"),
        ({500: "a"}, "No single item is called '500'"),
        ({"a": [1], "b": [1]}, "1 is an example of both a and b"),
        ({}, "1 to 1,000 groups, not 0"),
        (["a", "b"], "there are 140 items"),
    ],
)
def test_faulty_examples_name_their_cause(examples, cause):
    Path("slip.csv").write_text("item,name\nabout 0,a\n2,a\n3,b\n5,b\n")
    with pytest.raises(InputError, match=cause):
        Pipeline().fit(POINTS, examples=examples)
