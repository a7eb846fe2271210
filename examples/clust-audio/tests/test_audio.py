import csv

import numpy as np
import pytest
from clust_audio.encoder import Spectrum
from scipy.io import wavfile

import clust
from clust.cli import main
from clust.testing import check_component

PITCHES = (300, 1000, 3000)


def write_clips(folder, count, seed):
    rng, time = np.random.default_rng(seed), np.arange(8000) / 16000
    for pitch in PITCHES:
        (folder / str(pitch)).mkdir(parents=True)
        for number in range(count):
            tone = np.sin(2 * np.pi * pitch * rng.uniform(0.98, 1.02) * time)
            sound = 9000 * (tone + rng.normal(0, 0.2, len(time)))
            wavfile.write(folder / f"{pitch}/{number}.wav", 16000, sound.astype(np.int16))
    return folder


def command(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    assert ending.value.code == 0


@pytest.fixture
def sounds(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUST_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return write_clips(tmp_path / "sounds", 12, seed=0)


def test_the_contract(sounds):
    check_component(Spectrum, data=sounds)


def test_clips_are_clustered_reported_exported_and_predicted(sounds, tmp_path, capsys):
    (sounds / "300/copy.wav").write_bytes((sounds / "300/0.wav").read_bytes())
    (sounds / "broken.wav").write_bytes(b"RIFF")
    command("pipeline", sounds, "--out", "run")
    said = capsys.readouterr()
    assert "3 clusters in 37 clips" in said.out
    assert "Skipped broken.wav" in said.err
    with (tmp_path / "run/labels.csv").open() as file:
        rows = {row["item"]: row for row in csv.DictReader(file)}
    assert rows["300/copy.wav"]["duplicate_of"] == "300/0.wav"

    command("report", "run")
    assert (tmp_path / "run/report.html").read_text().count('"/9j/') == 37  # JPEGs, in base64.
    command("export", "run", "sorted")
    assert len(list(tmp_path.glob("sorted/cluster_0 about * Hz/*.wav"))) == 13

    new = write_clips(tmp_path / "new", 1, seed=1)
    expected = [int(rows[f"{pitch}/0.wav"]["cluster"]) for pitch in PITCHES]
    assert clust.load("run").predict([new / f"{p}/0.wav" for p in PITCHES]).tolist() == expected


def test_clusters_are_named_by_pitch_and_can_be_edited(sounds):
    model = clust.Pipeline().fit(sounds)
    for item, cluster in zip(model.items_, model.labels_, strict=True):
        named, pitch = model.names_[cluster].split()[1], item.split("/")[0]
        assert float(named) == pytest.approx(float(pitch), rel=0.1)
    model.edit(merge=[0, 1], rename={2: "whistle"})
    assert (model.n_clusters_, model.names_[2]) == (2, "whistle")


def test_a_second_run_takes_its_vectors_from_the_cache(sounds, monkeypatch):
    first = clust.Pipeline().fit_predict(sounds)
    monkeypatch.setattr(Spectrum, "transform", None)
    assert clust.Pipeline().fit_predict(sounds).tolist() == first.tolist()
