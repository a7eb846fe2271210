"""Bringing an export up to date, resuming one, and taking the user's changes to it."""

import itertools
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from tests.fixtures.results import blobs, clust, contents, write_pictures

from clust import InputError, Pipeline, load
from clust.corrections.edits import Suggest
from clust.jobs.editing import Editor

#: Even numbers are in one cluster, and odd ones in the other.
NAMES = [f"{number}.png" for number in range(7)]
FIRST = {f"cluster_{number % 2}/{number}.png" for number in range(7)}


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fitted = Pipeline(encoder="pixels", n_clusters=2).fit(write_pictures(tmp_path / "in", NAMES))
    fitted.save("run")
    fitted.export("out")
    return fitted


def files(folder="out"):
    return {name for name in contents(Path(folder)) if "/" in name}


def test_corrections_move_the_copies_and_nothing_else(model):
    Path("out/cluster_1/notes.txt").write_text("mine")
    Path("out/Reds").mkdir()
    Path("out/Reds/2.png").write_text("mine too")
    Path("out/cluster_0/4.png").write_text("retouched")
    Path("in/0.png").unlink()
    copy = Path("out/cluster_1/3.png").stat().st_ino
    model.edit(move={"3.png": 0}, rename={0: "Reds", 1: "a/b: c?"})
    with pytest.warns(UserWarning, match="cluster_0/4.png was changed"):
        assert model.export("out") == 7
    moved = {"Reds/0.png", "Reds/2_2.png", "Reds/3.png", "Reds/4.png", "Reds/6.png"}
    mine = {
        "cluster_1/notes.txt": b"mine",
        "Reds/2.png": b"mine too",
        "cluster_0/4.png": b"retouched",
    }
    assert files() == {*moved, "a b c/1.png", "a b c/5.png", *mine}
    assert mine.items() <= contents(Path("out")).items()
    assert Path("out/Reds/3.png").stat().st_ino == copy
    before = files()
    model.export("out")
    assert files() == before


@pytest.mark.parametrize(
    "name", ["CON", "..", "unsure", "cluster_0", "run.json", "\u732b" * 99, "-rf"]
)
def test_any_name_gives_a_folder_of_its_own(model, name):
    model.edit(rename={1: name})
    model.export("out")
    (folder,) = {Path(file).parent.name for file in files()} - {"cluster_0"}
    assert folder.startswith("cluster_1") or folder in ("\u732b" * 26, "rf")


def test_a_kill_at_any_step_is_resumed(model, monkeypatch):
    model.edit(move={"3.png": 0}, rename={1: "Blues"})
    model.export("whole")
    shutil.copytree("out", "earlier")
    for step, is_fresh in itertools.product(range(0, 14, 2), (True, False)):
        shutil.rmtree("out")
        if not is_fresh:
            shutil.copytree("earlier", "out")
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            calls = itertools.count()
            for name in ("rename", "replace"):
                real = getattr(Path, name)

                def fatal(*paths, real=real, calls=calls, step=step):
                    return os._exit(9) if next(calls) == step + 1 else real(*paths)

                monkeypatch.setattr(Path, name, fatal)
            try:
                model.export("out")
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        model.export("out")
        now, whole = contents(Path("out")), contents(Path("whole"))
        assert now | {".export.jsonl": b""} == whole | {".export.jsonl": b""}


def test_a_rearranged_export_is_taken(capsys):
    clust("edit", "run", "--move", "6.png=1")
    Path("out/cluster_0/0.png").rename("out/cluster_1/zero.png")
    Path("out/Best").mkdir()
    Path("out/cluster_0/2.png").rename("out/Best/2.png")
    Path("out/cluster_1").rename("out/Blues")
    assert clust("export", "run", "out") == 2
    assert "You renamed a folder of out to Blues" in capsys.readouterr().err
    assert clust("edit", "run", "--from", "out") == 0
    model = load("run")
    assert model.labels_.tolist() == [1, 1, 2, 1, 0, 1, 1]
    assert model.names_ == {1: "Blues", 2: "Best"}
    assert clust("export", "run", "out") == 0
    blues = {f"Blues/{name}.png" for name in ("zero", 1, 3, 5, 6)}
    assert files() == {"Best/2.png", "cluster_0/4.png", *blues}


def test_a_move_that_the_run_has_not_taken_is_left_alone(model):
    Path("out/cluster_0/0.png").rename("out/cluster_1/0.png")
    with pytest.warns(UserWarning, match="You moved 1 file"):
        model.export("out")
    assert files() == FIRST - {"cluster_0/0.png"} | {"cluster_1/0.png"}
    assert model.edit(from_="out").moves == [("0.png", 0, 1)]


def test_an_export_without_a_ledger_is_known_by_its_content(model):
    Path("out/.export.jsonl").unlink()
    model.edit(merge=[0, 1])
    model.export("out")
    assert files() == {f"cluster_0/{name}" for name in NAMES}
    assert sorted(path.name for path in Path("out").glob("[!.]*")) == [
        "cluster_0",
        "items.csv",
        "run.json",
    ]


def test_links_become_copies_when_copies_are_asked_for(model):
    model.export("links", link=True)
    model.export("links")
    assert files("links") == FIRST
    assert not any(Path("links", file).is_symlink() for file in FIRST)


def test_an_export_of_other_items_is_refused_and_whole_files_are_renewed():
    np.save("v.npy", blobs([12, 8, 6])[0])
    other = Pipeline(n_clusters=3).fit("v.npy")
    with pytest.raises(InputError, match="export of other items"):
        other.export("out")
    other.export("arrays")
    Path("arrays/cluster_1.npy").write_text("mine")
    other.edit(merge=[1, 2])
    with pytest.warns(UserWarning, match="the new one is cluster_1_2.npy"):
        other.export("arrays")
    assert len(np.load("arrays/cluster_1_2.npy")) == 14
    assert Path("arrays/cluster_1.npy").read_text() == "mine"
    assert not Path("arrays/cluster_2.npy").exists()


@pytest.mark.parametrize(
    ("folder", "name"),
    [("Colours/cluster_0 reds", None), ("reds", "reds"), ("2019/Reds #1!", "Reds #1!")],
)
def test_a_folder_stays_where_and_as_the_user_has_it(folder, name):
    Editor(Path("run")).apply(Suggest({0: "reds"}))
    clust("export", "run", "out")
    os.renames("out/cluster_0 reds", f"out/{folder}")
    for _ in range(2):
        assert clust("edit", "run", "--from", "out", "--move", "1.png=0") == 0
        assert clust("export", "run", "out") == 0
    assert load("run").run_.clusters.given.get(0) == name
    assert files() == {f"{'cluster_1' if n in (3, 5) else folder}/{n}.png" for n in range(7)}


def test_a_copy_that_was_set_aside_stays_there_until_it_is_moved_in_the_run(model):
    Path("out/cluster_0/0.png").rename("out/0.png")
    os.renames("out/cluster_0/2.png", "out/unsure/2.png")
    for _ in range(2):
        assert not model.edit(from_="out").moves
        model.export("out")
    assert files() == FIRST - {"cluster_0/0.png", "cluster_0/2.png"} | {"unsure/2.png"}
    model.edit(move={"0.png": 1})
    model.export("out")
    assert "cluster_1/0.png" in files()
