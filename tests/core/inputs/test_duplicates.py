import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps
from tests.fixtures.results import BY_PIXELS, blobs, clust, picture, read_rows, write_pictures

from clust import Pipeline, Vectors, load
from clust.api.features import Features
from clust.inputs import images
from clust.inputs.images.files import ImageFiles
from clust.inputs.images.same_picture import Comparison
from clust.inputs.images.scenes import Scene
from clust.vectors.copies import Lookalikes
from clust.vectors.distinct import distinct_rows

PHOTOGRAPHS = Path(images.__file__).with_name("photographs")


def same_picture(files):
    return Comparison(files).same


def repeats(values):
    rows = distinct_rows(values)
    found = Vectors(values).originals(Lookalikes(Features(values[rows.first]).space, rows))
    return {item: first for item, first in enumerate(found.tolist()) if first >= 0}


def test_equal_and_nearly_equal_vectors_point_at_the_first():
    points, _ = blobs([200] * 3)
    points[[300, 500]] = points[7] + 1e-3
    points[400], points[20] = points[9], points[450].astype(np.float16)
    assert repeats(points) == {300: 7, 500: 7, 400: 9, 450: 20}


def test_every_row_may_have_a_near_copy():
    points, _ = blobs([100] * 2)
    assert repeats(np.vstack([points, points + 1e-4])) == {200 + at: at for at in range(200)}


@pytest.mark.parametrize(
    "values",
    [
        blobs([3000], width=1)[0],
        blobs([3000], width=2)[0],
        blobs([3000], width=2)[0] @ np.random.default_rng(0).normal(size=(2, 64)),
        blobs([4] * 50)[0],
        np.vstack([blobs([300] * 2)[0], blobs([8])[0] + 500]),
        np.vstack([blobs([300] * 2)[0], blobs([40])[0] / 100]),
    ],
    ids=["line", "plane", "plane in 64 dimensions", "tiny groups", "small group", "tight group"],
)
def test_close_vectors_are_not_duplicates(values):
    assert repeats(values) == {}


def test_table_rows_must_agree_in_all_but_a_serial_number():
    points, _ = blobs([30, 30], width=2)
    frame = pd.DataFrame({"id": range(60), "a": points[:, 0], "b": points[:, 1]})
    frame["name"] = [f"person {number}" for number in range(60)]
    frame.loc[[10, 11, 12], ["a", "b", "name"]] = frame.loc[3, ["a", "b", "name"]].to_numpy()
    frame.loc[11, "name"] = "somebody else"
    frame.loc[12, "a"] += 0.001
    found = Pipeline().fit(frame).duplicate_of_
    assert {at: found[at] for at in np.flatnonzero(found >= 0)} == {10: 3}


def test_copies_of_pictures_are_found_when_fitting_and_predicting(tmp_path):
    folder = write_pictures(tmp_path / "in", [f"a{number:02}.png" for number in range(60)])
    shutil.copy(folder / "a03.png", folder / "same.png")
    picture(4).save(folder / "saved.jpg", quality=80)
    picture(4, (200, 150)).save(folder / "larger.webp", quality=90)
    (folder / "a00-broken.png").write_text("skipped, so that positions shift")
    assert clust("pipeline", folder, *BY_PIXELS, "--out", tmp_path / "run") == 0
    assert clust("predict", tmp_path / "run", folder, "--out", tmp_path / "new.csv") == 0
    for file in ("run/labels.csv", "new.csv"):
        found = {row["item"]: row["duplicate_of"] for row in read_rows(tmp_path / file)}
        assert {item: first for item, first in found.items() if first} == {
            "same.png": "a03.png",
            "saved.jpg": "larger.webp",
            "a04.png": "larger.webp",
        }


def test_the_best_copy_is_the_original(tmp_path):
    photo, camera = picture(0, (400, 300)), Image.Exif()
    camera[272] = "A camera"
    photo.resize((200, 150)).save(tmp_path / "a-small.png")
    photo.save(tmp_path / "b-rough.jpg", quality=60)
    photo.save(tmp_path / "c-saved.jpg", quality=98)
    photo.save(tmp_path / "d-taken.jpg", quality=90, exif=camera)
    picture(1).save(tmp_path / "e-other.png")
    model = Pipeline(encoder="pixels", n_clusters=1)
    assert model.fit(tmp_path).duplicate_of_.tolist() == [3, 3, 3, -1, -1]
    assert model.near_copy_of_.tolist() == [-1] * 5
    (tmp_path / "d-taken.jpg").unlink()
    assert model.fit(tmp_path).duplicate_of_.tolist() == [2, 2, -1, -1]


