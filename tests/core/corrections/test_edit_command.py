import errno
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import BY_PIXELS, blobs, clust, read_rows, write_pictures

from clust import ClustWarning, InputError, Pipeline, load
from clust.corrections.edits import Merge
from clust.jobs.editing import Editor

POINTS, TRUTH = blobs([12, 10, 8])


@pytest.fixture(scope="module")
def model():
    return Pipeline(n_clusters=3).fit(POINTS)


@pytest.fixture(autouse=True)
def run(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("run")


def listed():
    return [int(row["cluster"]) for row in read_rows("run/labels.csv")]


def test_options_apply_as_one_step_that_can_be_undone(capsys):
    options = [
        "--merge",
        "1,2",
        "--move",
        "0=new",
        "--move",
        "1=Odd",
        "--move",
        "2=odd",
        "--rename",
        "3=a=b",
    ]
    assert clust("edit", "run", *options) == 0
    assert listed() == [3, 4, 4] + [0] * 9 + [1] * 18
    assert load("run").names_ == {3: "a=b", 4: "Odd"}
    capsys.readouterr()
    assert clust("edit", "run") == 0
    assert "  4          2  Odd\n\n1. Merged cluster 2 into" in capsys.readouterr().out
    assert clust("edit", "run", "--undo") == 0
    assert listed() == TRUTH.tolist()


def test_a_preview_lists_the_followers_and_changes_nothing(capsys):
    clust("edit", "run", "--merge", "0,2")
    assert (
        clust("edit", "run", "--move", "22=Third", "--move", "23=Third", "--teach", "--preview")
        == 0
    )
    assert capsys.readouterr().out.count("cluster 0 > Third") == 8
    assert set(listed()) == {0, 1}


def test_python_edits_in_memory_until_it_saves():
    model = load("run")
    assert model.edit(move={0: 2}, preview=True).moves == [("0", 0, 2)]
    assert model.labels_[0] == 0
    model.edit(merge=[0, 1], rename={0: "both"})
    model.edit(merge=[["both", 2]], split="both")
    model.edit(undo=True)
    assert (model.n_clusters_, model.names_, load("run").n_clusters_) == (2, {0: "both"}, 3)
    model.save("run", overwrite=True)
    assert listed() == [0] * 22 + [2] * 8
    assert load("run").edit(redo=True).summary.startswith("Redone: Merged cluster 2")


SAVINGS = {
    "as it was": lambda frame: frame.to_csv("mine.csv", index=False),
    "semicolons": lambda frame: frame.to_csv("mine.csv", index=False, sep=";", decimal=","),
    "UTF-16, capitals, shuffled": lambda frame: (
        frame.rename(columns=str.upper)
        .sample(frac=1, random_state=0)
        .to_csv("mine.csv", index=False, sep="\t", encoding="utf-16")
    ),
    "only the changes": lambda frame: frame.iloc[[0, 1, *range(22, 30)], :2].to_csv("mine.csv"),
}


@pytest.mark.parametrize("save", SAVINGS.values(), ids=SAVINGS)
def test_an_edited_labels_file_is_taken_however_it_was_saved(save):
    frame = pd.read_csv("run/labels.csv", dtype={"cluster": object})
    frame.loc[[0, 1, 2], "cluster"] = ["1.0", "7", ""]
    frame.loc[22:, "cluster"] = "Caf\u00e9s"
    save(frame)
    assert clust("edit", "run", "--from", "mine.csv") == 0
    assert listed() == [1, 7] + [0] * 10 + [1] * 10 + [2] * 8
    assert load("run").names_ == {2: "Caf\u00e9s"}
    assert np.flatnonzero(load("run").run_.clusters.placed).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item,cluster\n0,1\n99,1\n", "No single item is called '99'"),
        ("item,cluster\n0,1\n0,2\n", "puts 0 both in 1 and in 2"),
        ("item,cluster\n0,-1\n1,2\n", "lies from 0"),
        ("a,b,c\n0,1,2\n1,2,3\n", "needs the columns item and cluster"),
    ],
)
def test_a_faulty_file_names_its_cause_and_changes_nothing(tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        load("run").edit(from_="mine.csv")


@pytest.mark.parametrize(
    "options", ["--move 3", "--move 3=9", "--rename =a", "--undo --split 0", "--teach", "--merge 1"]
)
def test_a_faulty_command_is_refused(options):
    assert clust("edit", "run", *options.split()) == 2
    assert not load("run").run_.log.done


def test_items_are_found_by_path_or_by_a_file_name_of_their_own(tmp_path):
    write_pictures(tmp_path / "in", ["a/x.png", "b/x.png", "a/caf\u00e9.png", "b/=y.png"])
    shutil.rmtree("run")
    clust("pipeline", "in", *BY_PIXELS, "--out", "run")
    model = load("run")
    spellings = {"in/b/x.png": "z", "CAFE\u0301.png": "z", "b\\=y.png": "z"}
    moved = model.edit(move=spellings).moves
    assert {item for item, _, _ in moved} == {"b/x.png", "a/caf\u00e9.png", "b/=y.png"}
    with pytest.raises(InputError, match="No single item"):
        model.edit(move={"x.png": 0})


def test_a_disk_without_flock_takes_edits_and_a_new_run(model, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    model.save("run", overwrite=True)
    assert clust("edit", "run", "--merge", "0,1") == 0
    assert set(listed()) == {0, 2}


def test_listing_brings_in_an_edit_that_a_kill_left_only_in_the_log():
    Editor(Path("run")).apply(Merge([0, 1]))
    assert set(listed()) == {0, 1, 2}
    assert clust("edit", "run") == 0
    assert set(listed()) == {0, 2}
    assert "Merged cluster 1" in Path("run/report.html").read_text()


def test_whoever_opens_a_run_hears_of_an_edited_labels_file(capsys):
    pd.read_csv("run/labels.csv").assign(cluster=0).to_csv("run/labels.csv", index=False)
    with pytest.warns(ClustWarning, match="--from run/labels.csv"):
        load("run")
    np.save("new.npy", POINTS)
    for command in ("edit run", "report run", "predict run new.npy --out new.csv"):
        assert clust(*command.split()) == 0
        assert "--from run/labels.csv" in capsys.readouterr().err


def test_an_edited_clusters_file_is_never_lost():
    pd.read_csv("run/clusters.csv").assign(name=[*"abc"]).to_csv("run/clusters.csv", index=False)
    with pytest.warns(ClustWarning, match="--from run/clusters.csv"):
        load("run")
    assert clust("edit", "run", "--move", "0=1") == 0
    assert clust("edit", "run", "--from", "run/clusters-1.csv") == 0
    assert load("run").names_ == dict(enumerate("abc"))
    assert not Path("run/clusters-2.csv").exists()


def test_a_name_may_be_a_year_or_hold_a_comma():
    clust("edit", "run", "--rename", "0=2019", "--rename", "1=rose, red", "--rename", "2=rose")
    Path("mine.csv").write_text("item,cluster\n12,2019\n")
    assert clust("edit", "run", "--from", "mine.csv", "--move", "13=2019") == 0
    assert listed() == [0] * 14 + [1] * 8 + [2] * 8
    assert clust("edit", "run", "--merge", "Rose, red,2019") == 0
    assert listed() == [1] * 22 + [2] * 8


def test_an_edited_name_beside_an_unedited_cluster_is_not_ignored():
    (model := load("run")).edit(rename={0: "first", 1: "second"})
    frame = model.items_frame()
    frame.loc[0, "cluster"] = 1
    frame.to_csv("mine.csv")
    assert [len(model.edit(from_="mine.csv").moves) for _ in range(2)] == [1, 0]
    frame.loc[1, "name"] = "second"
    frame.to_csv("mine.csv")
    with pytest.raises(InputError, match="puts 1 both in first and in second"):
        model.edit(from_="mine.csv")


def test_python_refuses_other_forms_plainly():
    (model := load("run")).edit(rename={0: "first"})
    model.edit(rename={0: None})
    assert not model.names_
    for wrong in (
        {"from_": model.items_frame()},
        {"move": {"best": [0, 1]}},
        {"move": [0, 1]},
        {"rename": "x"},
    ):
        with pytest.raises(InputError, match="move"):
            model.edit(**wrong)


def test_a_split_is_not_spent_on_a_few_items_that_were_moved_in():
    model = Pipeline(n_clusters=5).fit(blobs([30, 25, 20, 15, 10])[0])
    for pair, others in (([0, 1], [55, 75, 90]), ([2, 3], [0, 30, 90]), ([0, 3], [30, 55, 90])):
        model.edit(merge=pair, move=dict.fromkeys(others, pair[0]))
        change = model.edit(split=pair[0], preview=True)
        model.edit(undo=True)
        assert set(change.items) - {*others} == set(np.flatnonzero(model.labels_ == pair[1]))
