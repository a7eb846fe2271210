import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from tests.fixtures.results import clust, write_pictures
from tests.fixtures.tiny_weights import tiny_dinov2  # noqa: F401

from clust.engine.search.candidates import Evaluator
from clust.runtime import checkpoints
from clust.runtime.checkpoints import Checkpoints
from clust.vectors import space
from clust_plugins.gatbat.gat import Gat
from clust_plugins.pretrained.pretrained import PretrainedEncoder
from clust_plugins.standard.encoders.tables.encoder import TableEncoder

SHORT = "--set", "bat.population=4", "--set", "bat.generations=1"


@pytest.fixture(autouse=True)
def every_step_is_slow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(checkpoints, "WORTH_SECONDS", 0)
    write_table(0)


def write_table(seed):
    x = make_blobs(400, 6, centers=5, cluster_std=3, random_state=seed)[0]
    np.savetxt("points.csv", x, delimiter=",", header="a,b,c,d,e,f", comments="")


def stopped(*arguments, at):
    """Run until `at` checkpoints are written, or to the very end."""
    save, saves = Checkpoints.save, iter(range(1, 10**6))

    def save_then_stop(self, *given):
        save(self, *given)
        if next(saves) == at:
            raise KeyboardInterrupt

    def stop(*_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save", save_then_stop)
        patch.setattr("clust.io.run_folder.RunFolder.write", stop)
        assert clust("pipeline", *arguments, "--out", "run") == 130


def results(folder):
    return [Path(folder, name).read_bytes() for name in ("labels.csv", "trials.csv")]


def assert_resumes_as_fresh(*arguments):
    for out in ("run", "fresh"):
        assert clust("pipeline", *arguments, "--out", out) == 0
    assert results("run") == results("fresh")
    assert not Path("run.partial").exists()


@pytest.mark.parametrize("at", [1, 2, 3, 5, 9, 20])
def test_a_run_that_is_stopped_anywhere_resumes_to_the_same_result(at):
    stopped("points.csv", "--sample", "200", *SHORT, at=at)
    assert_resumes_as_fresh("points.csv", "--sample", "200", *SHORT)


def test_no_finished_stage_runs_again(monkeypatch):
    assert clust("pipeline", "points.csv", *SHORT, "--out", "fresh") == 0
    stopped("points.csv", *SHORT, at=None)
    finished = (TableEncoder, "fit_transform"), (Gat, "fit_transform"), (Evaluator, "attempt")
    for owner, name in (*finished, (Evaluator, "score"), (space, "knn_graph")):
        monkeypatch.setattr(owner, name, lambda *_, name=name, **__: pytest.fail(name))
    assert clust("pipeline", "points.csv", *SHORT, "--out", "run", "--threads", "1") == 0
    assert results("run") == results("fresh")
    assert clust("predict", "run", "points.csv", "--out", "again.csv") == 0


@pytest.mark.parametrize("change", [["--seed", "1"], ["--set", "gat.layers=0"], ["-k", "3"], []])
def test_other_settings_or_data_reuse_nothing(change):
    stopped("points.csv", *SHORT, at=None)
    if not change:
        write_table(1)
    assert_resumes_as_fresh("points.csv", *SHORT, *change)


def test_damaged_checkpoints_are_passed_over():
    stopped("points.csv", *SHORT, at=None)
    for file in Path("run.partial").rglob("*.safetensors"):
        file.write_bytes(file.read_bytes()[:-3])
    assert_resumes_as_fresh("points.csv", *SHORT)


def test_encoding_resumes_without_the_cache(request, monkeypatch, tmp_path):
    write_pictures(tmp_path / "photos", [f"{at:02}.png" for at in range(40)])
    weights = f"dinov2.weights={request.getfixturevalue('tiny_dinov2')}"
    given = "photos", "--preset", "quick", "--set", weights, "--no-cache"
    stopped(*given, at=1)
    monkeypatch.setattr(PretrainedEncoder, "transform", lambda *_: pytest.fail("It encoded."))
    assert clust("pipeline", *given, "--out", "run") == 0


def test_a_killed_process_resumes():
    script = """
import os, signal, sys
from pathlib import Path
from clust.runtime import checkpoints
from clust.cli import main

checkpoints.WORTH_SECONDS, replace, saves = 0, Path.replace, iter(range(100))
Path.replace = lambda *given: replace(*given) if next(saves) < 6 else signal.raise_signal(9)
main(sys.argv[1:])
"""
    command = [sys.executable, "-c", script, "pipeline", "points.csv", *SHORT, "--out", "run"]
    assert subprocess.run(command, check=False).returncode == -9
    assert len(list(Path("run.partial").rglob("*.safetensors"))) == 6
    assert_resumes_as_fresh("points.csv", *SHORT)
