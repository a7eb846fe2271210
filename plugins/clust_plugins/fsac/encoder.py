"""The `fsac` encoder."""

from typing import Any, Self

import numpy as np
import torch

from clust import Context, Images, InputError, Table, Vectors
from clust.nn.seeding import seeded
from clust.nn.state import from_arrays, in_batches, to_arrays
from clust.nn.training import Recipe, train
from clust.threads import torch_threads
from clust_plugins.fsac.network import Network
from clust_plugins.fsac.options import FsacOptions
from clust_plugins.fsac.self_training import SelfTraining


class Fsac(FsacOptions):
    """A small CNN whose tokens are shifted by learned centres, then pooled by maximum and mean.

    A reconstruction of doi:10.3390/electronics14132700, which defines no training. The convolution
    runs along a table's columns, so their order matters. Pictures come from `pixels`.
    """

    accepts = ("table", "vectors", "images")

    @property
    def needs_n_clusters(self) -> bool:
        return True

    def for_testing(self) -> Self:
        return self.replace(epochs=3, warmup_epochs=1)

    def fit_transform(self, items: Table | Vectors | Images, context: Context) -> np.ndarray:
        self.is_images_ = isinstance(items, Images)
        reader = self._reader(context)
        rows = reader.fit_transform(items, context)
        if not len(rows):
            return rows
        self.reader_, self.shape_ = reader.learned(), self._shape(reader, rows.shape[1])
        # On columns from 0 to 1, uncentred, the same training loses even plain blobs.
        self.mean_ = rows.mean(axis=0)
        self.scale_ = float((rows - self.mean_).std()) or 1.0
        # Sorted and distinct, so that neither order nor copies sway the training.
        distinct, of_item = np.unique(self._inputs(rows), axis=0, return_inverse=True)
        if len(distinct) < context.n_clusters:
            raise InputError(
                f"Cannot make {context.n_clusters} clusters of {len(distinct)} distinct items. "
                "Lower -k."
            )
        network = self._network(context)
        recipe = Recipe(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            weight_decay=self.weight_decay,
        )
        data = torch.tensor(distinct, device=context.device)
        objective, identity = SelfTraining(network, data, self, context), [distinct, self.options()]
        self.losses_ = train(objective, len(data), recipe, context, name="fsac", identity=identity)
        self.weights_ = to_arrays(network)
        return _embed(network, distinct, context)[of_item]

    def transform(self, items: Table | Vectors | Images, context: Context) -> np.ndarray:
        if isinstance(items, Images) != self.is_images_:
            fitted = "images" if self.is_images_ else "a table or an array of vectors"
            raise InputError(f"The model was fitted on {fitted}; give it the same kind of input.")
        rows = self._reader(context).restore(self.reader_).transform(items, context)
        network = from_arrays(self._network(context), self.weights_)
        return _embed(network, self._inputs(rows), context)

    def _reader(self, context: Context) -> Any:
        if self.is_images_:
            return context.build("encoder", "pixels")
        return context.build("encoder", "columns", scaling=self.scaling)

    def _shape(self, reader: Any, width: int) -> list[int]:
        """Of one item, channels last."""
        if self.is_images_:
            columns, rows = reader.sides_
            return [rows, columns, width // (rows * columns)]
        # Each column makes tokens of 64 numbers, so time and memory grow quickly with the width.
        if width > reader.most_columns:
            raise InputError(
                f"fsac takes at most {reader.most_columns:,} columns, not {width:,}. Use the "
                "default encoder."
            )
        return [width, 1]

    def _inputs(self, rows: np.ndarray) -> np.ndarray:
        scaled = ((rows - self.mean_) / self.scale_).astype(np.float32)
        return np.ascontiguousarray(np.moveaxis(scaled.reshape(-1, *self.shape_), -1, 1))

    def _network(self, context: Context) -> Network:
        shape = self.shape_[-1], *self.shape_[:-1]
        network = seeded(
            lambda: Network(shape, self.width, self.n_centers, self.dropout, self.ablation),
            context.seed,
        )
        return network.to(context.device)


def _embed(network: Network, inputs: np.ndarray, context: Context) -> np.ndarray:
    # Worked in float64 and then rounded, a row gives the same vector in whatever batch.
    network, data = network.double(), torch.tensor(inputs, device=context.device)
    with torch_threads(1):
        return in_batches(lambda batch: network(batch.double()), data).numpy(force=True)
