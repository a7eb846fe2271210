"""Fits the judge's two networks by their own targets, then the second by the ARI of its cuts."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch

from clust.kernels.jit import jit
from clust_bench.fitting.examples import Example
from clust_plugins.standard.grouping import networks

_HIDDEN, _BATCH, _TREES_AT_ONCE = (48, 24), 512, 8
#: In deviations of each input. Traits of the whole input get more, as they can name a source.
_NOISE, _NOISE_ON_TRAITS = 0.25, 0.5
_STEPS, _CUTTING_STEPS, _ARI_WEIGHT = 2500, 1200, 2.0


def fitted_networks(
    examples: Sequence[Example], without: str = "", effort: float = 1, seed: int = 0
) -> networks.Networks:
    """`without` names a kind of evidence to leave out."""
    rng, kinds, steps = np.random.default_rng(seed), examples[0].kinds, round(_STEPS * effort)
    noise, is_used = np.where(kinds == "input", _NOISE_ON_TRAITS, _NOISE), kinds != without

    rows, weights = _drawn(examples, _merge_weights, 30, rng)
    inputs = np.vstack([e.measures[r] for e, r in zip(examples, rows, strict=True)])
    alike = [e.alike_pairs[r] / e.pairs[r] for e, r in zip(examples, rows, strict=True)]
    first = _Network(inputs, noise, is_used, rng)
    first.regress(inputs, np.concatenate(alike).clip(0, 1), weights, steps)
    of_merges = first.layers()

    def clues(example: Example) -> np.ndarray:
        logits = networks.logits(of_merges, example.measures)
        return networks.branch_clues(example.tree, example.sizes, example.measures, logits)

    rows, weights = _drawn(examples, lambda example: example.importance, 10, rng)
    inputs = np.vstack([clues(e)[r] for e, r in zip(examples, rows, strict=True)])
    matches = np.concatenate([e.matches[r] for e, r in zip(examples, rows, strict=True)])
    rest = np.ones(inputs.shape[1] - 2 * len(kinds), bool)
    second = _Network(
        inputs, np.r_[noise, noise, _NOISE * rest], np.r_[is_used, is_used, rest], rng
    )
    second.regress(inputs, matches, weights, steps)

    chances = np.array([example.weight for example in examples])
    shape = round(_CUTTING_STEPS * effort), _TREES_AT_ONCE
    batches = iter(rng.choice(len(examples), shape, p=chances / chances.sum()))

    def cut_better() -> None:
        batch = [examples[at] for at in next(batches)]
        logits = second(np.vstack([clues(example) for example in batch]))
        alike = [networks.logits(of_merges, example.measures) for example in batch]
        ends = np.cumsum([len(example.sizes) for example in batch])[:-1]
        found = np.split(networks.chance(logits.detach().numpy().astype(float)), ends)
        gradient = np.concatenate(list(map(_gradient, batch, found, alike)), dtype=np.float32)
        logits.backward(torch.from_numpy(gradient))

    second.descend(cut_better, shape[0], 3e-3)
    return networks.Networks(of_merges, second.layers())


def _merge_weights(example: Example) -> np.ndarray:
    """About how much a wrong verdict on each merge would move the ARI."""
    shares = example.sizes[example.tree.n_leaves :] / example.sizes[-1]
    weights = (example.pairs / (example.all_alike_pairs + shares / 2)) ** 0.9
    # A rare group matters more to people than to the ARI.
    weights += 0.02 * shares * (example.pairs > 1e-9)
    return weights / weights.sum() ** 0.7


def _drawn(
    examples: Sequence[Example],
    weigh: Callable[[Example], np.ndarray],
    density: float,
    rng: np.random.Generator,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Some rows of each example, the light ones seldom, and weights that make up for that."""
    rows, weights = [], []
    for example in examples:
        own = weigh(example) * example.weight
        rows.append(np.flatnonzero(rng.random(len(own)) < own * density))
        weights.append(np.maximum(own[rows[-1]], 1 / density))
    return rows, np.concatenate(weights)


