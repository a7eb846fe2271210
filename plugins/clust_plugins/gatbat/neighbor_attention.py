"""Graph attention that draws neighbours together, whatever the number of clusters.

It has a few hundred weights, so its gradients come straight from the attention kernel: importing
torch would take longer than the training.
"""

import numpy as np
from scipy import sparse

from clust.kernels import AttentionGraph, attention_backward, attention_forward
from clust.linalg import cross_product, map_rows, row_lengths, unit_rows
from clust_plugins.gatbat.options import GatOptions

#: Squared distances under this count as together already.
_TOGETHER = 0.02


class Network:
    """Each head averages its share of the dimensions over an item and its neighbours.

    Attention starts from the graph's own weights. It learns from where a neighbour lies and from
    how crowded that place is.
    """

    def __init__(
        self,
        vectors: np.ndarray,
        neighbors: np.ndarray,
        distances: np.ndarray,
        weights: np.ndarray,
        options: GatOptions,
        by_direction: bool,
    ) -> None:
        count, heads = len(vectors), min(options.heads, vectors.shape[1])
        self._by_direction = by_direction
        self._graph = AttentionGraph(np.column_stack([np.arange(count), neighbors]))
        with np.errstate(divide="ignore"):
            bias = 0.5 * np.log(weights)
        self._bias = np.pad(bias, ((0, 0), (1, 0)))
        # Dealt out in turn, so that every head gets strong and weak dimensions.
        padded = np.pad(vectors, ((0, 0), (0, -vectors.shape[1] % heads)))
        self._values = np.ascontiguousarray(padded.reshape(count, -1, heads).transpose(0, 2, 1))
        reach = np.log(distances.mean(axis=1) + 1e-9)
        reach = np.clip((reach - reach.mean()) / (reach.std() + 1e-6), -3, 3)
        self._clues = np.column_stack([vectors, reach])
        #: For each clue, a source and a target weight per layer and head.
        self.scorers = np.zeros((self._clues.shape[1], options.layers, 2, heads), np.float32)

    def forward(self) -> np.ndarray:
        flat = self.scorers.reshape(len(self.scorers), -1)
        scores = map_rows(lambda clues: clues @ flat, self._clues)
        scores = scores.reshape(len(scores), *self.scorers.shape[1:])
        values, self._tape = self._values, []
        for layer in range(self.scorers.shape[1]):
            # The offset starts the logits on the steep side of the LeakyReLU.
            inputs = values, scores[:, layer, 0], scores[:, layer, 1] + 2, self._graph
            values, weights = attention_forward(*inputs, self._bias)
            self._tape.append((*inputs, values, weights))
        self._output = values.reshape(len(values), -1)
        if self._by_direction:
            self._lengths = np.maximum(row_lengths(self._output), 1e-12)[:, None]
            self._output = unit_rows(self._output)
        return self._output

    def backward(self, gradient: np.ndarray) -> np.ndarray:
        """From the gradient of the last output, that of `scorers`."""
        if self._by_direction:
            along = np.einsum("ij,ij->i", gradient, self._output)[:, None]
            gradient = (gradient - along * self._output) / self._lengths
        gradient = gradient.reshape(self._values.shape)
        of_scores = np.empty((len(gradient), *self.scorers.shape[1:]), np.float32)
        for layer, recorded in reversed(list(enumerate(self._tape))):
            gradient, source, target = attention_backward(gradient, *recorded)
            of_scores[:, layer, 0], of_scores[:, layer, 1] = source, target
        flat = cross_product(self._clues, of_scores.reshape(len(gradient), -1))
        return flat.reshape(self.scorers.shape).astype(np.float32)


def loss_gradient(output: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """Of the mean log squared distance to `partners`, less the log of the total variance.

    The logarithm lets an edge that crosses between groups stretch, where a square would not.
    """
    count = len(output)
    pulls = output - output[partners]
    pulls *= (2 / count / (row_lengths(pulls) ** 2 + _TOGETHER))[:, None]
    entries = (np.ones(count, np.float32), partners, np.arange(count + 1))
    centred = output - output.mean(axis=0)
    centred *= 2 / max(float(np.sum(row_lengths(centred) ** 2)), 1e-30)
    return pulls - sparse.csc_array(entries, shape=(count, count)) @ pulls - centred
