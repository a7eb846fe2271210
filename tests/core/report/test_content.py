import base64
import dataclasses
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.fixtures.results import BY_PIXELS, blobs, clust, picture, write_pictures

from clust import Pipeline
from clust.api.messages import Message
from clust.inputs.images.in_memory import ImageArray
from clust.report import build_report, content
from clust.report.content import page_content


def page_data(path):
    return json.loads(re.search(r'application/json">(.*?)</script>', path.read_text(), re.S)[1])


def decoded(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))), float)


def test_a_later_page_has_pictures_only_while_they_are_unchanged(tmp_path):
    folder = write_pictures(tmp_path / "private-place" / "in", [f"{at}.png" for at in range(10)])
    run, page = tmp_path / "run", tmp_path / "run/report.html"
    assert clust("pipeline", folder, *BY_PIXELS, "--out", run) == 0
    assert "private-place" not in page.read_text()
    assert np.abs(decoded(page_data(page)["thumbnails"]["3"]) - picture(3)).mean() < 4

    picture(50).save(folder / "3.png")
    assert clust("recut", run, "-k", 3, "--out", tmp_path / "cut") == 0
    assert set(page_data(tmp_path / "cut/report.html")["thumbnails"]) == set("012456789")

    moved = folder.rename(tmp_path / "moved")
    for _ in range(2):
        assert clust("report", run) == 0
    assert page_data(page)["lacksInput"]
    assert page_data(page)["items"]["name"][3] == "3.png"
    assert [len(page_data(kept)["thumbnails"]) for kept in run.glob("report-*")] == [10]
    assert clust("report", run, "--input", tmp_path / "nowhere") == 2
    assert clust("report", run, "--input", moved) == 0
    assert len(page_data(page)["thumbnails"]) == 9


def test_thumbnails_are_upright(shared_data):
    run = Pipeline(encoder="pixels", n_clusters=1).fit(shared_data / "formats/exif").run_
    first, *others = map(decoded, page_content(run)["thumbnails"].values())
    assert len(others) == 3
    assert all(np.abs(other - first).mean() < 6 for other in others)


def test_a_card_names_the_columns_that_set_it_apart():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [120, 80])
    frame = pd.DataFrame(
        {
            "id": range(200),
            "noise": rng.normal(size=200),
            "income": np.where(rng.random(200) < 0.05, np.nan, 100 * group + rng.normal(size=200)),
            "town": np.array(["Oslo", "Rome"])[group],
            "joined": pd.to_datetime(900 * group + rng.integers(50, size=200), unit="D"),
            "empty": np.nan,
            "kind": np.array(["x", "y"])[group],
        }
    )
    model = Pipeline(n_clusters=2).fit(frame, "kind")
    model.edit(move={row: int(cluster) for row, cluster in enumerate(group)})
    data = page_content(model.run_)
    first, second = data["grouping"]["cards"]
    traits = {trait["column"]: trait for trait in second["traits"]}
    assert {name: trait["sense"].lower() for name, trait in traits.items()} == {
        "income": "higher",
        "town": "rome",
        "joined": "higher",
    }
    assert (traits["town"]["value"], traits["town"]["overall"]) == ("100%", "40%")
    assert traits["joined"]["value"].startswith("1972-")
    assert data["items"]["classes"] == ["no label", "x", "y"]
    assert (first["makeUp"], second["makeUp"]) == ([[1, 120]], [[2, 80]])


def test_a_sampled_page_still_features_the_right_items(monkeypatch):
    points, truth = blobs([300, 200])
    points[333] += 30
    points[401] = points[17]
    monkeypatch.setattr(content, "_MOST_ITEMS", 50)
    data = page_content(Pipeline(n_clusters=2).fit(points).run_)
    names = np.array(data["items"]["name"])
    assert len(names) < 110
    assert names[data["outliers"][0]] == 333
    assert names[data["duplicates"]["groups"][0]["items"]].tolist() == [17, 401]
    assert set(truth[names[data["grouping"]["cards"][1]["typical"]]]) == {1}


