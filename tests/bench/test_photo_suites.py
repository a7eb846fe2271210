import numpy as np
import pytest
from PIL import Image
from tests.fixtures.tiny_weights import write_dinov2

from clust import InputError
from clust.threads import thread_count
from clust_bench import runner
from clust_bench.measure import Settings, WrongResultError
from clust_bench.photos import Photos, folder_labels
from clust_bench.processes import measure_process
from clust_bench.suites import _encoder_gpu
from clust_bench.vector_check import VectorCheck


def test_photos_are_spread_over_the_folders_and_broken_ones_left_out(tmp_path):
    for name in ("a", "b"):
        (folder := tmp_path / "data" / "photos" / name).mkdir(parents=True)
        for number in range(5):
            Image.new("RGB", (64, 48)).save(folder / f"{number}.jpg")
        (folder / "broken.jpg").write_text("text")
    photos = Photos(Settings(data=tmp_path / "data"), tmp_path)
    assert folder_labels(photos.copies(99)).tolist() == [0] * 5 + [1] * 5
    assert folder_labels(tiny := photos.tiny(4)).tolist() == [0, 0, 1, 1]
    assert Image.open(next(tiny.glob("*/*"))).size == (32, 32)


def test_a_process_is_judged_by_its_output_and_its_exit_status():
    good = measure_process("a", "b", ["-c", "print(7)"], lambda text: {"K": int(text)})
    assert good.quality == {"K": 7}
    bad = measure_process("a", "b", ["-c", "raise SystemExit('no luck')"], lambda text: {})
    assert (bad.seconds, bad.wrong) == (None, "exit status 1: no luck")


def test_vectors_that_stray_from_the_reference_are_refused(tmp_path):
    check = VectorCheck(path := tmp_path / "vectors.npy", np.zeros(2))
    np.save(path, np.eye(2))
    assert check("")["cosine"] == 1
    np.save(path, np.eye(2) + 0.2)
    with pytest.raises(WrongResultError, match=r"0\.986"):
        check("")


@pytest.mark.parametrize("name", ["refiner:nonsense", "nonsense:gat", "encoder.nonsense"])
def test_an_unknown_component_or_part_is_refused(name):
    with pytest.raises(InputError, match=r"Unknown .*'nonsense'"):
        runner.run([name], Settings(), None, None)


@pytest.mark.slow
def test_the_cases_for_a_gpu_also_run_on_a_cpu(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setattr(_encoder_gpu, "BATCH", 4)
    monkeypatch.setattr(_encoder_gpu, "_FILES", 6)
    monkeypatch.setattr("torch.compile", lambda function, **options: function)
    settings, weights = Settings(), write_dinov2(tmp_path / "weights")
    photos = Photos(settings, tmp_path)
    results = [*_encoder_gpu.races(settings, photos, tmp_path, "cpu", weights)]
    assert [one.wrong for one in results] == [None] * 6
    assert min(one.quality["cosine"] for one in results) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize("name", ["encoder", "pipeline", "refiner:none", "view"])
def test_a_quick_run_passes_its_checks(name, tmp_path):
    assert runner.run([name], Settings(quick=True, threads=thread_count()), tmp_path, None)
