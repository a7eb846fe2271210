import numpy as np
import pytest
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari

from clust import Encoder, InputError, Pipeline
from clust.engine import memory_needs
from clust.runtime import memory

X, Y = make_blobs(20_000, 8, centers=3, random_state=0)


def allow(monkeypatch, gigabytes):
    for module in (memory, memory_needs):
        monkeypatch.setattr(module, "memory_limit", lambda: int(gigabytes * 1e9))


class Wide(Encoder):
    accepts = ("vectors",)

    def transform(self, items, context):
        return np.broadcast_to(np.float32(1), (len(items), 5000))


def test_a_dense_matrix_is_refused_and_the_remedy_works(monkeypatch):
    allow(monkeypatch, 2)
    model = Pipeline(refiner=[], assigner=AgglomerativeClustering(3))
    with pytest.raises(InputError, match=r"3\.6 GB.*2\.0 GB.*Clustering takes 3\.2 GB.*--sample"):
        model.fit(X)
    assert ari(Y, model.set_params(sample=500).fit_predict(X)) > 0.95


def test_too_many_vectors_are_refused_before_encoding_if_their_width_is_known(monkeypatch):
    class Told(Wide):
        def output_width(self, items):
            return 5000

        def transform(self, items, context):
            pytest.fail("It encoded.")

    allow(monkeypatch, 0.8)
    for encoder in (Told, Wide):
        with pytest.raises(InputError, match=r"20,000 items of 5,000 values.*At most about 11,"):
            Pipeline(encoder=encoder).fit(X)


def test_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("clust.inputs.arrays._check_finite", lambda *_: pytest.fail("It was read."))
    allow(monkeypatch, 0.5)
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.float32, (400_000, 16))
    with pytest.raises(InputError, match="400,000 items of 16 values"):
        Pipeline().fit(tmp_path / "huge.npy")


def test_more_clusters_than_a_tree_has_are_refused_before_encoding(monkeypatch):
    monkeypatch.setattr(Wide, "transform", lambda *_: pytest.fail("It encoded."))
    with pytest.raises(InputError, match="at most 6,000"):
        Pipeline(encoder=Wide, n_clusters=7000).fit(X)


def test_the_limit_is_the_least_of_the_nested_groups(monkeypatch, tmp_path):
    (job := tmp_path / "slurm" / "job").mkdir(parents=True)
    (job / "memory.max").write_text("max\n")
    (job.parent / "memory.max").write_text("123456789\n")
    (tmp_path / "own").write_text("0::/slurm/job\n")
    monkeypatch.setattr("clust.threads._GROUPS", tmp_path)
    monkeypatch.setattr("clust.threads._OWN_GROUPS", tmp_path / "own")
    assert memory.memory_limit() == 123456789