@pytest.mark.parametrize("count", [1, 2, 4, 25])
@pytest.mark.parametrize("width", [1, 3, 100])
def test_tiny_runs_have_a_page(count, width):
    points = blobs([count], width=width)[0]
    for given in (points, pd.DataFrame(points), np.ones_like(points)):
        assert f'"n_items":{count},' in build_report(Pipeline().fit(given).run_)


@pytest.mark.slow
def test_a_page_of_100_000_pictures_stays_under_25_mb():
    points, truth = blobs([100] * 1000, width=8)
    run = Pipeline(n_clusters=1000, optimizer="none").fit(points, truth).run_
    noise = np.random.default_rng(0).integers(256, size=(1, 128, 128, 3), dtype=np.uint8)
    names = [f"{'a long folder/' * 4}{number}.jpg" for number in range(len(points))]
    pictures = ImageArray(noise).take(np.zeros(len(points), int))
    pictures.names = names
    run = dataclasses.replace(run, input_kind="images", names=names, items=pictures)
    assert 10e6 < len(build_report(run).encode()) < 25e6


def test_only_items_that_stand_out_are_outliers_and_never_typical():
    points = blobs([6, 6, 6], width=100)[0]
    assert page_content(Pipeline(n_clusters=3).fit(points).run_)["outliers"] == []
    points[4] += 3
    data = page_content(Pipeline(n_clusters=3).fit(points).run_)
    assert data["outliers"] == [4]
    assert not any(4 in card["typical"] for card in data["grouping"]["cards"])


def test_a_page_holds_every_row_and_knows_what_names_it():
    frame = pd.DataFrame(blobs([20, 20], width=3)[0]).add_prefix("x")
    frame["who"] = [f"person {row}" for row in range(40)]
    columns = page_content(Pipeline(n_clusters=2).fit(frame).run_)["cells"]["columns"]
    assert [column["name"] for column in columns if column["isCaption"]] == ["who"]
    assert columns[3]["values"] == frame["who"].tolist()
    assert np.allclose(columns[0]["values"], frame["x0"], rtol=1e-5)


def test_a_page_holds_each_items_nearest():
    points = blobs([20, 20], width=3)[0]
    run = Pipeline(n_clusters=2, distance="euclidean").fit(points).run_
    nearest = np.reshape(page_content(run)["items"]["nearest"], (40, -1))
    gaps = np.linalg.norm(points[:, None] - points, axis=2)
    assert (nearest == gaps.argsort(axis=1)[:, 1:13]).all()


def test_large_pictures_stay_on_every_later_page(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "in"
    folder.mkdir()
    for at in range(6):
        noise = rng.integers(256, size=(480, 640, 3), dtype=np.uint8)
        Image.fromarray(noise).save(folder / f"{at}.jpg", quality=95)
    assert (folder / "0.jpg").stat().st_size > 200_000
    assert clust("pipeline", folder, *BY_PIXELS, "--out", tmp_path / "run") == 0
    assert clust("pipeline", folder, *BY_PIXELS, "--out", tmp_path / "again") == 0
    assert clust("recut", tmp_path / "run", "-k", 3, "--out", tmp_path / "cut") == 0
    assert clust("report", tmp_path / "run") == 0
    for run in ("run", "again", "cut"):
        pictures = page_data(tmp_path / run / "report.html")["thumbnails"].values()
        assert [decoded(text).shape[1] for text in pictures] == [256] * 6


def test_a_message_names_no_folder_above_the_input(tmp_path, monkeypatch):
    (blocked := tmp_path / "my secret").write_text("a file, so no folder can be made in it")
    monkeypatch.setenv("CLUST_CACHE_DIR", str(blocked / "cache"))
    run = Pipeline(n_clusters=2).fit(blobs([5, 5])[0]).run_
    texts = [f"Cannot use {blocked}/cache: full.", "See '/home/a b/x.csv' and C:\\me\\y.csv, 1/2."]
    run = dataclasses.replace(run, messages=[Message("warning", text) for text in texts])
    told = [text for _, text in page_content(run)["messages"]]
    assert told[:2] == ["Cannot use cache: full.", "See 'x.csv' and y.csv, 1/2."]
