"""A folder of pictures to vectors, with transformers, ONNX Runtime or OpenVINO.

Each peer decodes on all threads and imports only what it needs. The ONNX files are made beforehand
by `export`, which is not timed.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image, ImageOps

#: Pixels (B, 3, 224, 224) to vectors (B, width).
Network = Callable[[np.ndarray], np.ndarray]

# No library may report on a benchmark run.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["NNCF_CI"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]


def is_siglip(model: object) -> bool:
    """Told by the path of the weights or of their export."""
    return "siglip" in str(model)


def preprocess(path: Path, siglip: bool = False) -> np.ndarray:
    """What the checkpoints' image processors do, without the import of transformers.

    As in clust, a wide or tall picture is not cropped.
    """
    picture = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    if siglip or max(picture.size) > 1.55 * min(picture.size):
        square = np.asarray(picture.resize((224, 224), Image.Resampling.BICUBIC))
    else:
        square = _central_square(picture)
    usual = [[0.5] * 3] * 2 if siglip else [[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]
    mean, std = np.array(usual, np.float32)[..., None, None] * 255
    return (square.transpose(2, 0, 1).astype(np.float32, "C") - mean) / std


def _central_square(picture: Image.Image) -> np.ndarray:
    width, height = (int(256 * side / min(picture.size)) for side in picture.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    scaled = np.asarray(picture.resize((width, height), Image.Resampling.BICUBIC))
    return scaled[top : top + 224, left : left + 224]


def pooled_model(weights: str) -> Any:
    import torch
    from transformers import AutoModel, SiglipVisionModel
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            kind = SiglipVisionModel if is_siglip(weights) else AutoModel
            self.model = kind.from_pretrained(weights)

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.model(pixel_values=pixels).pooler_output.flatten(1)

    return Pooled().eval().requires_grad_(False)


def export(weights: str, folder: Path, threads: int, calibration: list[Path]) -> None:
    """Write float32.onnx, and fill OpenVINO's cache of compiled models.

    With `calibration` pictures, also write int8.onnx and OpenVINO's int8.xml.
    """
    import torch
    from onnxruntime.quantization import quantize_dynamic

    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    folder.mkdir()
    path = folder / "float32.onnx"
    torch.onnx.export(pooled_model(weights), (torch.zeros(1, 3, 224, 224),), path, dynamo=False)
    if calibration:
        quantize_dynamic(path, folder / "int8.onnx", ["MatMul"], per_channel=True)
    if calibration and find_spec("nncf") and find_spec("openvino"):
        import nncf
        import openvino

        pixels = nncf.Dataset([preprocess(one, is_siglip(weights))[None] for one in calibration])
        model = openvino.Core().read_model(path)
        model = nncf.quantize(model, pixels, model_type=nncf.ModelType.TRANSFORMER)
        openvino.save_model(model, folder / "int8.xml", compress_to_fp16=False)
    for file in (path, *folder.glob("*.xml")) if find_spec("openvino") else ():
        _openvino(str(file), threads)


def _transformers(weights: str, threads: int) -> Network:
    import torch

    model = pooled_model(weights)
    torch.set_num_threads(threads)
    return lambda pixels: model(torch.from_numpy(pixels)).numpy()


def _onnxruntime(path: str) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    return lambda pixels: session.run(None, {session.get_inputs()[0].name: pixels})[0]


def _openvino(path: str, threads: int) -> Network:
    import openvino

    settings = {
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "CACHE_DIR": f"{path}.cache",
    }
    if os.environ.get("ONEDNN_MAX_CPU_ISA") == "AVX2":
        # Its default on such a processor. Left alone, it would still ask for bf16 and fail.
        settings |= {"INFERENCE_PRECISION_HINT": "f32", "CACHE_DIR": f"{path}.avx2"}
    model = openvino.Core().compile_model(path, "CPU", settings)
    requests: SimpleQueue[Any] = SimpleQueue()
    for _ in range(threads):
        requests.put(model.create_infer_request())
    # The bindings can deadlock when two threads convert their first array at once.
    converting = Lock()

    def infer(pixels: np.ndarray) -> np.ndarray:
        request = requests.get()
        with converting:
            request.start_async([pixels])
        request.wait()
        with converting:
            vectors = request.get_output_tensor().data.copy()
        requests.put(request)
        return vectors

    return infer


def _with_data_loader(weights: str, paths: list[Path], workers: int, device: str) -> np.ndarray:
    """transformers in bfloat16, fed by a process on each core."""
    import torch
    from torch.utils.data import DataLoader

    loader: DataLoader[Any] = DataLoader(
        paths,  # type: ignore[arg-type]
        batch_size=128,
        num_workers=workers,
        collate_fn=_load_batch,
        pin_memory=device == "cuda",
    )
    batches = iter(loader)  # The workers decode while the model loads.
    model = pooled_model(weights).to(device, torch.bfloat16)
    with torch.inference_mode():
        vectors = [model(pixels.to(device, non_blocking=True).bfloat16()) for pixels in batches]
    return torch.cat(vectors).float().cpu().numpy()


def _load_batch(paths: list[Path]) -> Any:
    from torch.utils.data import default_collate

    return default_collate([*map(preprocess, paths)])


def encode(library: str, model: str, folder: Path, threads: int) -> np.ndarray:
    """The vectors of the pictures in `folder`'s subfolders, in the order of their paths."""
    paths = sorted(folder.glob("*/*"), key=str)
    if library.startswith("loader:"):
        return _with_data_loader(model, paths, threads, device=library.removeprefix("loader:"))
    read = partial(preprocess, siglip=is_siglip(model))
    with ThreadPoolExecutor(threads) as pool:
        if library == "transformers":
            network = _transformers(model, threads)
            batches = (paths[at : at + 8] for at in range(0, len(paths), 8))
            return np.concatenate([network(np.stack([*pool.map(read, b)])) for b in batches])
        # For these two, a picture per thread is faster than a batch on all threads.
        network = _openvino(model, threads) if library == "openvino" else _onnxruntime(model)
        return np.concatenate([*pool.map(lambda path: network(read(path)[None]), paths)])


if __name__ == "__main__":
    library, model, folder, threads, out = sys.argv[1:]
    np.save(out, encode(library, model, Path(folder), int(threads)))
