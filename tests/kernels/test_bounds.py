"""The GPU's lower bounds hold, and leave few pairs to measure whatever the data."""

from unittest import mock

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from tests.kernels.cases import BADLY_SCALED, assert_exact, blobs

from clust.errors import InputError
from clust.kernels import bounds, gpu, knn_graph, prefer_device, record_backends, silhouette_samples

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def awkward(kind, rows, width=16):
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, width), np.float32)
    if kind == "one outlier":
        x[77, 3] = 999999
    if kind == "missing-value code":
        x[::2, 3] = 999999
    if kind == "far groups":
        x += 1000 * blobs(rows, width, spread=0)
    if kind == "copies":
        x[10:] = x[0]
    return x


LOOSE = ["one outlier", "missing-value code", "far groups"]


@pytest.fixture
def judged(monkeypatch):
    monkeypatch.setattr(bounds, "_FEW_PAIRS", 0)


@pytest.fixture
def fine():
    with mock.patch("clust.kernels.knn.gpu.is_half_too_coarse", return_value=True):
        yield


@pytest.mark.parametrize("width", [1, 5, 384])
@pytest.mark.parametrize("spread", [1e-4, 0.5])
def test_bounds_lie_below_the_distances_and_near_them(width, spread):
    x = blobs(100, width, spread) * np.geomspace(1e-6, 1, 100, dtype=np.float32)[:, None]
    x = bounds.centered(torch.from_numpy(x).to(DEVICE), len(x))[0]
    ((_, found),) = bounds.lower_bounds(gpu.Launcher(None, DEVICE, 1 << 20), x, x, 1)
    x = x.double() / 2**30
    halves = torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist").square() / 2
    lengths = x.square().sum(1)
    assert (found <= (halves + 2**-14).half()).all()
    assert (found >= halves - (lengths + lengths[:, None]) / 2**8 - 2**-14).all()


@pytest.mark.parametrize("kind", ["plain", *LOOSE])
def test_fine_bounds_lie_below_the_distances_and_near_them(kind):
    x = torch.from_numpy(awkward(kind, 100)).to(DEVICE)
    ((_, found),) = bounds.fine_bounds(gpu.Launcher(None, DEVICE, 1 << 20), x, x, 1)
    squares = (x.double() - x[:, None]).square().sum(2)
    assert (found <= squares.bfloat16()).all()
    assert (found >= squares * (1 - 2**-8) - 0.05).all()


@pytest.mark.parametrize("kind", ["plain", *LOOSE])
def test_a_large_search_is_judged_by_its_data(kind):
    x = bounds.centered(torch.from_numpy(awkward(kind, 20_000)).to(DEVICE), 20_000)[0]
    assert bounds.is_half_too_coarse(x, x, 16) == (kind != "plain")


@pytest.mark.usefixtures("emulated", "judged")
@pytest.mark.parametrize("kind", ["plain", "copies", *LOOSE])
def test_a_search_measures_few_pairs(emulated_launcher, kind):
    x = awkward(kind, 12_000)
    emulated_launcher.warp_sums.value = 0
    assert_exact(x, 5, "cuda", queries=x[100:108])
    assert 5 < emulated_launcher.warp_sums.value / 8 < 80


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("kind", ["one outlier", "missing-value code"])
def test_silhouettes_measure_few_clusters_and_come_out_the_same(emulated_launcher, kind):
    x, labels = awkward(kind, 120), np.arange(120)[None] % 60
    coarse = silhouette_samples(x, labels, backend="cuda")
    emulated_launcher.warp_sums.value = 0
    with mock.patch.object(bounds, "_FEW_PAIRS", 0):
        assert_array_equal(silhouette_samples(x, labels, backend="cuda"), coarse)
    assert 2 < emulated_launcher.warp_sums.value / 120 < 8


@pytest.mark.usefixtures("free_copies", "judged")
@pytest.mark.parametrize("kind", LOOSE)
def test_numpy_input_that_float16_cannot_tell_apart_goes_to_the_cpu(kind):
    x = awkward(kind, 2000)
    with prefer_device("cuda"), record_backends() as used:
        found = knn_graph(x, 5, metric="euclidean", exact=False, effort=1)
        assert used == {"knn_graph": "cpu"}
        knn_graph(awkward("plain", 2000), 5, queries=x[:1] * 0, metric="euclidean")
        assert used == {"knn_graph": "cuda"}
    assert_array_equal(found, knn_graph(x, 5, metric="euclidean", exact=False, effort=1))


@pytest.mark.usefixtures("fine")
@pytest.mark.parametrize("change", BADLY_SCALED)
def test_fine_bounds_lose_no_neighbour(on_gpu, change):
    x = BADLY_SCALED[change](blobs(40, 5))
    assert_exact(x, 4, on_gpu)
    assert_exact(x[:30], 1, on_gpu, queries=x[30:])


@pytest.mark.usefixtures("judged")
def test_judging_lets_a_bad_value_be_reported(on_gpu):
    x = blobs(40, 5)
    x[7, 3] = np.nan
    with pytest.raises(InputError, match="NaN"):
        knn_graph(x, 3, backend=on_gpu)
