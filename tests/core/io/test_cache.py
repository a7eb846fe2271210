import dataclasses
import shutil
import signal
import subprocess
import sys
from base64 import b64decode
from contextlib import contextmanager
from io import BytesIO

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tests.fixtures.results import BY_PIXELS, clust, picture, write_pictures
from typer.testing import CliRunner

from clust import Context, Encoder, Pipeline
from clust.api.progress import Progress
from clust.cli.cache import app
from clust.inputs.images.files import ImageFiles
from clust.inputs.reading import read_input
from clust.io.cache import encode_cached
from clust.io.cache_store import cache_entries, cache_folder
from clust.io.source import find_input
from clust.report.thumbnails import thumbnails
from clust.threads import limit_threads


class Colour(Encoder):
    accepts = ("images",)
    gain: float = 1.0

    def __post_init__(self):
        self.calls = []

    def cache_key(self, context):
        return f"colour {self.gain}"

    def transform(self, items, context):
        self.calls.append(list(items.names))
        with context.progress.task("Colour", len(items)) as advance:
            rows = list(items.read(lambda picture: picture.getpixel((0, 0))))
            advance(len(items))
        return np.array(rows, np.float32) * self.gain


def paint(path, level):
    Image.new("RGB", (4, 4), (level, 0, 0)).save(path)


def files(folder):
    return ImageFiles(folder, sorted(path.name for path in folder.iterdir()))


def levels(folder, encoder=None, context=None):
    vectors, _ = encode_cached(
        encoder or Colour(), files(folder), context or Context(), cache_folder()
    )
    return vectors[:, 0].tolist()


@pytest.fixture
def folder(tmp_path):
    for level in range(100):
        paint(tmp_path / f"{level:03}.png", level)
    return tmp_path


def test_only_new_content_is_encoded(folder):
    assert levels(folder) == [*range(100)]
    (folder / "000.png").rename(folder / "moved.png")
    paint(folder / "001.png", 200)
    shutil.copy(folder / "001.png", folder / "copy.png")
    assert levels(folder, encoder := Colour()) == [200, *range(2, 100), 200, 0]
    assert encoder.calls == [["001.png"]]


def test_other_settings_get_their_own_vectors(folder):
    levels(folder)
    assert levels(folder, Colour(gain=2)) == [*range(0, 200, 2)]
    assert {(e.settings, e.items) for e in cache_entries()} == {
        ("colour 1.0", 100),
        ("colour 2", 100),
    }


def test_unreadable_files_keep_rows_aligned_and_need_no_encoder(folder):
    for row in (0, 50, 51):
        (folder / f"{row:03}.png").write_text("not a picture")
    for is_cached in (False, True):
        images, encoder = files(folder), Colour()
        images.names[70] = "gone.png"
        vectors, unreadable = encode_cached(encoder, images, Context(), cache_folder())
        assert sorted(unreadable) == [0, 50, 51, 70]
        assert vectors[:, 0].tolist() == [n for n in range(100) if n not in unreadable]
        assert bool(encoder.calls) != is_cached


def test_nothing_readable_gives_no_rows(tmp_path):
    (tmp_path / "a.png").touch()
    vectors, unreadable = encode_cached(Colour(), files(tmp_path), Context(), cache_folder())
    assert (len(vectors), list(unreadable)) == (0, [0])


def test_a_file_rewritten_during_the_run_does_not_poison_the_cache(folder):
    encoder = Colour()
    transform = encoder.transform
    encoder.transform = lambda *given: paint(folder / "005.png", 250) or transform(*given)
    levels(folder, encoder)
    paint(folder / "005.png", 5)
    assert levels(folder) == [*range(100)]


def test_one_bar_covers_the_whole_job(folder):
    class Bars(Progress):
        @contextmanager
        def task(self, description, total=None):
            bars.append((total, steps := []))
            yield steps.append

    bars = []
    shutil.copy(folder / "001.png", folder / "copy.png")
    levels(folder, context=Context(progress=Bars()))
    assert [(total, sum(steps)) for total, steps in bars] == [(101, 101)]


def test_a_cache_that_cannot_be_written_does_not_end_the_run(folder, monkeypatch):
    monkeypatch.setenv("CLUST_CACHE_DIR", str(folder / "000.png" / "cache"))
    context = Context()
    assert levels(folder, context=context) == [*range(100)]
    [(_, note)] = context.journal.messages
    assert "could not be used" in note
    assert str(folder) not in note


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"damaged" * 1000,
        lambda data: data[: len(data) // 2],
        lambda data: data[:8192] + b"\xff" * (len(data) - 8192),
        lambda data: data.replace(b"entries", b"entrees"),
        lambda data: data.replace(np.float32(77).tobytes(), np.float32(5).tobytes()),
        lambda data: data.replace(b"<f4", b"<i4"),
    ],
)
def test_damage_is_never_used_and_is_mended_in_one_run(folder, damage):
    levels(folder)
    [file] = cache_folder().iterdir()
    file.write_bytes(damage(file.read_bytes()))
    for is_mended in (False, True):
        assert levels(folder, encoder := Colour()) == [*range(100)]
        assert bool(encoder.calls) != is_mended
    assert [entry.items for entry in cache_entries()] == [100]


