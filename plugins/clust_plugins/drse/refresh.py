"""Pseudo-labels from embeddings: a refiner, then an assigner, both built by name."""

import dataclasses
from typing import Any, Literal

import numpy as np
from scipy.optimize import linear_sum_assignment

from clust import Context, Features
from clust.partitions import absorb
from clust_plugins.drse.encoder import Drse

_WIDTH, _RESTARTS = 2, 20


def pseudo_labels(
    latent: np.ndarray, previous: np.ndarray | None, options: Drse, context: Context
) -> tuple[np.ndarray, np.ndarray]:
    """The labels, and the refiner's output, for which it may start from its `previous` one."""
    features = Features(latent, "euclidean")
    context = dataclasses.replace(context, reference_space=features.space, workspace=None)
    refiner = _build(
        context, "refiner", options.refiner, width=_WIDTH, n_neighbors=options.n_neighbors
    )
    assigner = _build(context, "assigner", options.assigner, restarts=_RESTARTS)
    if previous is None:
        refined = refiner.fit_transform(features, context)
    else:
        refined = refiner.refit(features, previous, context)
    found = assigner.fit_predict(Features(refined, refiner.distance or "euclidean"), context)
    return absorb(found.labels, found.labels >= 0, latent), refined


def renumbered(labels: np.ndarray, earlier: np.ndarray, n_clusters: int) -> np.ndarray:
    """`labels`, numbered to agree with `earlier` as far as they can."""
    overlap = np.zeros((n_clusters, n_clusters), np.int64)
    np.add.at(overlap, (labels, earlier), 1)
    return linear_sum_assignment(overlap, maximize=True)[1][labels]


def _build(context: Context, kind: Literal["refiner", "assigner"], name: str, **wanted: int) -> Any:
    """The component, with whichever of the `wanted` options it has."""
    offered = context.build(kind, name).options()
    return context.build(kind, name, **{key: wanted[key] for key in wanted.keys() & offered})
