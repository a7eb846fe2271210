import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFont
from tests.fixtures.results import BY_PIXELS, blobs, clust, picture, read_rows, write_pictures

from clust import Pipeline, Vectors
from clust.api.features import Features
from clust.inputs.images.files import ImageFiles
from clust.inputs.images.same_picture import SamePicture
from clust.vectors.copies import Lookalikes
from clust.vectors.distinct import distinct_rows


def same_picture(images):
    return SamePicture(images.digest, images.glimpse, images.open)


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
            "saved.jpg": "a04.png",
            "larger.webp": "a04.png",
        }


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
            tmp_path / f"{step:02}.png"
        )
    found = Pipeline(encoder="pixels", n_clusters=1).fit(tmp_path).duplicate_of_
    assert (found >= 0).any()
    assert all(item - first <= 1 for item, first in enumerate(found) if first >= 0)
