import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.fixtures.results import blobs, clust, contents, picture, read_rows, write_pictures

from clust import InputError, Pipeline, load
from clust.api.items import Items
from clust.inputs.vectors import Vectors
from clust.jobs.editing import Editor
from clust_plugins.standard.encoders.pixels import Pixels

OLD, OLD_TRUTH = blobs([60, 50, 40, 0, 0])
#: Ten of each known kind, two new kinds, and a stray.
NEW, NEW_TRUTH = blobs([10, 10, 10, 20, 12], seed=1)
NEW = np.vstack([NEW, np.full(32, 40)])


@pytest.fixture(autouse=True)
def _inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model():
    return Pipeline(n_clusters=3).fit(OLD)


def test_predict_sets_new_kinds_apart(model):
    model.save("run")
    np.save("new.npy", NEW)
    assert clust("predict", "run", "new.npy", "--out", "new.csv") == 0
    table = pd.read_csv("new.csv")
    assert table["novel"][30:].all()
    assert table["novel"][:30].sum() <= 3
    with pytest.warns(UserWarning, match="Of no fitted kind"):
        assert model.predict_frame(NEW)["novel"].equals(table["novel"])
    assert model.predict_frame(NEW[-1:])["novel"].all()
    assert not model.predict_frame(OLD)["novel"].any()
    assert model.predict_frame(blobs([100] * 3, seed=2)[0])["novel"].mean() < 0.03


def test_predict_honours_the_corrections(model):
    model.edit(merge=[2, 0], move={0: 1}, rename={2: "both"})
    assert model.predict(OLD).tolist() == model.labels_.tolist()
    frame = model.predict_frame(NEW[:30])
    assert frame["cluster"].tolist() == [2] * 10 + [1] * 10 + [2] * 10
    assert frame["name"][0] == "both"
    model.edit(split="both")
    assert model.predict(NEW[:30]).tolist() == [2] * 10 + [1] * 10 + [3] * 10
    model.edit(move=dict.fromkeys(range(60, 105), "most"))
    assert model.predict(NEW[10:20]).tolist() == [4] * 10


def test_new_kinds_are_proposed_and_all_that_was_there_stays(model):
    model.edit(merge=[0, 1], move={149: "odd"}, rename={2: "third"})
    before = model.labels_
    model.update(NEW).save("run")
    model = load("run")
    assert model.labels_[:150].tolist() == before.tolist()
    assert model.labels_[150:-1].tolist() == [0] * 20 + [2] * 10 + [4] * 20 + [5] * 12
    assert (model.names_, model.run_.clusters.proposed) == ({2: "third", 3: "odd"}, [4, 5])
    assert model.unsure_[-1]
    assert model.unsure_.sum() <= 4
    assert model.confidence_[180:-1].min() > 0.9
    assert read_rows("run/labels.csv")[-1]["unsure"] == "true"
    model.edit(undo=True)
    assert model.labels_[150:-1].tolist() == [0] * 10 + [1] * 10 + [2] * 10 + [4] * 20 + [5] * 12


def test_a_later_batch_joins_a_proposed_cluster(model):
    model.update(NEW).edit(rename={3: "fourth"})
    later = np.vstack([blobs([0, 0, 0, 6], seed=3)[0], NEW[-1] + 0.1])
    assert model.update(later).labels_[-7:-1].tolist() == [3] * 6
    assert model.unsure_[-1]
    model.edit(move={len(model.labels_) - 1: 0})
    assert not model.unsure_[-1]


def test_undoing_a_split_takes_the_new_items_along(model):
    model.edit(merge=[0, 2])
    model.edit(split=0)
    assert model.update(NEW[:30]).labels_[-10:].tolist() == [3] * 10
    model.edit(undo=True)
    assert model.labels_[-10:].tolist() == [0] * 10
    assert model.recut(2).n_clusters_ == 2


