import os

import pytest
from PIL import Image

from clust.errors import InputError
from clust.inputs.reading import read_input


def put(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), "red").save(root / name, "PNG")


def test_pictures_come_in_the_order_of_their_paths(tmp_path):
    names = ["-a.JPG", "=1+1.png", "b/no extension", "b/z.dat", 'c,"#&<\n.png', "é😀.HEIC"]
    names.append(os.fsdecode(b"\xff.png"))
    put(tmp_path, *names)
    dataset = read_input(tmp_path)
    assert dataset.names == sorted(names)
    assert len(list(dataset.items.read(lambda picture: picture))) == len(names)
    assert dataset.path == tmp_path


def test_clutter_and_run_folders_are_no_input(tmp_path):
    put(tmp_path, "a.png", "._a.png", ".cache/b.png", "__MACOSX/c.png", "@eaDir/d.png", "Thumbs.db")
    put(tmp_path, "runs/1/map.png", "runs/2.partial/checkpoints/map.png", "raw.NEF")
    (tmp_path / "runs/1/run.json").write_text('{"versions": {"clust-framework": "1"}}')
    (tmp_path / "notes.txt").write_text("words")
    os.mkfifo(tmp_path / "pipe")
    dataset = read_input(tmp_path)
    assert dataset.names == ["a.png"]
    assert dataset.skipped == [
        ("pipe", "not a regular file"),
        ("raw.NEF", ".nef pictures are not supported"),
    ]
    assert dataset.notes == [
        "Files that are not images were left out: 1 .txt.",
        "Run folders were left out: runs/1, runs/2.partial.",
    ]


def test_links_are_followed_once(tmp_path):
    put(tmp_path, "in/real/a.png", "out/b.png", "beside.png")
    links = {"again": "real", "real/loop": "..", "up": "..", "far": "../out", "gone.png": "no"}
    for name, target in (links | {"c.png": "real/a.png", "self.png": "self.png"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    dataset = read_input(tmp_path / "in")
    assert dataset.names == ["c.png", "far/b.png", "real/a.png"]
    assert list(dict(dataset.skipped)) == ["again", "gone.png", "real/loop", "self.png", "up"]


@pytest.mark.parametrize("above", ["", "train/"])
def test_labels_come_from_folders(tmp_path, above):
    put(tmp_path, f"{above}cat/1.png", f"{above}cat/old/2.png", f"{above}dog/1.png", "z.png")
    dataset = read_input(tmp_path, labels="folders")
    assert dataset.truth.tolist() == [0, 0, 1, -1]
    assert dataset.class_names == ["cat", "dog"]


def test_a_list_of_paths_keeps_its_order(tmp_path):
    put(tmp_path, "x/b.png", "y/a.png")
    dataset = read_input([tmp_path / "y/a.png", str(tmp_path / "x/b.png")], labels="folders")
    assert dataset.names == ["y/a.png", "x/b.png"]
    assert dataset.truth.tolist() == [1, 0]


def test_one_picture_is_an_input(tmp_path):
    put(tmp_path, "a.png")
    dataset = read_input(tmp_path / "a.png")
    assert dataset.names == ["a.png"]
    assert dataset.items.open(0).size == (4, 4)


def test_mistakes_name_their_cause(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        read_input(tmp_path)
    put(tmp_path, "a.png")
    with pytest.raises(InputError, match="subfolder per class"):
        read_input(tmp_path, labels="folders")
    with pytest.raises(InputError, match="not from 'kind'"):
        read_input(tmp_path, labels="kind")
    with pytest.raises(InputError, match=r"b\.png is missing"):
        read_input([tmp_path / "b.png"])


@pytest.mark.parametrize("text", ["{}", "[1]", "", '{"format": 1, "versions": {"other": 2}}'])
def test_another_program_s_files_hide_no_pictures(tmp_path, text):
    put(tmp_path, "race/a.png", "scans.partial/b.png")
    (tmp_path / "race/run.json").write_text(text)
    assert read_input(tmp_path).names == ["race/a.png", "scans.partial/b.png"]
