import json
import signal
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from tests.fixtures.results import blobs, clust, contents, read_rows, write_pictures
from tests.fixtures.tiny_weights import tiny_dinov2  # noqa: F401

QUICK = "--preset", "quick"


@pytest.fixture(autouse=True)
def points(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, truth = blobs([90, 60, 50])
    np.savez("points.npz", x=x, y=truth)
    return truth


@pytest.fixture
def weights(request):
    return "--set", f"dinov2.weights={request.getfixturevalue('tiny_dinov2')}"


def record(capsys, *arguments):
    assert clust("pipeline", *arguments, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_a_run_folder(tmp_path, capsys, points):
    printed = record(capsys, "points.npz")
    folder = tmp_path / "clust-runs" / "001"
    saved = json.loads((folder / "run.json").read_text())
    assert printed == {"out": "clust-runs/001", **saved}
    assert (saved["n_items"], saved["n_clusters"], saved["label_tuned"]) == (200, 3, False)
    assert (saved["config"]["refiner"], saved["config"]["optimizer"]) == (["gat"], "bat")
    for kernel in ("knn_graph", "score_population", "graph_attention"):
        assert saved["backends"][kernel] == "cpu"
    rows = read_rows(folder / "labels.csv")
    assert list(rows[0]) == ["item", "cluster", "confidence", "outlier", "duplicate_of"]
    assert [(row["item"], int(row["cluster"])) for row in rows] == [
        (str(at), label) for at, label in enumerate(points)
    ]
    scores = [float(row["score"]) for row in read_rows(folder / "trials.csv") if row["score"]]
    assert max(scores) == pytest.approx(saved["scores"]["structure"], rel=1e-5)
    assert record(capsys, "points.npz")["out"] == "clust-runs/002"


def test_the_summary_names_the_result(capsys):
    assert clust("pipeline", "points.npz", "--out", "run", "--labels", "y") == 0
    summary = " ".join(capsys.readouterr().out.split())
    for part in (
        "3 clusters in 200",
        "90 60 50",
        "euclidean",
        "ari 1.000",
        "coarser 2",
        "recut run",
    ):
        assert part in summary
    assert "label_tuned" not in summary


def test_a_setting_without_effect_is_pointed_out(capsys):
    assert (
        clust("pipeline", "points.npz", "--set", "kmeans.restarts=2", "--set", "gat.heads=2") == 0
    )
    assert capsys.readouterr().err.splitlines() == [
        "Warning: The options of kmeans had no effect, as this run does not use kmeans."
    ]


def test_a_fitness_that_reads_labels_is_flagged(capsys):
    tuned = "points.npz", "--labels", "y", "--fitness", "composite", "-k", "2:4"
    assert record(capsys, *tuned)["label_tuned"]
    assert clust("pipeline", *tuned) == 0
    assert "label_tuned" in capsys.readouterr().out


def test_flags_win_over_the_file_and_the_file_over_the_preset(tmp_path, capsys):
    (tmp_path / "my.toml").write_text(
        'optimizer = "none"\nk = 2\nseed = 4\n[options.gat]\nepochs = 2\nheads = 2\n'
    )
    arguments = "--preset", "gatbat", "--config", "my.toml", "-k", "3", "--set", "gat.heads=1"
    config = record(capsys, "points.npz", *arguments)["config"]
    assert (config["assigner"], config["optimizer"], config["seed"]) == ("head", "none", 4)
    assert config["k"] == [3, 3]
    assert {"epochs": 2, "objective": "consistency"}.items() <= config["options"]["gat"].items()
    assert int(config["options"]["gat"]["heads"]) == 1


def test_unreadable_images_are_skipped_and_listed(tmp_path, capsys, weights):
    names = [f"{'ab'[at % 2]}/{at:02}.png" for at in range(12)]
    folder = write_pictures(tmp_path / "photos", names)
    (folder / "a" / "03.jpg").write_text("no picture")
    result = record(
        capsys, folder, *QUICK, *weights, "--labels", "folders", "-k", "2", "--out", "run"
    )
    assert [skip["item"] for skip in result["skipped"]] == ["a/03.jpg"]
    assert result["skipped"][0]["reason"]
    assert [row["item"] for row in read_rows("run/labels.csv")] == sorted(names)
    assert result["scores"]["ari"] == 1


def test_embed_gives_a_picture_one_vector_whatever_lies_beside_it(tmp_path, weights):
    for count in (2, 3):
        folder = write_pictures(tmp_path / str(count), [f"{at}.png" for at in range(count)])
        assert clust("embed", folder, "--out", f"{count}.npy", *weights) == 0
    assert np.array_equal(np.load("2.npy"), np.load("3.npy")[:2])


def test_embed_writes_the_items_beside_the_array(tmp_path, weights):
    folder = write_pictures(tmp_path / "photos", ["b.png", "=a.png"])
    (folder / "a.png").touch()
    assert clust("embed", folder, "--out", "x.npy", *weights) == 0
    assert np.load("x.npy").shape == (2, 48)
    assert read_rows("x.items.csv") == [{"item": "./=a.png"}, {"item": "b.png"}]
    assert clust("embed", folder, "--out", "x.npy", *weights) == 2
    assert clust("embed", "x.npy", "--encoder", "table", "--out", "x.npy", "--overwrite") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere", "does not exist"),
        ("empty", "empty"),
        ("broken --encoder pixels", "readable image"),
        ("points.npz --refiner gta", "Did you mean 'gat'"),
        ("points.npz --set gat.haeds=2", "Did you mean 'heads'"),
        ("points.npz --set gat.heads=many", "whole number"),
        ("points.npz --set gat.heads=0", "at least 1"),
        ("points.npz --set heads", "NAME.OPTION=VALUE"),
        ("points.npz --set nobody.heads=2", "Unknown component"),
        ("points.npz --preset nope", "Unknown preset"),
        ("points.npz --config nope.toml", "nope.toml"),
        ("points.npz -k 0", "at least 1"),
        ("points.npz -k 9:3", "empty"),
        ("points.npz -k few", "whole number"),
        ("points.npz -k 201", "201 clusters of 200"),
        ("points.npz --optimizer none", "-k"),
        ("points.npz --fitness ari", "--labels"),
        ("points.npz --encoder dinov2", "--encoder none"),
        ("points.npz --refiner layout --assigner head", "--assigner tree"),
        ("points.npz --assigner head --set gat.objective=neighbors", "no head"),
        ("points.npz --device tpu", "auto, cpu, cuda"),
        ("points.npz --out points.npz", "is a file"),
        ("broken --set dinov2.weights=nowhere", "nowhere"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(tmp_path, capsys, arguments, cause):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "a.jpg").write_text("no picture")
    before = sorted(tmp_path.rglob("*"))
    assert clust("pipeline", *arguments.split()) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert len(printed.err.splitlines()) == 1
    assert cause in printed.err
    assert sorted(tmp_path.rglob("*")) == before


def test_a_run_is_replaced_only_when_asked(tmp_path, capsys):
    record(capsys, "points.npz", "--out", "run")
    before = contents(tmp_path / "run")
    assert clust("pipeline", "points.npz", "--out", "run", "-k", "2") == 2
    assert contents(tmp_path / "run") == before
    assert record(capsys, "points.npz", "--out", "run", "-k", "2", "--overwrite")["n_clusters"] == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_does_not_look_finished(tmp_path, capsys, number):
    script = (
        "import os, signal, time, clust.engine.search.loop as search; from clust.cli import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"search.Search.run = lambda *_: (os.kill(os.getpid(), {int(number)}), time.sleep(30))\n"
        "main(['pipeline', 'points.npz', '--out', 'run'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()
    assert not list(tmp_path.rglob("run.json"))
    assert record(capsys, "points.npz", "--out", "run")["n_clusters"] == 3
    assert not (tmp_path / "run.partial").exists()


def test_recut_needs_no_input(tmp_path, capsys, points):
    record(capsys, "points.npz", "--out", "run")
    (tmp_path / "points.npz").unlink()
    for count in (1, 2, 3, 11):
        assert clust("recut", "run", "-k", count, "--out", f"k{count}") == 0
        labels = [int(row["cluster"]) for row in read_rows(f"k{count}/labels.csv")]
        assert set(labels) == set(range(count))
    assert ari(points, [row["cluster"] for row in read_rows("k3/labels.csv")]) == 1
    assert clust("recut", "run", "-k", 201) == 2


def test_a_default_run_compiles_nothing_and_loads_no_torch():
    script = "import atexit, sys, clust.cli; atexit.register(lambda: print(*sys.modules))\n"
    script += "clust.cli.main()"
    command = [sys.executable, "-c", script, "pipeline", "points.npz", "--device", "cpu"]
    loaded = subprocess.check_output(command, text=True).splitlines()[-1].split()
    assert "clust.report.positions" in loaded
    assert not {"torch", "sklearn", "numba"} & set(loaded)


def test_doctor_names_the_back_ends(capsys):
    assert clust("doctor") == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["knn_graph", "cpu"] in [line[:2] for line in lines]


def test_the_main_job_on_the_sample(capsys):
    assert (
        clust("pipeline", "--encoder", "dinov2", "--refiner", "gat", "--optimizer", "bat", "--json")
        == 0
    )
    printed = capsys.readouterr()
    assert "built-in sample" in printed.err
    assert json.loads(printed.out)["scores"]["ari"] > 0.9


@pytest.mark.slow
def test_the_main_job_on_real_photos(capsys, shared_data):
    result = record(capsys, shared_data / "photos" / "flowers", *QUICK, "--labels", "folders")
    assert result["scores"]["ari"] >= 0.75
