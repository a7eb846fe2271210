"""The GPU cases of the encoder suite: DINOv2 small on tensors that are there, and from files."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from clust import Context, InputError
from clust.nn.transformer import Checkpoint, Runtime, read_dinov2
from clust_bench.measure import Measurement, Settings, measure, missing_modules
from clust_bench.photos import Photos
from clust_bench.processes import measure_process
from clust_bench.vector_check import VectorCheck
from clust_plugins.pretrained.batches import BATCH
from clust_plugins.pretrained.dinov2 import Dinov2
from clust_plugins.pretrained.preparation import Preparation

_FILES, _QUICK_FILES = 20_000, 1000
#: Queued before each wait for the device.
_BATCHES = 8


def races(
    settings: Settings,
    photos: Photos,
    scratch: Path,
    device: str = "cuda",
    weights: Path | None = None,
) -> Iterator[Measurement]:
    """`device` and `weights` let a test go through it all with no GPU and no download."""
    try:
        source = Dinov2(weights=weights).find_weights(Context())
    except InputError as error:
        yield Measurement("small, on the GPU", "clust", missing=str(error))
        return
    if absent := missing_modules(["transformers"]):
        yield Measurement("small, on the GPU", "transformers", peer=True, missing=absent)
        return
    count = _QUICK_FILES if settings.quick else _FILES
    folder, out = photos.repeated(count), scratch / "vectors.npy"
    paths = sorted(folder.glob("*/*"))[:BATCH]
    yield from _on_tensors(source, paths, VectorCheck(out, np.zeros(len(paths))), device, settings)

    case, check = f"small, {count} files to the GPU", VectorCheck(out, np.zeros(count))
    arguments: list[object] = ["-m", "clust_bench.peers.encoders", f"loader:{device}"]
    arguments += [source.folder, folder, settings.threads, out]
    yield measure_process(case, "transformers + DataLoader", arguments, check, peer=True)
    arguments = ["-m", "clust", "embed", folder, "--out", out, "--overwrite", "--device", device]
    arguments += ["--threads", settings.threads]
    arguments += [f"--set=dinov2.weights={weights}"] if weights else []
    variables = {"CLUST_CACHE_DIR": str(scratch / "cache of the GPU")}
    yield measure_process(case, "clust", arguments, check, variables=variables)


def _on_tensors(
    source: Checkpoint, paths: list[Path], check: VectorCheck, device: str, settings: Settings
) -> Iterator[Measurement]:
    import torch

    from clust.nn.transformer.gpu import COMPILE_AFTER
    from clust_bench.peers.encoders import pooled_model, preprocess
    from clust_plugins.pretrained.vit_torch import TorchVit

    def time(name: str, network: Callable[[Any], Any], batch: Any) -> Measurement:
        @torch.inference_mode()
        def work() -> np.ndarray:
            return [network(batch) for _ in range(_BATCHES)][-1].float().cpu().numpy()

        case = f"small, {_BATCHES} x {len(batch)} tensors on the GPU"
        return measure(case, name, work, check.judge, peer=name.startswith("transformers"))

    pixels = torch.tensor(np.stack([*map(preprocess, paths)]), device=device)
    model = pooled_model(str(source.folder)).to(device)
    check.judge(model(pixels).cpu().numpy())  # In float32: the reference.
    model, pixels = model.bfloat16(), pixels.bfloat16()
    pictures = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths)
    crops = [Preparation().squares(picture, "auto")[0] for picture in pictures]
    batch = torch.tensor(np.stack(crops), device=device)
    ours = TorchVit(read_dinov2(source), Preparation(), Runtime("torch", device, "float16"))
    yield time("transformers, bf16", model, pixels)
    yield time("clust", ours.encode, batch)
    if not settings.quick:
        yield time("transformers, compiled", torch.compile(model), pixels)
        ours.transformer.sequences_seen = COMPILE_AFTER
        yield time("clust, late in a long run", ours.encode, batch)
