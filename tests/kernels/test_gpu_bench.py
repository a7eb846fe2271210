"""Runs the GPU half of `clust bench kernels` on small CPU tensors, under the emulator."""

from contextlib import ExitStack
from unittest import mock

import pytest
import torch
from tests.kernels.conftest import using

from clust_bench import display, measure, results
from clust_bench.suites import kernels as suite
from clust_bench.suites.kernels.bench import GpuBench


class SmallBench(GpuBench):
    device, side = "cpu", 64

    def sizes(self, *, quick, full, gpu):
        return [(300, *(min(size, 5) for size in rest)) for _, *rest in gpu[-1:]]


@pytest.fixture
def bench(request):
    answers = {
        "torch.cuda.synchronize": None,
        "torch.cuda.reset_peak_memory_stats": None,
        "torch.cuda.memory_allocated": 100,
        "torch.cuda.max_memory_allocated": 350,
    }
    with using(request, "emulated"), ExitStack() as patches:
        for name, answer in answers.items():
            patches.enter_context(mock.patch(name, autospec=True, return_value=answer))
        compiler = mock.patch("torch.compile", autospec=True, side_effect=lambda work, **_: work)
        patches.enter_context(compiler)
        real = measure.find_spec
        found = mock.patch.object(measure, "find_spec", lambda name: name == "triton" or real(name))
        patches.enter_context(found)
        yield SmallBench(measure.Settings(quick=True))


@pytest.mark.slow
@pytest.mark.parametrize("kernel", suite.KERNELS, ids=lambda kernel: kernel.__name__.split(".")[-1])
def test_a_case_is_checked_timed_and_weighed(bench, kernel):
    rows = results.rows_of("kernels", list(kernel.run(bench)))
    display.print_tables("kernels", rows)
    assert len({row["case"] for row in rows}) == 1
    assert not any(row["wrong"] for row in rows)
    ours, by_cupy, *peers = rows
    assert (ours["name"], by_cupy["name"]) == ("clust, cuda", "clust, cupy")
    assert by_cupy["seconds"] or by_cupy["missing"]
    assert peers
    for row in (ours, *(peer for peer in peers if "geometric" not in str(peer["missing"]))):
        assert row["seconds"] > 0
        assert row["peak_bytes"] == 250


def test_a_peer_that_fails_ends_nothing(bench):
    result = bench.peer("case", "greedy", mock.Mock(side_effect=torch.OutOfMemoryError), print)
    assert (result.peer, result.missing) == (True, "needs more GPU memory")
    broken = mock.Mock(side_effect=RuntimeError("no compiler"))
    assert bench.peer("case", "broken", broken, print).wrong == "no compiler"
    with pytest.raises(RuntimeError):
        list(bench.ours("case", broken, print, None))
