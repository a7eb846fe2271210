"""Turns sequences of token numbers, of any lengths, into vectors."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from clust.errors import InputError
from clust.nn.transformer.cpu import CpuTransformer
from clust.nn.transformer.gpu_memory import Batches
from clust.nn.transformer.layers import TokenModel
from clust.nn.transformer.runtime import Runtime
from clust.threads import map_ordered, serial_blas

Tokens = Sequence[int] | np.ndarray

#: So many tokens stay in a core's cache, and repay the reading of the weights.
_CPU_TOKENS = 384
_GPU_SEQUENCES = 256


class TokenNetwork:
    """On a CPU, a vector is the same bit for bit whatever the other sequences and the threads."""

    def __init__(self, model: TokenModel, runtime: Runtime) -> None:
        self._model, self._runtime = model, runtime
        self.max_tokens, self.width = model.positions.shape
        if model.layers.projection:
            self.width = len(model.layers.projection.bias)
        if runtime.library == "torch":
            from clust.nn.transformer.gpu import TorchTransformer, put

            self._on_device = TorchTransformer(model.layers, runtime)
            self._tables = put(model.words, runtime), put(model.positions, runtime)
            self._batches = Batches(self._padded, _GPU_SEQUENCES)
        else:
            self._on_cpu = CpuTransformer(model.layers, runtime)

    def __call__(
        self, sequences: Sequence[Tokens], advance: Callable[[int], None] = lambda count: None
    ) -> np.ndarray:
        """A float32 row for each sequence, not normalised. `advance` counts those that are done."""
        lengths = np.array([len(tokens) for tokens in sequences], int)
        if ((lengths < 1) | (lengths > self.max_tokens)).any():
            raise InputError(f"This model reads sequences of 1 to {self.max_tokens} tokens.")
        vectors = np.empty((len(sequences), self.width), np.float32)
        order, done = np.argsort(-lengths, kind="stable"), 0
        with serial_blas:
            for rows in self._run([sequences[at] for at in order]):
                vectors[order[done : done + len(rows)]] = rows
                done += len(rows)
                advance(len(rows))
        return vectors

    def _run(self, sequences: list[Tokens]) -> Iterator[np.ndarray]:
        if self._runtime.library == "torch":
            for at in range(0, len(sequences), _GPU_SEQUENCES):
                yield from self._batches(sequences[at : at + _GPU_SEQUENCES])
        else:
            yield from map_ordered(self._packed, self._packs(sequences), ahead=16)

    def _packs(self, sequences: list[Tokens]) -> Iterator[list[Tokens]]:
        # In float32, BLAS would round a row by the number of rows beside it.
        room, at = 0 if self._runtime.arithmetic == "float32" else _CPU_TOKENS, 0
        while at < len(sequences):
            count = max(1, room // len(sequences[at]))
            yield sequences[at : at + count]
            at += count

    def _numbers(self, sequences: Sequence[Tokens]) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the two tables for each token, sequence after sequence."""
        step = -1 if self._model.backwards else 1
        words = np.concatenate([tokens[::step] for tokens in sequences])
        if words.min() < 0 or words.max() >= len(self._model.words):
            raise InputError("The tokenizer does not belong to the weights: it has more tokens.")
        return words, np.concatenate([np.arange(len(tokens))[::step] for tokens in sequences])

    def _packed(self, sequences: Sequence[Tokens]) -> np.ndarray:
        words, positions = self._numbers(sequences)
        x = self._model.words[words] + self._model.positions[positions]
        return self._on_cpu(x, [*map(len, sequences)])

    def _padded(self, sequences: Sequence[Tokens], _size: int) -> np.ndarray:
        import torch

        lengths = np.array([*map(len, sequences)])
        is_token = np.arange(lengths.max()) < lengths[:, None]
        numbers = np.zeros((2, *is_token.shape), np.int64)
        numbers[:, is_token] = self._numbers(sequences)
        with torch.inference_mode():
            words, positions = torch.from_numpy(numbers).to(self._runtime.device)
            mask = None if is_token.all() else torch.from_numpy(is_token).to(words.device)
            x = self._tables[0][words] + self._tables[1][positions]
            return self._on_device(x, mask).float().cpu().numpy()
