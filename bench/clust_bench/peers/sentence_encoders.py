"""all-MiniLM-L6-v2 as others run it. Each function loads the model, and returns its encoder."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from clust.linalg import unit_rows

Encode = Callable[[list[str]], np.ndarray]
_ONNX, _BATCH = "Xenova/all-MiniLM-L6-v2", 16


def sentence_transformers(threads: int) -> Encode:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(threads)
    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu").encode


def onnxruntime_int8(threads: int) -> Encode:
    """At its best: batches of like lengths, each on a thread of its own."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_ONNX, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = hf_hub_download(_ONNX, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(model, options)

    def sums(batch: list[list[int]]) -> np.ndarray:
        mask = np.arange(len(batch[-1])) < np.array([*map(len, batch)])[:, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate(batch)
        inputs = {"input_ids": ids, "attention_mask": mask * 1, "token_type_ids": 0 * ids}
        return np.einsum("bt,btw->bw", mask.astype(np.float32), session.run(None, inputs)[0])

    def encode(texts: list[str]) -> np.ndarray:
        tokens = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
        order = np.argsort([*map(len, tokens)], kind="stable")
        starts = range(0, len(order), _BATCH)
        batches = ([tokens[at] for at in order[start : start + _BATCH]] for start in starts)
        with ThreadPoolExecutor(threads) as pool:
            return unit_rows(np.concatenate([*pool.map(sums, batches)]))[np.argsort(order)]

    return encode