def test_a_cached_run_decodes_nothing_and_shows_every_picture(tmp_path, monkeypatch):
    folder = write_pictures(tmp_path / "in", [f"{at}.png" for at in range(12)])
    picture(0, (200, 150)).save(folder / "larger.jpg")
    Image.fromarray(np.asarray(picture(20))[..., 0] * np.uint16(9)).save(folder / "deep.png")

    def run():
        fitted = Pipeline(encoder=Colour(), n_clusters=2).fit(folder).run_
        return fitted, thumbnails(fitted, fitted.items, [], np.arange(14))

    first, pictures = run()
    monkeypatch.setattr("clust.inputs.images.decoding.loaded", lambda *_: pytest.fail("decoded"))
    second, again = run()
    assert len(pictures) == 14
    assert again == pictures
    assert second.duplicate_of.tolist() == first.duplicate_of.tolist() == [13, *[-1] * 13]
    loaded = dataclasses.replace(second, items=None)
    assert thumbnails(loaded, find_input(loaded).items, [], np.arange(14)) == pictures


def test_no_cache_leaves_no_preview(tmp_path):
    folder = write_pictures(tmp_path / "in", [f"{at}.png" for at in range(6)])
    assert clust("pipeline", folder, *BY_PIXELS, "--no-cache", "--out", tmp_path / "run") == 0
    assert clust("report", tmp_path / "run") == 0
    assert not list(cache_folder().iterdir())


def test_pictures_shrink_before_any_is_left_out(tmp_path, monkeypatch):
    for at in range(30):
        picture(at, (400, 300)).save(tmp_path / f"{at:02}.jpg")
    run = Pipeline(encoder="pixels", n_clusters=2).fit(tmp_path).run_
    whole = sum(len(run.items.kept_preview(row)) for row in range(30))
    monkeypatch.setattr("clust.report.thumbnails._MOST_BYTES", whole // 2)
    found = thumbnails(run, run.items, [7], np.arange(30))
    widths = {row: Image.open(BytesIO(b64decode(text))).width for row, text in found.items()}
    assert (len(widths), widths[7], min(widths.values())) == (30, 256, 128)


def start(folder, change=""):
    code = f"""
import os, pathlib, runpy
module = runpy.run_path({__file__!r}, run_name={__name__!r})
encoder = module["Colour"]()
{change}
context = module["Context"]()
with module["limit_threads"](1):
    assert module["levels"](pathlib.Path({str(folder)!r}), encoder, context) == [*range(100)]
assert not context.journal.messages
"""
    return subprocess.Popen([sys.executable, "-c", code])


def test_a_killed_run_is_resumed(folder):
    change = (
        "work = encoder.transform\n"
        "encoder.transform = lambda *a: os.kill(os.getpid(), 9) if encoder.calls else work(*a)"
    )
    assert start(folder, change).wait() == -signal.SIGKILL
    with limit_threads(1):
        assert levels(folder, encoder := Colour()) == [*range(100)]
    assert sum(map(len, encoder.calls)) == 100 - 16


def test_runs_at_once_share_the_cache(folder):
    assert [run.wait() for run in [start(folder) for _ in range(3)]] == [0, 0, 0]
    assert [entry.items for entry in cache_entries()] == [100]


def test_info_and_clear_touch_only_the_cache(folder):
    levels(folder)
    (cache_folder() / "embeddings-mine.sqlite").write_text("keep")
    assert "100 items" in CliRunner().invoke(app, ["info"]).stdout
    assert CliRunner().invoke(app, ["clear"]).exit_code == 0
    assert "empty" in CliRunner().invoke(app, ["info"]).stdout
    assert [path.name for path in cache_folder().iterdir()] == ["embeddings-mine.sqlite"]


@pytest.mark.parametrize("kind", ["vectors", "table"])
def test_the_cache_serves_any_kind(kind):
    class Doubled(Encoder):
        accepts = (kind,)

        def cache_key(self, context):
            return "doubled"

        def transform(self, items, context):
            seen.append(len(items))
            return 2 * np.asarray(items.values if kind == "vectors" else items.frame)

    seen, rows = [], np.arange(20.0).reshape(10, 2)
    for count in (7, 10):
        items = read_input(rows[:count] if kind == "vectors" else pd.DataFrame(rows[:count])).items
        assert (
            encode_cached(Doubled(), items, Context(), cache_folder())[0] == 2 * rows[:count]
        ).all()
    assert seen == [7, 3]
