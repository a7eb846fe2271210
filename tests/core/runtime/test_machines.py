"""Runs on machines that are broken or restricted, with the faults injected."""

import errno
import gc
import os
import runpy
import subprocess
import sys
import warnings
import weakref
from pathlib import Path

import filelock
import numpy as np
import pandas as pd
import pytest
import torch
from tests.fixtures.results import blobs, clust, said
from tests.fixtures.shapes import noisy_shapes
from tests.fixtures.tiny_weights import tiny_dinov2  # noqa: F401
from tests.plugins.text.conftest import minilm  # noqa: F401

from clust import ClustWarning, Context, Features, InputError, Pipeline, Refiner, threads
from clust.kernels import device, dispatch
from clust.runtime import locks

X = blobs([30, 30, 30])[0]
choices = runpy.run_path(Path(__file__).parents[3] / "scripts" / "install_torch.py")["choices"]


def with_gpu(monkeypatch, fault):
    monkeypatch.setattr(device, "gpu_absence", lambda: None)
    monkeypatch.setattr(device, "gpu_fault", lambda: fault)


def test_a_gpu_that_fails_its_check_leaves_the_run_to_the_cpu(monkeypatch, capsys):
    with_gpu(monkeypatch, "torch fails on it (no kernel image)")
    with pytest.warns(ClustWarning, match="GPU is not used.*no kernel image") as told:
        model = Pipeline().fit(X)
    assert (len(told), model.n_clusters_, model.run_.device) == (1, 3, "cpu")
    with pytest.raises(InputError, match=r"no kernel image.*--device cpu"):
        Pipeline(device="cuda").fit(X)
    assert clust("doctor") == 0
    assert "no kernel image" in capsys.readouterr().out


def test_a_run_that_never_touched_the_gpu_does_not_claim_it(monkeypatch):
    with_gpu(monkeypatch, None)
    assert Pipeline().fit(X).run_.device == "cpu"


def test_a_faulty_kernel_is_told_once_and_the_groups_stand(monkeypatch):
    monkeypatch.setitem(dispatch._faults, "knn_graph", "it gives wrong results for knn_graph")
    with pytest.warns(ClustWarning, match="wrong results") as told:
        model = Pipeline().fit(X)
    assert (len(told), model.n_clusters_) == (1, 3)
    assert model.run_.backends["knn_graph"] == "reference"


@pytest.fixture
def full_gpu(monkeypatch):
    """It passes its check, and is then filled by others."""

    def full():
        raise RuntimeError("CUDA error: out of memory\nCompile with TORCH_USE_CUDA_DSA")

    if torch.cuda.is_available():
        pytest.skip("stands in for a GPU")
    with_gpu(monkeypatch, None)
    monkeypatch.setattr(torch.cuda, "_lazy_init", full)
    return "The GPU failed (CUDA error: out of memory), so its work went to the CPU."


@pytest.mark.parametrize("name", ["drse", "sweac", "fsac", "dinov2"])
def test_a_full_gpu_leaves_an_encoder_to_the_cpu(full_gpu, tiny_dinov2, name):  # noqa: F811
    def fit(device):
        encoder = Context().build("encoder", name)
        encoder = (
            encoder.replace(weights=tiny_dinov2) if name == "dinov2" else encoder.for_testing()
        )
        model = Pipeline(encoder=encoder, n_clusters=3, device=device, threads=1)
        with warnings.catch_warnings(record=True, action="always") as told:
            model.fit(pictures)
        return model, [str(each.message) for each in told]

    pictures = noisy_shapes(24)[0]
    model, told = fit("auto")
    assert told.count(full_gpu) == 1
    np.testing.assert_array_equal(model.confidence_, fit("cpu")[0].confidence_)
    with pytest.warns(ClustWarning, match="went to the CPU"):
        np.testing.assert_array_equal(model.predict(pictures), model.labels_)


def test_a_full_gpu_costs_no_names(full_gpu, minilm):  # noqa: F811
    texts = pd.read_csv(Path(__file__).parents[2] / "fixtures/messages.csv")["message"]
    with pytest.warns(ClustWarning, match="went to the CPU") as told:
        names = Pipeline().fit(texts).names_
    assert len(told) == 1
    assert names == Pipeline(device="cpu").fit(texts).names_


