import errno
import itertools
import json
import os
import resource
import shutil
import warnings
from pathlib import Path

import pytest
from tests.fixtures.results import blobs, contents, read_rows

import clust.report
from clust import ClustWarning, InputError, Pipeline, load
from clust.io.new_files import new_file
from clust.io.run import FILES
from clust.io.run_folder import claim_run_folder
from clust.jobs.saving import save_run


@pytest.fixture(autouse=True)
def _no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)


@pytest.fixture(scope="module")
def models():
    points, _ = blobs([6] * 3)
    return [Pipeline(n_clusters=count).fit(points) for count in (2, 3)]


@pytest.fixture
def earlier(models, tmp_path):
    models[0].save(folder := tmp_path / "out")
    (folder / "notes.txt").write_text("mine")
    return folder


def whole_run(folder):
    """The number of clusters, on which every file must agree."""
    count = load(folder).n_clusters_
    assert json.loads((folder / "run.json").read_text())["n_clusters"] == count
    assert len({row["cluster"] for row in read_rows(folder / "labels.csv")}) == count
    assert f'"n_items":18,"n_clusters":{count},' in (folder / "report.html").read_text()
    return count


def interrupt_step(patch, step, act):
    """Call `act` in place of the given step among those that change the disk."""
    steps = itertools.count()
    for name in ("rename", "replace", "fsync", "mkdir", "rmdir"):
        real = getattr(os, name)
        patch.setattr(
            os, name, lambda *a, real=real, **k: act() if next(steps) == step else real(*a, **k)
        )
    return steps


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_at_any_step_leaves_one_whole_run(models, earlier, monkeypatch, fault):
    def fail():
        raise fault

    outcomes = []
    for step in itertools.count():
        with monkeypatch.context() as patch:
            steps = interrupt_step(patch, step, fail)
            try:
                models[1].save(earlier, overwrite=True)
            except (type(fault), InputError):
                pass
        outcomes.append(whole_run(earlier))
        assert set(contents(earlier)) - {".edits.lock"} == {*FILES, "notes.txt"}
        if next(steps) <= step:
            break
        models[0].save(earlier, overwrite=True)
    assert (outcomes[0], outcomes[-1]) == (2, 3)


def test_a_kill_at_any_step_leaves_one_whole_run(models, earlier, monkeypatch):
    outcomes = []
    for step in itertools.count():
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            child = os.fork()
        if not child:
            try:
                interrupt_step(monkeypatch, step, lambda: os._exit(9))
                models[1].save(earlier, overwrite=True)
            finally:
                os._exit(0)
        was_killed = os.waitpid(child, 0)[1]
        outcomes.append(whole_run(earlier))
        models[0].save(earlier, overwrite=True)
        assert set(contents(earlier.parent)) == {
            f"out/{name}" for name in (*FILES, "notes.txt", ".edits.lock")
        }
        if not was_killed:
            break
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {2, 3}


@pytest.mark.parametrize("room", [100, 30_000])
def test_a_write_that_the_system_refuses_loses_nothing(earlier, room):
    model, before = Pipeline(n_clusters=3).fit(blobs([100] * 3)[0]), contents(earlier.parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            model.save(earlier, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(earlier.parent) == before


def test_nothing_is_replaced_unasked(models, earlier, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "labels.csv").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match="already holds a run"):
        models[1].save(earlier)
    with pytest.raises(InputError, match="holds other files"):
        models[1].save(other, overwrite=True)
    assert contents(tmp_path) == before


def test_a_damaged_run_can_be_replaced(models, earlier):
    (earlier / "model.json").unlink()
    models[1].save(earlier, overwrite=True)
    assert whole_run(earlier) == 3


def test_a_folder_that_is_named_like_the_partial_one_survives(models, earlier, tmp_path):
    before = contents(named := shutil.move(earlier, tmp_path / "new.partial"))
    models[1].save(tmp_path / "new")
    assert contents(named) == before
    assert set(contents(tmp_path / "new")) == set(FILES)


def test_two_runs_at_once_never_share_a_folder(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with claim_run_folder(None, False) as first, claim_run_folder(None, False) as second:
        with pytest.raises(InputError, match="Another run is writing"):
            models[0].save(first.path, overwrite=True)
        save_run(models[1].run_, second)
        save_run(models[0].run_, first)
    assert sorted(path.name for path in Path("clust-runs").iterdir()) == ["001", "002"]
    assert [whole_run(folder.path) for folder in (first, second)] == [2, 3]


def test_checkpoints_outlive_an_interrupted_run_but_not_a_finished_one(models, tmp_path):
    with claim_run_folder(tmp_path / "out", False) as folder:
        folder.workspace.mkdir()
    assert folder.workspace.exists()
    models[0].save(tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_failed_report_does_not_lose_the_run(tmp_path, monkeypatch):
    monkeypatch.setattr(clust.report, "build_report", lambda run: 1 / 0)
    with pytest.warns(ClustWarning, match="report could not be built"):
        Pipeline(n_clusters=2).fit(blobs([6, 6])[0]).save(tmp_path / "out")
    assert load(tmp_path / "out").n_clusters_ == 2
    assert "ZeroDivisionError" in (tmp_path / "out/report.html").read_text()


def test_a_file_that_appears_meanwhile_is_not_replaced(tmp_path):
    path = tmp_path / "labels.csv"
    with pytest.raises(InputError, match="already exists"), new_file(path, overwrite=False):
        path.write_text("theirs")
    assert contents(tmp_path) == {"labels.csv": b"theirs"}