def test_pictures_are_known_by_content_and_only_new_ones_are_encoded(monkeypatch, capsys):
    write_pictures(Path("in"), [f"{number}.png" for number in range(12)])
    Pipeline(encoder="pixels", n_clusters=2).fit("in").save("run")
    clust("edit", "run", "--move", "0.png=Mine")
    clust("export", "run", "out")
    Path("card").mkdir()
    for number in (12, 13):
        picture(number).save(f"card/{number}.png")
    shutil.copy("in/1.png", "card/again.png")
    Path("card/broken.png").write_text("no picture")
    counts, real = [], Pixels.transform
    monkeypatch.setattr(Pixels, "transform", lambda s, x, c: counts.append(len(x)) or real(s, x, c))
    assert clust("update", "run", "card", "--no-cache") == 0
    assert counts[0] <= 4
    assert "same content under another name: 1 file" in capsys.readouterr().err
    Path("in/0.png").rename("in/zero.png")
    picture(2).point(lambda value: value + 1).save("in/2.png")
    picture(15).save("in/4.png")
    assert clust("update", "run", "in") == 0
    rows = {row["item"]: row["cluster"] for row in read_rows("run/labels.csv")}
    assert list(rows)[12:] == ["card/12.png", "card/13.png", "4.png (2)"]
    assert (rows["zero.png"], rows["card/12.png"], rows["4.png (2)"]) == (
        "2",
        rows["2.png"],
        rows["1.png"],
    )
    before = contents(Path("run"))
    assert clust("update", "run", "in") == 0
    assert contents(Path("run")) == before
    Path("both").mkdir()
    for folder in ("in", "card"):
        shutil.move(folder, "both")
    assert clust("export", "run", "out", "--input", "both/in") == 0
    assert "Exported 15 of 15" in capsys.readouterr().out


def table(points, start=0):
    return pd.DataFrame(points[:, :3].round(3), columns=[*"abc"]).assign(
        key=lambda f: "k" + (f.index + start).astype(str)
    )


@pytest.mark.parametrize("flags", [(), ("--id", "key")])
def test_a_table_can_grow_or_gain_a_second_file(flags):
    first, second, third = table(OLD), table(NEW[:15], 150), table(NEW[15:30], 165)
    first.to_csv("t.csv", index=False)
    assert clust("pipeline", "t.csv", "-k", 3, *flags, "--out", "run") == 0
    second.to_csv("more.csv", index=False, sep=";")
    pd.concat([third, first.drop(7)]).to_csv("t.csv", index=False)
    for file in ("more.csv", "t.csv", "more.csv"):
        assert clust("update", "run", file) == 0
    assert load("run").labels_.tolist() == [*OLD_TRUTH, *NEW_TRUTH[:30]]
    assert clust("export", "run", "out") == 0
    exported = pd.read_csv("out/clustered.csv").set_index("key")["cluster"]
    truth = np.concatenate([OLD_TRUTH, NEW_TRUTH[:30]])
    assert exported.to_dict() == {f"k{at}": truth[at] for at in range(180) if at != 7}


def test_rows_that_repeat_by_nature_are_added(model):
    frame = pd.DataFrame({"a": ["x", "y"] * 20, "b": ["p", "q"] * 20})
    model = Pipeline(n_clusters=2).fit(frame)
    assert len(model.update(frame[:5]).labels_) == 45
    assert model.labels_[40:].tolist() == model.labels_[:5].tolist()


def test_an_edit_during_the_encoding_is_kept(model, monkeypatch):
    from clust.corrections.edits import Rename
    from clust.jobs import predicting

    model.save("run")
    np.save("new.npy", NEW)
    viewer, real = Editor(Path("run")), predicting.encode_new
    monkeypatch.setattr(
        predicting, "encode_new", lambda *a: viewer.apply(Rename(0, "a")) and real(*a)
    )
    assert clust("update", "run", "new.npy") == 0
    assert viewer.apply(Rename(3, "b")).after.names == {0: "a", 3: "b"}
    assert len(viewer.run.names) == 213


def test_format_1_can_be_updated(tmp_path):
    fixtures = Path(__file__).parents[2] / "fixtures/format_1"
    before = load(shutil.copytree(fixtures / "run", "run")).labels_
    rows = pd.read_csv(fixtures / "table.csv")[:9]
    rows[rows.select_dtypes("number").columns[0]] += 0.01
    rows.to_csv("new.csv", index=False)
    assert clust("update", "run", "new.csv") == 0
    assert load("run").labels_.tolist() == [*before, *before[:9]]


