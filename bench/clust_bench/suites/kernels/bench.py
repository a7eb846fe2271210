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
    """Times work on the CPU."""

    device = "cpu"
    on_gpu = False

    def __init__(self, settings: Settings) -> None:
        self.quick = settings.quick
        self.threads = settings.threads
        self.bytes_per_second = self._bandwidth()
        self.products_per_second = self._arithmetic()

    def _best(self, work: Callable[[], object]) -> float:
        return min(timed(work)[1] for _ in range(5))

    def _bandwidth(self) -> float:
        """Of reading an array that no cache holds."""
        data = np.ones(2**26, np.float32)
        read = partial(map_blocks, lambda start, stop: data[start:stop].max(), len(data), 2**22)
        return data.nbytes / self._best(read)

    def _arithmetic(self) -> float:
        """Of torch's quickest matrix product, whatever its precision."""
        square = torch.ones(1536, 1536)
        products = [partial(torch.mm, square, square)]
        if torch.backends.cpu.get_cpu_capability() == "AVX512":
            products.append(partial(torch._int_mm, square.char(), square.char()))
        return len(square) ** 3 / min(map(self._best, products))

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
        call = partial(work, backend="auto")
        yield self._measure(case, "clust", call, check, False, floor_seconds=floor)

    def _measure(
        self, case: str, name: str, work: Callable[[], Any], check: Check, once: bool, **more: Any
    ) -> Measurement:
        budget = 0 if once else 0.1 if self.quick else 0.25
        return measure(case, name, work, check, budget=budget, **more)


class GpuBench(Bench):
    """Times a call from an idle GPU until it is idle again, so launches count too."""

    device = "cuda"
    on_gpu = True
    #: The side of the squares that measure the limits.
    side = 8192

    def _finished(self, work: Callable[[], T]) -> T:
        result = work()
        torch.cuda.synchronize()
        return result

    def _best(self, work: Callable[[], object]) -> float:
        return super()._best(partial(self._finished, work))

    def _bandwidth(self) -> float:
        data = torch.rand(4, self.side, self.side, device=self.device)
        return 2 * data.nbytes / self._best(data.clone)

    def _arithmetic(self) -> float:
        # Random, as equal numbers draw less power and run faster.
        square = torch.randn(self.side, self.side, dtype=torch.float16, device=self.device)
        return self.side**3 / self._best(partial(torch.mm, square, square))

    def ours(
        self, case: str, work: Callable[..., Any], check: Check, floor: float | None
    ) -> Iterator[Measurement]:
        missing = describe_backends().missing
        for backend in ("cuda", "cupy"):
            name, call = f"clust, {backend}", partial(work, backend=backend)
            if backend in missing:
                yield Measurement(f"{case}, GPU", name, missing=missing[backend])
            else:
                yield self._measure(case, name, call, check, False, floor_seconds=floor)

    def _measure(
        self, case: str, name: str, work: Callable[[], Any], check: Check, once: bool, **more: Any
    ) -> Measurement:
        """The peak is the device memory that a call adds once it is warm, its result included."""
        case, finished = f"{case}, GPU", partial(self._finished, work)
        try:
            result = super()._measure(case, name, finished, check, False, **more)
            if result.seconds is None:
                return result
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            finished()
        except torch.OutOfMemoryError:
            return Measurement(case, name, peer="peer" in more, missing="needs more GPU memory")
        except RuntimeError as error:
            if "peer" not in more:
                raise
            # As torch.compile does without a C compiler.
            return Measurement(case, name, peer=True, wrong=str(error).partition("\n")[0])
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