@pytest.mark.parametrize(
    ("kind", "name"),
    [("refiner", "gat"), ("refiner", "transformer"), ("assigner", "dec"), ("assigner", "prcut")],
)
def test_a_full_gpu_leaves_a_training_to_the_cpu(full_gpu, kind, name):
    def fit(context):
        stage = context.build(kind, name).for_testing().replace(epochs=1)
        if kind == "refiner":
            return (stage.with_head() or stage).fit_transform(Features(X), context)
        return stage.fit_predict(Features(X), context).labels

    context = Context(device="cuda", requested_clusters=3)
    with threads.limit_threads(1):
        np.testing.assert_array_equal(fit(context), fit(Context(requested_clusters=3)))
    assert full_gpu in said(context, "warning")


def test_a_failed_candidate_lets_go_of_its_memory():
    held, alive = [], []

    class Greedy(Refiner):
        needs_n_clusters = property(lambda _: True)

        def fit_transform(self, features, context):
            gc.collect(0)
            alive.append(sum(each() is not None for each in held))
            if context.n_clusters != 3:
                held.append(weakref.ref(large := np.zeros(9)))
                raise RuntimeError(f"{large.size} is too many")
            return features.values

    with pytest.warns(ClustWarning, match="candidates failed"):
        Pipeline(refiner=Greedy(), assigner="kmeans", optimizer="grid", n_clusters=(2, 5)).fit(X)
    assert len(held) > 1
    assert not any(alive)


@pytest.mark.parametrize(
    ("line", "files", "cores"),
    [
        ("0::/job/step", {"job/cpu.max": "150000 100000", "job/step/cpu.max": "max 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        (
            "3:cpu:/docker/a",
            {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"},
            1,
        ),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, line, files, cores):
    for name, text in {**files, "own": line}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_GROUPS", tmp_path)
    monkeypatch.setattr(threads, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(threads, "_cpu_quota", threads._cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert threads.thread_count() == cores


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_job_keeps_its_lock_and_a_killed_one_loses_it(
    tmp_path, monkeypatch, code
):
    def unsupported(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", unsupported)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    with locks.locked(tmp_path / "lock"):
        record = (tmp_path / "lock.lease").read_text()
        other = filelock.SoftFileLease(tmp_path / "lock.lease", lease_duration=1.0)
        with pytest.raises(filelock.Timeout):
            other.acquire(blocking=False)
    # What a job on another machine leaves when it is killed.
    (tmp_path / "lock.lease").write_text(record.replace(os.uname().nodename, "elsewhere"))
    with locks.locked(tmp_path / "lock"):
        assert (tmp_path / "lock.lease").read_text() != record
    assert not (tmp_path / "lock.lease").exists()


def run_clust(prelude, *arguments, cwd):
    code = f"{prelude}\nfrom clust.cli import main\nmain({list(arguments)})"
    return subprocess.run([sys.executable, "-c", code], cwd=cwd, capture_output=True, text=True)


def test_embed_names_the_file_and_the_cause_when_there_is_no_room(tmp_path):
    pytest.importorskip("resource")
    np.save(tmp_path / "x.npy", X)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))"
    done = run_clust(limit, "embed", "x.npy", "--out", "out.npy", cwd=tmp_path)
    assert "Cannot write to out.npy: File too large" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]


def test_arrays_need_no_table_or_picture_library(tmp_path):
    np.savez(tmp_path / "x.npz", x=X, y=np.arange(90) // 30)
    absent = "pandas pyarrow chardet python_calamine h5py pillow_heif imagecodecs tokenizers "
    absent += "tifffile umap torch"
    block = (
        "import sys, importlib.machinery as m; find = m.PathFinder.find_spec\n"
        f"m.PathFinder.find_spec = lambda n, *a: None if n in {absent.split()} else find(n, *a)"
    )
    done = run_clust(block, "pipeline", "x.npz", "--labels", "y", "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "<canvas" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(
    ("gpus", "platform", "build", "cupy"),
    [
        ([], "linux", "cpu", None),
        ([], "darwin", "", None),
        ([(580, 9.0)], "linux", "", "cupy-cuda13x>=14"),
        ([(570, 8.6)], "linux", "cu126", "cupy-cuda12x>=14"),
        ([(580, 8.6), (580, 6.1)], "linux", "cu126", "cupy-cuda12x>=14"),
        ([(580, 12.0)], "win32", "cu130", "cupy-cuda13x>=14"),
    ],
)
def test_the_install_suits_the_card_and_its_driver(gpus, platform, build, cupy):
    wanted, *others = choices(gpus, platform)[0]
    assert wanted.partition("+")[2] == build
    assert next((name for name in others if "cupy" in name), None) == cupy
