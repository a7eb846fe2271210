"""The `transformer` refiner."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from clust import Context, Features, InputError, Projection, Refiner, option
from clust.nn.fallback import cpu_if_gpu_fails
from clust.nn.seeding import seeded
from clust.nn.state import from_arrays, in_batches, to_arrays
from clust.nn.training import Objective, Recipe, Step, train
from clust.threads import torch_threads

_MOST_TOKENS = 8


class Transformer(Refiner):
    """The paper's tiny transformer: an autoencoder that reads a vector as up to 8 tokens."""

    width: int = option(128, "Dimensions of the output", low=1, high=2048)
    layers: int = option(2, "Pre-norm layers", low=1, high=16)
    heads: int = option(4, "Attention heads; they must divide the width", low=1, high=64)
    epochs: int = option(40, "Passes over the items", low=0)
    batch_size: int = option(128, "Items in a step", low=1)
    learning_rate: float = option(1e-3, "Adam's step", low=0)

    def check(self, context: Context) -> None:
        if self.width % self.heads:
            raise InputError(
                f"transformer.width, {self.width}, must be a multiple of transformer.heads, "
                f"{self.heads}."
            )

    @cpu_if_gpu_fails
    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        vectors = features.space.vectors
        self.projection_ = vars(features.space.projection)
        self.scale_ = float(vectors.std()) or 1.0
        rows = torch.tensor(vectors / self.scale_, device=context.device)
        network = self._network(rows.shape[1], context)
        recipe = Recipe(
            epochs=self.epochs, batch_size=self.batch_size, learning_rate=self.learning_rate
        )
        identity = [vectors, self.options()]
        objective = _Reconstruction(network, rows)
        self.losses_ = train(
            objective, len(rows), recipe, context, name="transformer", identity=identity
        )
        self.weights_ = to_arrays(network)
        return _embed(network, rows)

    @cpu_if_gpu_fails
    def transform(self, features: Features, context: Context) -> np.ndarray:
        vectors = Projection(**self.projection_)(features.values)
        network = from_arrays(self._network(vectors.shape[1], context), self.weights_)
        return _embed(network, torch.tensor(vectors / self.scale_, device=context.device))

    def _network(self, inputs: int, context: Context) -> "Autoencoder":
        shape = inputs, self.width, self.layers, self.heads
        return seeded(lambda: Autoencoder(*shape), context.seed).to(context.device)


class Autoencoder(nn.Module):
    def __init__(self, inputs: int, width: int, layers: int, heads: int) -> None:
        super().__init__()
        self.token_width = math.ceil(inputs / _MOST_TOKENS)
        self.entry = nn.Linear(self.token_width, width)
        self.positions = nn.Parameter(torch.randn(math.ceil(inputs / self.token_width), width))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, heads, 2 * width, dropout=0, batch_first=True, norm_first=True
                )
                for _ in range(layers)
            )
        )
        self.decoder = nn.Linear(width, inputs)

    def forward(self, rows: Tensor) -> Tensor:
        padded = functional.pad(rows, (0, -rows.shape[1] % self.token_width))
        tokens = self.entry(padded.unflatten(1, (-1, self.token_width))) + self.positions
        return self.layers(tokens).mean(dim=1)


class _Reconstruction(Objective):
    def __init__(self, network: Autoencoder, data: Tensor) -> None:
        super().__init__()
        self.network, self.data = network, data

    def loss(self, rows: Tensor, step: Step) -> Tensor:
        batch = self.data[rows]
        return functional.mse_loss(self.network.decoder(self.network(batch)), batch)


def _embed(network: Autoencoder, rows: Tensor) -> np.ndarray:
    with torch_threads(1):
        return in_batches(network, rows).numpy(force=True)
