"""Python tells all that the command line tells."""

import warnings

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.results import BY_PIXELS, blobs, clust, write_pictures

from clust import Pipeline, embed, load


def shown(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call()
    return result, [line for each in caught for line in str(each.message).splitlines()]


@pytest.fixture
def gappy(tmp_path):
    frame = pd.DataFrame(blobs([20, 20], width=3)[0], columns=list("abc")).assign(same=1)
    frame.loc[3, "a"] = np.nan
    pd.concat([frame, frame[:1]]).to_csv(tmp_path / "gappy.csv", index=False)
    return tmp_path / "gappy.csv"


def test_a_fit_tells_the_same_in_both(gappy, tmp_path, capsys):
    assert (
        clust("pipeline", gappy, "--set", "pca.width=2", "--json", "--out", tmp_path / "run") == 0
    )
    printed = [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()]
    model, lines = shown(lambda: Pipeline(options={"pca": {"width": 2}}).fit(gappy))
    assert sorted(lines) == sorted(printed) == sorted(text for _, text in model.messages_)
    for words in ("left out: same", "a (1)", "pca had no effect", "Repeats: 1"):
        assert words in " ".join(lines)
    assert sorted(load(tmp_path / "run").messages_) == sorted(model.messages_)


def test_predict_tells_the_same_in_both(gappy, tmp_path, capsys):
    photos = write_pictures(tmp_path / "photos", [f"{n}.png" for n in range(8)])
    (photos / "broken.png").touch()
    (photos / "notes.pdf").touch()
    for source, options, words in ((gappy, (), "a (1)"), (photos, BY_PIXELS, "Skipped broken.png")):
        run = tmp_path / f"run-{source.stem}"
        assert clust("pipeline", source, *options, "--out", run) == 0
        capsys.readouterr()
        assert clust("predict", run, source, "--out", f"{run}.csv") == 0
        printed = [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()]
        lines = shown(lambda: load(run).predict(source))[1]  # noqa: B023
        assert sorted(lines) == sorted(printed)
        assert words in " ".join(lines)


def test_saving_leaves_the_run_as_it_was(gappy, tmp_path, monkeypatch):
    model = Pipeline().fit(gappy)
    before = model.run_.record()
    monkeypatch.setattr("clust.report.build_report", None)
    assert "report could not be built" in shown(lambda: model.save(tmp_path / "run"))[1][0]
    assert model.run_.record() == before


def test_embed_gives_and_tells_the_same_in_both(tmp_path, capsys):
    photos = write_pictures(tmp_path / "photos", [f"{n}.png" for n in range(4)])
    (photos / "broken.png").write_bytes((photos / "0.png").read_bytes()[:99])
    assert clust("embed", photos, "--encoder", "pixels", "--out", tmp_path / "x.npy") == 0
    printed = [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()]
    values, lines = shown(lambda: embed(photos, encoder="pixels"))
    assert sorted(lines) == sorted(printed) != []
    assert np.array_equal(values[:4], np.load(tmp_path / "x.npy"))
    assert np.isnan(values[4]).all()


def test_pictures_get_the_hint_at_names_and_the_columns_of_predict_in_both(tmp_path, capsys):
    photos = write_pictures(tmp_path / "photos", [f"{n}.png" for n in range(8)])
    (photos / "0-broken.png").write_bytes((photos / "0.png").read_bytes()[:99])
    (photos / "copy.png").write_bytes((photos / "3.png").read_bytes())
    assert clust("pipeline", photos, "--encoder", "pixels", "--out", tmp_path / "run") == 0
    model, lines = shown(lambda: Pipeline(encoder="pixels").fit(photos))
    for said in (capsys.readouterr().out, " ".join(lines)):
        assert "Name the clusters with" in said

    assert clust("predict", tmp_path / "run", photos, "--out", tmp_path / "new.csv") == 0
    written = pd.read_csv(tmp_path / "new.csv", index_col="item")
    frame = shown(lambda: model.predict_frame(photos))[0].set_index("item")
    assert [*frame] == [*written, "name"]
    for table in (frame, written):
        assert table["duplicate_of"].dropna().to_dict() == {"copy.png": "3.png"}
