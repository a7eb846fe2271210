"""Against a real scheduler and two worker processes, on loopback."""

import os
import pickle
import socket
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import make_blobs
from tests.fixtures.results import clust, write_pictures
from tests.fixtures.tiny_weights import tiny_dinov2  # noqa: F401

from clust import Encoder, InputError, Pipeline, Refiner, option
from clust.kernels import knn_graph
from clust.workers import use_workers

distributed = pytest.importorskip("distributed", reason="needs the dask extra")
psutil = pytest.importorskip("psutil", reason="needs the dask extra")

from clust.runtime.dask import connection, readiness, tasks  # noqa: E402
from clust.runtime.dask.tasks import DaskWorkers  # noqa: E402

X = make_blobs(600, 12, centers=6, cluster_std=4, random_state=0)[0]
LOOPBACK = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, dashboard_address=None, memory_limit=0, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def on_workers(client, function, *arguments):
    return list(client.run(function, *arguments).values())


def test_the_search_gives_the_same_files(client):
    def held():
        from clust.runtime.dask import shared_state

        return len(shared_state._held)

    np.save("points.npy", X)
    assert clust("pipeline", "points.npy", "--out", "alone") == 0
    with distributed.get_task_stream(client) as stream:
        address = client.scheduler.address
        assert clust("pipeline", "points.npy", "--out", "spread", "--scheduler", address) == 0
    for name in ("labels.csv", "trials.csv"):
        assert Path("spread", name).read_bytes() == Path("alone", name).read_bytes()
    for task in ("attempt", "score"):
        assert len({done["worker"] for done in stream.data if task in done["key"]}) == 2
    assert on_workers(client, held) == [0, 0]


def test_the_graph_is_the_same(client):
    x = make_blobs(40_000, 8, cluster_std=4, random_state=0)[0]
    with distributed.get_task_stream(client) as stream, use_workers(DaskWorkers(client, 2, "cpu")):
        spread = knn_graph(x, 5, exact=False, effort=4)
    assert sum("search_cells" in done["key"] for done in stream.data) == 2
    assert all(map(np.array_equal, spread, knn_graph(x, 5, exact=False, effort=4)))


def test_pictures_are_encoded_on_the_workers(client, request, tmp_path):
    write_pictures(tmp_path / "photos", [f"{at:02}.png" for at in range(40)])
    (tmp_path / "photos" / "zz.jpg").write_text("no picture")
    options = {"dinov2": {"weights": request.getfixturevalue("tiny_dinov2")}}
    with distributed.get_task_stream(client) as stream, pytest.warns(match="Skipped zz.jpg"):
        spread = Pipeline(preset="quick", options=options, scheduler=client, cache=False).fit(
            "photos"
        )
    with pytest.warns(match="Skipped zz.jpg"):
        alone = Pipeline(preset="quick", options=options, cache=False).fit("photos")
    assert np.array_equal(spread.run_.model.encoded.values, alone.run_.model.encoded.values)
    assert np.array_equal(spread.labels_, alone.labels_)
    assert sum("encode" in done["key"] for done in stream.data) > 1


def test_shared_data_travels_once(client):
    class Counted:
        def __setstate__(self, _):
            os.environ["OPENED"] = os.environ.get("OPENED", "") + "x"

        def __getstate__(self):
            return 1

    with DaskWorkers(client, 2, "cpu").sharing(Counted()) as run:
        assert list(run(lambda _, task: task + 1, range(40))) == list(range(1, 41))
    assert on_workers(client, lambda: os.environ["OPENED"]) == ["x", "x"]


def test_a_pipeline_with_a_client_clones_and_pickles(client):
    model = Pipeline(scheduler=client, n_clusters=3)
    assert clone(model).get_params() == model.get_params()
    assert pickle.loads(pickle.dumps(model)).scheduler is None


def test_a_model_predicts_after_its_client_has_closed(client):
    with distributed.Client(client.scheduler.address, set_as_default=False) as own:
        model = Pipeline(scheduler=own, n_clusters=3).fit(X)
    assert np.array_equal(model.predict(X), model.labels_)


def test_a_worker_that_lacks_a_plugin_is_named(client):
    def hide(hidden):
        from clust.api.registry import installed

        installed.cache_clear()
        if hidden:
            del installed()._entries["refiner", "gat"]

    first = sorted(client.nthreads())[:1]
    client.run(hide, True, workers=first)
    try:
        with pytest.raises(InputError, match=f"{first[0]} lacks the refiner 'gat'.*plugin gatbat"):
            Pipeline(scheduler=client).fit(X)
    finally:
        client.run(hide, False)


