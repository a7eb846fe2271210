"""What the kernels' benchmarks share: the device, its limits and the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch

from clust.kernels import describe_backends
from clust.threads import map_blocks
from clust_bench.measure import Measurement, Quality, Settings, measure, timed

T = TypeVar("T")
Check = Callable[[Any], Quality | None]


class Bench:
    """Times work on one device."""

    def __init__(self, settings: Settings, device: str) -> None:
        self.quick = settings.quick
        self.threads = settings.threads
        self.device = device
        self.on_gpu = device == "cuda"
        missing = describe_backends().missing
        usable = [name for name in ("cuda", "cupy") if name not in missing]
        self._backends = usable if self.on_gpu else ["auto"]
        self.bytes_per_second = self._bandwidth()
        self.products_per_second = self._arithmetic()

    def _finished(self, work: Callable[[], T]) -> T:
        result = work()
        if self.on_gpu:
            torch.cuda.synchronize()
        return result

    def _best(self, work: Callable[[], object]) -> float:
        return min(timed(partial(self._finished, work))[1] for _ in range(5))

    def _bandwidth(self) -> float:
        """Of reading an array that no cache holds."""
        if self.on_gpu:
            return 2**30 / self._best(torch.ones(2**28, device="cuda").sum)
        data = np.ones(2**26, np.float32)
        read = partial(map_blocks, lambda start, stop: data[start:stop].max(), len(data), 2**22)
        return data.nbytes / self._best(read)

    def _arithmetic(self) -> float:
        """Of torch's quickest matrix product, whatever its precision."""
        dtypes = [torch.float16] if self.on_gpu else [torch.float32]
        if not self.on_gpu and torch.backends.cpu.get_cpu_capability() == "AVX512":
            dtypes.append(torch.int8)
        size, times = 8192 if self.on_gpu else 1536, []
        for dtype in dtypes:
            square = torch.ones(size, size, dtype=dtype, device=self.device)
            product = torch._int_mm if dtype == torch.int8 else torch.mm
            times.append(self._best(partial(product, square, square)))
        return size**3 / min(times)

    def sizes(self, *, quick: list[T], full: list[T], gpu: list[T]) -> list[T]:
        return quick if self.quick else gpu if self.on_gpu else full

    def put(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def peer(
        self,
        case: str,
        name: str,
        work: Callable[[], Any],
        check: Check,
        needs: Sequence[str] = (),
        *,
        once: bool = False,
    ) -> Measurement:
        """`once` is for work so long that a warm-up would not change its time."""
        return self._measure(case, name, work, check, once, peer=True, needs=needs)

    def ours(
        self, case: str, work: Callable[..., Any], check: Check, floor: float | None
    ) -> Iterator[Measurement]:
        """Time `work(backend=...)` on each of the device's back ends."""
        for backend in self._backends:
            name = f"clust, {backend}" if self.on_gpu else "clust"
            call = partial(work, backend=backend)
            yield self._measure(case, name, call, check, False, floor_seconds=floor)

    def _measure(
        self, case: str, name: str, work: Callable[[], Any], check: Check, once: bool, **more: Any
    ) -> Measurement:
        budget = 0 if once and not self.on_gpu else 0.1 if self.quick else 0.25
        if not self.on_gpu:
            return measure(case, name, work, check, budget=budget, **more)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        finished = partial(self._finished, work)
        result = measure(f"{case}, GPU", name, finished, check, budget=budget, **more)
        return replace(result, peak_bytes=torch.cuda.max_memory_allocated() - before)


def host(value: Any) -> np.ndarray:
    return value.numpy(force=True) if isinstance(value, torch.Tensor) else np.asarray(value)


def require_close(found: Sequence[Any], expected: Sequence[Any], tolerance: float = 1e-3) -> None:
    """Each array agrees within `tolerance` of its largest entry."""
    for one, truth in zip(map(host, found), map(host, expected), strict=True):
        error = np.abs(one - truth).max() / np.abs(truth).max()
        assert error <= tolerance, f"off by {error:.2g} of the largest entry"


def embeddings(rows: int, width: int) -> np.ndarray:
    """Unit rows shaped like a model's: 100 overlapping classes, each along 24 directions of its
    own, with noise in every direction."""
    random = np.random.default_rng(0)
    normal: Callable[..., Any] = partial(random.standard_normal, dtype=np.float32)
    x = normal((rows, width)) * np.float32(0.5)
    classes = random.integers(100, size=rows)
    for members in (np.flatnonzero(classes == name) for name in range(100)):
        x[members] += 0.5 * normal(width) + normal((len(members), 24)) @ normal((24, width)) / 6
    return x / np.linalg.norm(x, axis=1, keepdims=True)
