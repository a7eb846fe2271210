import errno
import shutil

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import (
    BY_PIXELS,
    ODD_NAMES,
    blobs,
    clust,
    contents,
    picture,
    read_rows,
    write_pictures,
)

from clust import Pipeline, load
from clust.escaping import text_cell
from clust.inputs.reading import read_input

SAME_NAMES = [f"{folder}/{name}" for folder in "abc" for name in ("x.png", "X.png", "x_2.png")]


@pytest.fixture
def photos(tmp_path):
    folder = write_pictures(tmp_path / "in", ODD_NAMES + SAME_NAMES)
    assert clust("pipeline", folder, *BY_PIXELS, "--out", tmp_path / "run") == 0
    return folder


@pytest.mark.parametrize("flags", [(), ("--link",)])
def test_every_picture_lands_in_its_cluster(photos, tmp_path, flags):
    before, out = contents(photos), tmp_path / "out"
    assert clust("export", tmp_path / "run", out, *flags) == 0
    model, files = load(tmp_path / "run"), list(out.glob("*/*"))
    assert {(file.parent.name, file.read_bytes()) for file in files} == {
        (f"cluster_{cluster}", before[item])
        for item, cluster in zip(model.items_, model.labels_, strict=True)
    }
    assert len({str(file).lower() for file in files}) == len(before)
    assert {file.name for file in files} >= set(ODD_NAMES)
    assert {file.is_symlink() for file in files} == {bool(flags)}
    assert contents(photos) == before
    listing = read_rows(out / "items.csv")
    assert [r["item"] for r in listing] == [
        r["item"] for r in read_rows(tmp_path / "run/labels.csv")
    ]
    for row in listing:
        if "\\xff" not in row["item"]:
            assert (out / row["file"]).read_bytes() == (photos / row["item"]).read_bytes()


def test_a_folder_that_holds_anything_is_refused(photos, tmp_path, capsys):
    before = contents(tmp_path)
    for target in (photos, tmp_path / "run", photos / "-rf.png"):
        assert clust("export", tmp_path / "run", target) == 2
    assert "is not empty" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_an_export_inside_the_input_is_not_read_as_input(photos, tmp_path):
    names = read_input(photos).names
    assert clust("export", tmp_path / "run", photos / "sorted") == 0
    assert read_input(photos).names == names


def test_a_moved_input_is_checked_picture_by_picture(photos, tmp_path, capsys):
    moved, command = photos.rename(tmp_path / "moved"), ("export", tmp_path / "run", tmp_path / "o")
    assert clust(*command) == 2
    assert "say where with --input" in capsys.readouterr().err
    assert clust(*command, "--input", tmp_path) == 2
    assert not (tmp_path / "o").exists()
    (moved / "a/x.png").unlink()
    picture(100).save(moved / "b/x.png")
    assert clust(*command, "--input", moved) == 0
    assert capsys.readouterr().err.count("Left out") == 2
    lacking = [row["item"] for row in read_rows(tmp_path / "o/items.csv") if not row["file"]]
    assert lacking == ["a/x.png", "b/x.png"]


def test_a_full_disk_is_named_and_the_export_resumes(photos, tmp_path, monkeypatch, capsys):
    def full(_, path):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copy2", full)
        assert clust("export", tmp_path / "run", tmp_path / "out") == 1
    assert "No space left on device. The same command resumes" in capsys.readouterr().err
    assert b"half" not in contents(tmp_path / "out").values()
    assert clust("export", tmp_path / "run", tmp_path / "out") == 0
    assert len(list((tmp_path / "out").glob("*/*"))) == len(contents(photos))


def test_a_table_keeps_its_cells_and_gains_the_cluster(tmp_path, capsys):
    lines = [
        f"{at:03};-{at % 2 * 50 + at / 50:.2f};old;=A{at}".replace(".", ",") for at in range(30)
    ]
    (table := tmp_path / "t.csv").write_text("\n".join(["id;size;cluster;@note", *lines]))
    assert clust("pipeline", table, "-k", 2, "--out", tmp_path / "run") == 0
    assert clust("export", tmp_path / "run", tmp_path / "out") == 0
    rows = read_rows(tmp_path / "out/clustered.csv")
    labels = [row["cluster"] for row in read_rows(tmp_path / "run/labels.csv")]
    assert [row.pop("cluster_2") for row in rows] == labels
    assert {row.pop("cluster_name") for row in rows} == {*load(tmp_path / "run").names_.values()}
    assert rows[1] == {"id": "001", "size": "-50,02", "cluster": "old", "'@note": "'=A1"}
    table.write_text("\n".join(["id;size;cluster;@note", *reversed(lines)]))
    assert clust("export", tmp_path / "run", tmp_path / "again") == 2
    assert "has changed since" in capsys.readouterr().err


def test_parquet_stays_parquet(tmp_path):
    frame = pd.DataFrame(blobs([10, 10], width=2)[0], columns=["a", "b"]).assign(note="=1")
    frame.to_parquet(tmp_path / "t.parquet")
    (model := Pipeline(n_clusters=2).fit(tmp_path / "t.parquet")).save(tmp_path / "run")
    assert clust("export", tmp_path / "run", tmp_path / "out") == 0
    exported = pd.read_parquet(tmp_path / "out/clustered.parquet")
    names = [model.names_[cluster] for cluster in model.labels_]
    pd.testing.assert_frame_equal(exported, frame.assign(cluster=model.labels_, cluster_name=names))


def test_arrays_are_split_into_arrays_or_pictures(tmp_path):
    np.save(tmp_path / "v.npy", points := blobs([12, 8])[0])
    np.save(tmp_path / "p.npy", pixels := np.stack([picture(seed) for seed in range(8)]))
    for name, flags in (("v", ("-k", 2)), ("p", BY_PIXELS)):
        run = tmp_path / f"{name}-run"
        assert clust("pipeline", tmp_path / f"{name}.npy", *flags, "--out", run) == 0
        assert clust("export", run, tmp_path / name, "--link") == 2
        assert clust("export", run, tmp_path / name) == 0
    assert (np.load(tmp_path / "v/cluster_1.npy") == points[12:]).all()
    file = tmp_path / "p" / read_rows(tmp_path / "p/items.csv")[5]["file"]
    assert (np.asarray(read_input(file).items.open(0)) == pixels[5]).all()


@pytest.mark.parametrize("cell", ["=1+1", " =1", "+A1", "-1+cmd|x", "@SUM(1)", "\t=1", "-2-3"])
def test_formulas_are_disarmed(cell):
    assert text_cell(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["-1.5", "+3", "-1,5", "-2e-3", "-12 %", "-", "a=b", ""])
def test_numbers_and_plain_text_are_left_alone(cell):
    assert text_cell(cell) == cell


def test_a_run_inside_its_input_does_not_mention_itself(photos, capsys):
    assert clust("pipeline", photos, *BY_PIXELS, "--out", photos / "run") == 0
    assert "partial" not in capsys.readouterr().out