@pytest.mark.parametrize(
    ("hidden", "message"), [("00", "cannot see the files in"), ("39", "cannot see 39.png")]
)
def test_a_worker_that_cannot_see_a_file_skips_nothing(client, tmp_path, hidden, message):
    class Grey(Encoder):
        accepts = ("images",)

        def cache_key(self, context):
            return "grey"

        def transform(self, items, context):
            return np.array(list(items.read(lambda picture: picture.getpixel((0, 0)))), float)

    def hide(name):
        from clust.inputs.images.files import ImageFiles

        ImageFiles._place = lambda self, row: (self.root / self.names[row].replace(name, "gone"), 0)

    write_pictures(tmp_path / "photos", [f"{at:02}.png" for at in range(40)])
    client.run(hide, hidden)
    try:
        with pytest.raises(InputError, match=message):
            Pipeline(encoder=Grey, scheduler=client).fit("photos")
    finally:
        client.run(hide, "gone")


def test_killing_a_worker_loses_nothing(client, tmp_path):
    class Fatal(Refiner):
        mark: str = option("", "Whoever makes this file dies")
        spared: int = option(0, "A process that does not")

        def fit_transform(self, features, context):
            if os.getpid() != self.spared and not os.path.exists(self.mark):  # noqa: PTH110
                os.close(os.open(self.mark, os.O_CREAT))
                os.kill(os.getpid(), 9)
            return features.values

    before = set(on_workers(client, os.getpid))
    refiner = Fatal(mark=str(tmp_path / "killed"), spared=os.getpid())
    spread = Pipeline(refiner=refiner, scheduler=client).fit_predict(X)
    assert np.array_equal(spread, Pipeline(refiner=refiner).fit_predict(X))
    client.wait_for_workers(2, timeout=60)
    assert set(on_workers(client, os.getpid)) != before


def test_a_worker_that_missed_the_data_asks_for_it(client):
    def forget():
        from clust.runtime.dask import shared_state

        shared_state._held.clear()

    with DaskWorkers(client, 2, "cpu").sharing(np.arange(9)) as run:
        client.run(forget)
        assert list(run(lambda values, at: values[at], range(9))) == list(range(9))


def test_paused_workers_end_the_job_with_a_message(client, monkeypatch):
    def pause(paused, dask_worker):
        dask_worker.status = distributed.Status.paused if paused else distributed.Status.running

    monkeypatch.setattr(tasks, "_DESERTED_SECONDS", 1)
    monkeypatch.setattr(tasks, "_POLL_SECONDS", 0.2)
    with DaskWorkers(client, 2, "cpu").sharing(1) as run:
        client.run(pause, True)
        try:
            with pytest.raises(ConnectionError, match="memory limit"):
                list(run(lambda *_: 0, range(99)))
        finally:
            client.run(pause, False)


def test_a_lost_scheduler_ends_the_job_with_a_message():
    with (
        distributed.LocalCluster(n_workers=0, dashboard_address=None, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=1) as own,
    ):
        cluster.close()
        with (
            pytest.raises(ConnectionError, match="scheduler has gone"),
            DaskWorkers(own, 1, "cpu").sharing(1) as run,
        ):
            list(run(lambda *_: 0, range(9)))


def test_an_unreachable_or_empty_scheduler_is_named(monkeypatch, capsys):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 0.5)
    monkeypatch.setattr(readiness, "_WAIT_SECONDS", 0.2)
    np.save("points.npy", X)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        assert clust("pipeline", "points.npy", "--scheduler", address) == 2
    assert capsys.readouterr().err.startswith(f"Error: No Dask scheduler answers at {address}")
    with (
        distributed.LocalCluster(n_workers=0, dashboard_address=None, **LOOPBACK) as empty,
        pytest.raises(InputError, match="has no workers"),
    ):
        Pipeline(scheduler=empty.scheduler_address).fit(X)
    with pytest.raises(InputError, match="not 8786"):
        Pipeline(scheduler=8786).fit(X)


def test_a_local_cluster_stays_on_loopback_and_ends_with_the_job():
    me = psutil.Process()
    before = set(me.children(recursive=True))
    known, environment = set(me.net_connections()), dict(os.environ)
    with connection.connected("local", "cpu") as client:
        assert client.scheduler.address.startswith("tls://127.0.0.1:")
        workers = {psutil.Process(pid) for pid in on_workers(client, os.getpid)}
        links = {link for process in (me, *workers) for link in process.net_connections()} - known
    assert {end.ip for link in links for end in (link.laddr, link.raddr) if end} == {"127.0.0.1"}
    assert not workers & (before | set(me.children(recursive=True)))
    assert os.environ == environment


def test_each_gpu_gets_one_worker():
    layout = connection.worker_layout(["0", "3"], 16)
    assert layout == ([{"CUDA_VISIBLE_DEVICES": "0"}, {"CUDA_VISIBLE_DEVICES": "3"}], 8)
    assert connection.worker_layout([], 2) == ([{}, {}], 1)