def test_other_items_are_refused(model):
    with pytest.raises(InputError, match="fitted on 32 features"):
        model.update(NEW[:, :5])
    assert clust("update", "nowhere", "x.npy") == 2
    assert not list(Path().iterdir())


def test_a_batch_with_nothing_new_has_next_to_no_flags():
    for seed in (0, 8, 14, 36):
        points = blobs([100, 100], width=4, seed=seed)[0]
        model = Pipeline(n_clusters=2).fit(points[::2])
        assert model.predict_frame(points[1::2])["novel"].sum() <= 4


@pytest.mark.slow
def test_an_update_that_is_killed_loses_no_edit_and_can_be_repeated(model, monkeypatch):
    model.edit(rename={0: "first"}, move={0: 1})
    np.save("new.npy", NEW)
    replace = os.replace
    for last in range(1, 10, 2):
        model.save(run := f"run{last}")
        calls = itertools.count(1)

        def dying(*paths, calls=calls, last=last):
            if next(calls) >= last:
                raise KeyboardInterrupt
            replace(*paths)

        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", dying)
            patch.setattr(os, "rename", dying)
            assert clust("update", run, "new.npy") == 130
        assert load(run).labels_[:150].tolist() == model.labels_.tolist()
        assert clust("update", run, "new.npy") == 0
        assert (len(load(run).labels_), load(run).names_[0]) == (150 + len(NEW), "first")


@pytest.mark.parametrize("seed", range(3))
def test_lone_strays_stay_out_of_a_proposed_cluster(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.normal(size=(8, 256))
    kinds[3:] += 0.4 * rng.normal(size=256)  # All that is new is a little alike.

    def items(counts):
        return np.repeat(kinds, counts, axis=0) + 0.6 * rng.normal(size=(sum(counts), 256))

    model = Pipeline(n_clusters=3, distance="cosine").fit(items([40] * 3 + [0] * 5))
    model.update(items([0] * 3 + [10] + [1] * 4))
    assert model.labels_[120:130].tolist() == [3] * 10
    assert model.unsure_[120:].tolist() == [False] * 10 + [True] * 4


def test_a_recut_does_not_file_new_kinds_in_silence(model):
    more_than_were_there = np.vstack([NEW, blobs([0, 0, 0, 120], seed=4)[0]])
    with pytest.warns(UserWarning, match="starts from the fit"):
        recut = model.update(more_than_were_there).recut(2)
    assert recut.n_clusters_ == 2
    assert recut.unsure_[180:].all()
    assert not recut.unsure_[:150].any()


@pytest.mark.parametrize("way", ["second file", "other size", "grown at the front"])
def test_an_array_of_pictures_is_still_exported_after_an_update(way):
    rng = np.random.default_rng(0)
    old = rng.integers(0, 256, (20, 40, 40), np.uint8)
    new = rng.integers(0, 256, (4, *[48 if way == "other size" else 40] * 2), np.uint8)
    np.save("old.npy", old)
    assert clust("pipeline", "old.npy", "--encoder", "pixels", "-k", 2, "--out", "run") == 0
    np.save("new.npy", np.concatenate([new, old]) if way == "grown at the front" else new)
    assert clust("update", "run", "new.npy") == 0
    assert clust("export", "run", "sorted") == 0
    for number, pixels in enumerate([*old, *new]):
        (file,) = Path("sorted").glob(f"*/{number}.png")
        assert np.array_equal(np.asarray(Image.open(file))[..., 0], pixels)


def test_a_kind_that_cannot_be_joined_refuses_a_second_file(monkeypatch):
    monkeypatch.setattr(Vectors, "joined", Items.joined)
    for name, rows in {"old": OLD, "new": NEW, "all": np.vstack([OLD, NEW])}.items():
        np.save(name, rows)
    model = Pipeline(n_clusters=3).fit("old.npy")
    with pytest.raises(InputError, match=r"Add the new ones to .*old\.npy"):
        model.update("new.npy")
    assert model.update("all.npy").export("sorted") == len(OLD) + len(NEW)
