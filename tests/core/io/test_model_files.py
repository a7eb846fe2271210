import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tests.fixtures.results import blobs, clust, contents, read_rows, write_pictures
from tests.fixtures.tiny_weights import tiny_dinov2, write_dinov2  # noqa: F401

from clust import InputError, Pipeline, load
from clust.api.registry import Registry, installed
from clust.io import model_files

POINTS = blobs([250] * 4, spread=0.6)[0]


@pytest.fixture(scope="module")
def fitted():
    return Pipeline(refiner="gat", n_clusters=4).fit(POINTS)


@pytest.fixture(scope="module")
def saved(fitted, tmp_path_factory):
    fitted.save(folder := tmp_path_factory.mktemp("saved") / "run")
    return folder


@pytest.fixture
def run(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "moved")


def test_a_new_process_predicts_the_fitted_labels_from_a_moved_folder(run, tmp_path):
    np.save(tmp_path / "x.npy", POINTS)
    command = [sys.executable, "-m", "clust", "predict", "moved", "x.npy", "--out", "new.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    fitted = [row | {"novel": "false"} for row in read_rows(run / "labels.csv")]
    assert read_rows(tmp_path / "new.csv") == fitted


@pytest.mark.parametrize("stages", [{}, {"refiner": "none", "assigner": "kmeans"}])
def test_new_rows_get_the_same_labels_together_alone_and_reversed(stages, tmp_path):
    Pipeline(n_clusters=4, **stages).fit(POINTS).save(tmp_path / "run")
    before, model = contents(tmp_path), load(tmp_path / "run")
    new = blobs([13, 13, 12, 12], spread=0.6, seed=1)[0]
    together = model.predict(new).tolist()
    assert len(set(together)) == 4
    assert [model.predict(row[None])[0] for row in new] == together
    assert model.predict(new[::-1])[::-1].tolist() == together
    model.save(tmp_path / "again")
    assert contents(tmp_path / "again")["labels.csv"] == before["run/labels.csv"]
    assert (model.predict(POINTS) == model.labels_).all()


def test_new_points_of_one_blob_get_its_label():
    points, truth = blobs([60] * 8)
    model, (new, new_truth) = Pipeline().fit(points), blobs([100] * 8, seed=1)
    assert set(model.predict(new[new_truth == 5])) == set(model.labels_[truth == 5])


def test_fitted_rows_keep_their_labels_after_rounding(fitted):
    assert (fitted.predict(POINTS.astype(np.float32)) == fitted.labels_).all()


def test_predicting_builds_no_graph_of_the_fitted_rows(run):
    model = load(run)
    model.predict(POINTS[:5] + 0.1)
    assert [key[0] for key in model.run_.model.reference._shared] == ["novelty"]


def test_every_file_has_the_usual_permissions(saved, tmp_path):
    (tmp_path / "usual").touch()
    assert {file.stat().st_mode for file in saved.iterdir()} == {
        (tmp_path / "usual").stat().st_mode
    }


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def reshape_arrays(run):
    path = run / "model.safetensors"
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    save_file({k: v.reshape(v.shape[::-1]) for k, v in load_file(path).items()}, path, metadata)


def swap_in_another_run(run):
    Pipeline(n_clusters=4).fit(POINTS[::-1] * 2).save(run.parent / "other")
    shutil.copy(run.parent / "other/model.safetensors", run)


def rewrite(name, change):
    return lambda run: (run / name).write_bytes(change((run / name).read_bytes()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (rewrite("model.json", lambda data: data[:500]), "model.json is cut short"),
        (rewrite("model.json", lambda data: b"[]"), "damaged"),
        (rewrite("model.safetensors", lambda data: data[:-9]), "model.safetensors is cut short"),
        (rewrite("model.safetensors", lambda data: b""), "model.safetensors is cut short"),
        (rewrite("model.safetensors", lambda d: d[:-1] + bytes([d[-1] ^ 1])), "were changed"),
        (lambda run: edit_json(run / "model.json", labels={"$array": "0"}), "were changed"),
        (reshape_arrays, "were changed"),
        (swap_in_another_run, "come from two runs"),
        (lambda run: (run / "model.safetensors").unlink(), "has no model.safetensors"),
        (shutil.rmtree, "does not exist"),
        (lambda run: edit_json(run / "model.json", format=99), "format 99.*Upgrade"),
        (lambda run: edit_json(run / "run.json", format=99), "format 99.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_folder_is_refused(run, damage, message):
    damage(run)
    with pytest.raises(InputError, match=message):
        load(run)


def test_the_model_files_alone_will_do_however_the_json_is_spaced(run, fitted):
    for name in ("labels.csv", "trials.csv", "report.html", "run.json"):
        (run / name).unlink()
    (run / "model.json").write_text(
        json.dumps(json.loads((run / "model.json").read_text()), indent=1)
    )
    assert (load(run).labels_ == fitted.labels_).all()


def test_a_missing_plugin_is_named(run, monkeypatch):
    without = Registry()
    without.add("standard", installed().plugins["standard"])
    monkeypatch.setattr(model_files, "installed", lambda: without)
    with pytest.raises(InputError, match=r"needs the refiner 'gat'\. Install its plugin, gatbat"):
        load(run)


def test_weights_are_found_from_another_directory_and_after_a_move(
    tiny_dinov2,  # noqa: F811
    tmp_path,
    monkeypatch,
    capsys,
):
    shutil.copytree(tiny_dinov2, tmp_path / "weights")
    pictures = write_pictures(tmp_path / "in", [f"{number}.png" for number in range(6)])
    monkeypatch.chdir(tmp_path)
    options = {"dinov2": {"weights": "weights"}}
    model = Pipeline(preset="quick", n_clusters=2, options=options).fit("in")
    monkeypatch.chdir(pictures)
    model.save(run := tmp_path / "run")
    assert (load(run).predict(pictures) == model.labels_).all()
    moved = (tmp_path / "weights").rename(tmp_path / "elsewhere")
    assert (
        load(run, options={"dinov2": {"weights": moved}}).predict(pictures) == model.labels_
    ).all()
    command = "predict", run, pictures, "--out", tmp_path / "new.csv"
    assert clust(*command) == 2
    assert clust(*command, "--set", "dinov2.size=large") == 2
    assert "only paths can" in capsys.readouterr().err
    other = write_dinov2(tmp_path / "other", seed=1)
    assert clust(*command, "--set", f"dinov2.weights={other}") == 2
    assert "not those that the model was fitted with" in capsys.readouterr().err
    assert clust(*command, "--set", f"dinov2.weights={moved}") == 0


def test_predict_never_writes_over_its_input(run, tmp_path):
    np.save(file := tmp_path / "x.npy", POINTS)
    assert clust("predict", run, file, "--out", file, "--overwrite") == 2
    assert (np.load(file) == POINTS).all()
