import json
import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
import typer
from typer.testing import CliRunner

from clust import InputError
from clust.threads import thread_count
from clust_bench import runner
from clust_bench.command import bench
from clust_bench.measure import Measurement, isolated, measure, require, same_threads


@pytest.fixture
def invoke(tmp_path):
    app = typer.Typer()
    app.command()(bench)

    def call(measurements, *options, out="out"):
        with mock.patch.object(runner, "_suite", return_value=lambda settings: measurements):
            arguments = ["demo", "--out", str(tmp_path / out), *map(str, options)]
            return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return call


def test_ratio_is_to_the_fastest_peer_of_the_same_case(invoke, tmp_path):
    quality = {"K": np.int64(3), "ARI": float("nan")}
    result = invoke(
        [
            Measurement("a", "clust", 1.0, floor_seconds=0.25, quality=quality),
            Measurement("a", "slow", 9.0, peer=True),
            Measurement("a", "[fast]", 3.0, peer=True),
            Measurement("b", "other", 0.1, peer=True),
            measure("b", "absent", int, print, peer=True, needs=["no_such_module"]),
        ]
    )
    assert result.exit_code == 0
    for text in ("3.00x", "25%", "[fast]", "absent (missing)", "clust-framework[bench]"):
        assert text in result.stdout
    saved = json.loads((tmp_path / "out/results.json").read_text())
    assert saved["measurements"][0]["ratio"] == 3
    assert saved["measurements"][0]["quality"] == {"K": 3, "ARI": None}
    assert saved["versions"]["numpy"] == np.__version__


def test_a_wrong_result_is_not_timed_and_fails_the_run(invoke):
    work = mock.Mock(return_value=5)
    wrong = measure("a", "clust", work, lambda value: require(value == 4, "not four"))
    assert (work.call_count, wrong.seconds) == (1, None)
    result = invoke([wrong])
    assert result.exit_code == 1
    assert "not four" in result.stdout


@pytest.mark.parametrize(
    ("seconds", "ari", "message"),
    [(1.1, 0.9, None), (1.5, 0.9, "1.50 times as slow"), (1.0, 0.8, "ARI fell")],
)
def test_compare_flags_regressions(invoke, tmp_path, seconds, ari, message):
    invoke([Measurement("a", "clust", 1.0, quality={"ARI": 0.9})], out="old")
    now = Measurement("a", "clust", seconds, quality={"ARI": ari})
    result = invoke([now], "--compare", tmp_path / "old/results.json")
    assert result.exit_code == (1 if message else 0)
    assert (message or "no regressions") in result.stdout


def test_mistakes_are_refused_before_any_work(tmp_path):
    with pytest.raises(InputError, match="Unknown suite"):
        bench(["nonsense"], out=tmp_path / "out")
    with pytest.raises(InputError, match="not a results file"):
        bench(compare=tmp_path / "absent.json", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_peak_memory_belongs_to_the_measured_work():
    np.ones(200_000_000, np.uint8)
    one = measure("a", "b", lambda: np.ones(60_000_000, np.uint8).max(), lambda _: None, budget=0)
    assert 50e6 < one.peak_bytes < 100e6


def test_another_process_gets_the_same_threads():
    with same_threads(1):
        assert isolated(thread_count) == 1
        assert isolated(os.getenv, "OMP_NUM_THREADS") == "1"


def test_the_command_module_is_light():
    code = "import sys, clust_bench.command; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