class _Network:
    def __init__(
        self, inputs: np.ndarray, noise: np.ndarray, is_used: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._rng, self._mean = rng, inputs.mean(axis=0)
        self._scale = (is_used / (inputs.std(axis=0) + 1e-3)).astype(np.float32)
        self._noise = (rng.normal(size=(20_000, len(noise))) * noise * is_used).astype(np.float32)
        widths = [len(noise), *_HIDDEN, 1]
        self._layers = [
            torch.tensor(
                rng.uniform(-1, 1, (a + 1, b)) / a**0.5, dtype=torch.float32
            ).requires_grad_()
            for a, b in pairwise(widths)
        ]

    def __call__(self, inputs: np.ndarray) -> torch.Tensor:
        at = self._rng.integers(len(self._noise) - len(inputs))
        noisy = (inputs - self._mean) * self._scale + self._noise[at : at + len(inputs)]
        values = torch.from_numpy(noisy)
        for depth, layer in enumerate(self._layers):
            values = torch.addmm(layer[-1], values.relu() if depth else values, layer[:-1])
        return values[:, 0]

    def descend(self, backward: Callable[[], None], steps: int, rate: float) -> None:
        optimizer = torch.optim.AdamW(self._layers, weight_decay=0.1, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps)
        for _ in range(steps):
            optimizer.zero_grad()
            backward()
            torch.nn.utils.clip_grad_norm_(self._layers, 20)
            optimizer.step()
            schedule.step()

    def regress(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray, steps: int
    ) -> None:
        weights = weights / weights.mean() / _BATCH

        def backward() -> None:
            rows = self._rng.integers(len(targets), size=_BATCH)
            logits = self(inputs[rows])
            errors = networks.chance(logits.detach().numpy().astype(float)) - targets[rows]
            logits.backward(torch.tensor(errors * weights[rows], dtype=torch.float32))

        self.descend(backward, steps, 1e-2)

    def layers(self) -> networks.Layers:
        """For inputs as they come."""
        first, *others = (layer.detach().numpy().copy() for layer in self._layers)
        first[:-1] *= self._scale[:, None]
        first[-1] -= self._mean @ first[:-1]
        return [first, *others]


def _gradient(example: Example, matches: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Of the cross-entropy less the ARI to expect of the cut, by each branch's logit."""
    gradient = (matches - example.matches) * example.importance
    if (all_alike := example.all_alike_pairs) > 0.999:
        return gradient
    tree, sizes = example.tree, example.sizes
    kept = networks.keeps(tree, sizes, matches, odds)
    parted = 1 - networks.togetherness(tree, kept)
    alike, joined = all_alike - parted @ example.alike_pairs, 1 - parted @ example.pairs
    scale = (all_alike + joined) / 2 - all_alike * joined + 1e-3 * all_alike
    ari = (alike - all_alike * joined) / scale
    gains = (example.alike_pairs - (all_alike + ari * (0.5 - all_alike)) * example.pairs) / scale
    by_margin = tree.sums_within(parted * gains)[tree.n_leaves :] * kept
    by_margin /= networks.DOUBT * sizes[tree.n_leaves :]
    by_match = _through_best_cuts(tree.merges, by_margin, kept >= 0.5) * sizes
    return gradient - _ARI_WEIGHT * by_match * matches * (1 - matches)


@jit
def _through_best_cuts(
    merges: np.ndarray, by_margin: np.ndarray, is_kept: np.ndarray
) -> np.ndarray:
    """A margin is a branch's worth less that of the best cut below it. Gives theirs."""
    count = len(merges) + 1
    gradient = np.zeros(2 * count - 1)
    for merge in range(count - 2, -1, -1):
        handed_down = 0.0 if is_kept[merge] else gradient[count + merge]
        gradient[count + merge] += by_margin[merge] - handed_down
        gradient[merges[merge, 0]] = gradient[merges[merge, 1]] = handed_down - by_margin[merge]
    return gradient