def test_pictures_that_only_look_alike_in_8_bits_are_not_duplicates(tmp_path):
    rng, grey = np.random.default_rng(0), np.asarray(picture(0).convert("L"))
    for at in range(2):
        dark = Image.fromarray(rng.integers(5, size=(64, 64), dtype=np.uint8))
        dark.save(tmp_path / f"dark{at}.jpg", quality=95)
        Image.fromarray(grey * np.uint16(256) + at).save(tmp_path / f"deep{at}.png")
        picture(2).save(tmp_path / f"film{at}.gif", save_all=True, append_images=[picture(3 + at)])
        blank = Image.new("L", (64, 64))
        blank.save(tmp_path / f"stack{at}.tif", save_all=True, append_images=[picture(7 + at)])
    model = Pipeline(encoder="pixels", n_clusters=1).fit(tmp_path)
    assert model.duplicate_of_.tolist() == [-1] * 10
    assert "Animations: 2" in model.messages_[1].text


def test_edited_copies_are_listed_apart(tmp_path):
    subjects = ["astronaut", "cat", "coffee", "coins", "rocket"]
    photos = [Image.open(PHOTOGRAPHS / f"{name}.jpg").convert("RGB") for name in subjects]
    marked = photos[3].copy()
    ImageDraw.Draw(marked).text((20, 90), "SAMPLE", "white", ImageFont.load_default(40))
    width, height = photos[0].size
    edits = [
        photos[0].crop((width // 20, 0, width, height * 19 // 20)),
        ImageOps.mirror(photos[1]),
        ImageEnhance.Brightness(photos[2]).enhance(1.4),
        marked,
        photos[4],
    ]
    (folder := tmp_path / "in").mkdir()
    for at, (photo, edit) in enumerate(zip(photos, edits, strict=True)):
        photo.save(folder / f"{at}.png", compress_level=1)
        edit.save(folder / f"{at}-copy.jpg", quality=90)
    assert clust("pipeline", folder, "--encoder", "pixels", "-k", 1, "--out", tmp_path / "run") == 0
    rows = read_rows(tmp_path / "run/labels.csv")
    near = {row["item"]: row["near_copy_of"] for row in rows if row["near_copy_of"]}
    assert near == {f"{at}-copy.jpg": f"{at}.png" for at in range(4)}
    assert [row["item"] for row in rows if row["duplicate_of"]] == ["4-copy.jpg"]
    assert load(tmp_path / "run").near_copy_of_.tolist() == [1, -1, 3, -1, 5, -1, 7, -1, -1, -1]


def test_a_crop_is_found_wherever_it_lies_and_another_scene_is_not():
    photo, other = (Image.open(PHOTOGRAPHS / f"{name}.jpg") for name in ("astronaut", "coffee"))
    for box in [(0, 0, 0.65, 0.65), (0.3, 0.1, 1, 0.9), (0, 0.3, 1, 0.9)]:
        crop = Scene(ImageOps.mirror(photo.crop(tuple(np.multiply(box, photo.size * 2)))))
        assert crop.overlaps(Scene(photo))
        assert not crop.overlaps(Scene(other))


def invoice(total):
    page = Image.new("RGB", (850, 1100), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(16)
    for line in range(30):
        pen.text((70, 80 + 28 * line), f"Item {line}: the usual goods and terms", "black", font)
    pen.text((600, 980), f"Total {total}", "black", font)
    return page


def test_similar_pictures_are_not_duplicates(tmp_path):
    photo = picture(1, (480, 360))
    marked = photo.copy()
    marked.paste("black", (200, 200, 212, 212))
    pairs = [
        (photo, photo.crop((12, 0, 480, 351))),
        (photo, marked),
        (photo, ImageEnhance.Color(photo).enhance(0)),
        (invoice("1,250.00"), invoice("1,280.00")),
        (Image.new("RGB", (64, 64), (200, 60, 60)), Image.new("RGB", (64, 64), (60, 131, 60))),
    ]
    for pair in pairs:
        for name, image in zip("ab", pair, strict=True):
            image.save(tmp_path / name, "PNG", compress_level=1)
        assert not same_picture(ImageFiles(tmp_path, "ab"))(0, 1)


def test_a_slow_fade_does_not_chain_its_ends(tmp_path):
    for step in range(12):
        picture(0).point(lambda level, step=step: level + 6 * step).save(
            tmp_path / f"{step:02}.jpg", quality=95
        )
    found = Pipeline(encoder="pixels", n_clusters=1).fit(tmp_path).duplicate_of_
    assert (found >= 0).any()
    assert all(abs(item - first) <= 1 for item, first in enumerate(found) if first >= 0)
