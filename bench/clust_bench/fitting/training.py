"""Fits the network to the merges of some examples, and the weights of whole cuts."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from clust.partitions import cluster_means
from clust_bench.fitting.examples import Example
from clust_plugins.standard.grouping.merge_measures import KIND_OF_MEASURE
from clust_plugins.standard.grouping.network import Layers, activations

_HIDDEN, _BATCH, _RATE, _DECAY = (64, 32), 256, 0.01, 0.1
_CUT_DECAY = 2.5e-4
#: So many merges are drawn for each unit of weight.
_DENSITY = 80
#: Real sets are few, and the network would learn each by heart. So their measures get more noise,
#: in deviations, most of all those of the whole input, and a linear model has a share in their
#: targets.
_NOISE, _NOISE_IF_REAL, _OF_INPUT, _LINEAR_SHARE = 0.15, 0.3, 1.7, 0.5
#: One linear model serves embeddings, and another measurements.
_TEACHER_OF = {"embeddings": 1, "images": 1, "text": 1, "tables": 2, "classics": 2, "pixels": 2}


class Merges:
    """Some merges of each example: the light ones seldom, with weights that make up for that."""

    def __init__(self, examples: Sequence[Example]) -> None:
        rng, parts = np.random.default_rng(0), []
        for at, example in enumerate(examples):
            targets, weights = example.targets()
            rows = np.flatnonzero(rng.random(len(weights)) < weights * _DENSITY)
            weights = np.maximum(weights[rows], 1 / _DENSITY)
            parts.append((example.measures[rows], targets[rows], weights, np.full(len(rows), at)))
        self._columns = list(map(np.concatenate, zip(*parts, strict=True)))
        self._examples = examples

    def fitted(self, unseen: set[int], without: str = "", steps: int = 6000) -> Layers:
        """With no example of the `unseen` sources, and `without` one kind of measure."""
        is_seen = np.array([not each.sources & unseen for each in self._examples])
        teachers = np.array([_TEACHER_OF.get(each.family, 0) for each in self._examples])
        x, y, weights, owners = (column[is_seen[self._columns[3]]] for column in self._columns)
        mean, scale = x.mean(axis=0), (without != KIND_OF_MEASURE) / (x.std(axis=0) + 1e-3)
        x, y, teachers = (x - mean) * scale, y.astype(np.float32), teachers[owners]
        for rows in (teachers == 1, teachers == 2):
            linear = LogisticRegression(C=100, solver="newton-cholesky")
            linear.fit(x[rows], y[rows], weights[rows] / weights[rows].sum())
            y[rows] += _LINEAR_SHARE * (linear.predict_proba(x[rows])[:, 1] - y[rows])
        noise = np.where(teachers, _NOISE_IF_REAL, _NOISE).astype(np.float32)
        first, *others = _descend(x, y, weights, noise, steps)
        first[:-1] *= scale[:, None]
        first[-1] -= mean @ first[:-1]
        return [first, *others]


def fitted_cut_weights(examples: Sequence[Example], unseen: set[int]) -> np.ndarray:
    """Those whose softmax over each problem's cuts has the highest ARI to expect."""
    seen = [(each, each.cuts) for each in examples if each.cuts and not each.sources & unseen]
    measures, aris = (np.concatenate([cuts[at] for _, cuts in seen]) for at in (0, 1))
    owners = np.repeat(np.arange(len(seen)), [len(cuts[0]) for _, cuts in seen])
    centred = measures - cluster_means(measures, owners)[owners]
    scale, shares = centred.std(axis=0), [each.weight for each, _ in seen]

    def loss(weights: np.ndarray) -> float:
        odds = np.exp((centred / scale @ weights).clip(-300, 300))
        expected = np.bincount(owners, odds * aris) / np.bincount(owners, odds)
        return float(_CUT_DECAY * weights @ weights - np.average(expected**0.5, weights=shares))

    return np.asarray(minimize(loss, np.zeros(len(scale))).x / scale, np.float32)


def _descend(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, noise: np.ndarray, steps: int
) -> Layers:
    """AdamW on the cross-entropy. The network is too small to be worth loading torch."""
    rng, widths = np.random.default_rng(0), [x.shape[1], *_HIDDEN, 1]
    layers = [(rng.uniform(-1, 1, (a + 1, b)) / a**0.5).astype("f4") for a, b in pairwise(widths)]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    by_measure = np.where(KIND_OF_MEASURE == "input", _OF_INPUT, 1) * x.any(axis=0)
    draws = (rng.normal(size=(32, _BATCH, x.shape[1])) * by_measure).astype(np.float32)
    for step, rows in enumerate(rng.choice(len(x), (steps, _BATCH), p=weights / weights.sum())):
        noisy = x[rows] + draws[step % len(draws)] * noise[rows, None]
        *inputs, chances = activations(layers, noisy)
        errors, rate = chances - y[rows, None], _RATE * min((step + 1) / 50, 1 - step / steps)
        for layer, given, (mean, square) in zip(
            layers[::-1], inputs[::-1], moments[::-1], strict=True
        ):
            gradient = np.vstack([given.T @ errors, errors.sum(axis=0)])
            errors = errors @ layer[:-1].T * (given > 0)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            layer -= rate * (mean / (np.sqrt(square) + 1e-6) + _DECAY * layer)
    return layers
