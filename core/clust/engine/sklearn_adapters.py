"""scikit-learn's transformers and clusterers as components.

A fitted estimator could be saved only by pickling it. So a refiner or an assigner leaves new items
to the vote of their neighbours, and gives the same labels before and after saving.
"""

from __future__ import annotations

import copy
import math
import numbers
from typing import Any, Self

import numpy as np

from clust.api.components import Assigner, Assignment, Encoder, Refiner, Stage
from clust.api.context import Context
from clust.api.features import Features
from clust.api.hooks import Kind
from clust.errors import InputError
from clust.inputs.tables.items import Table
from clust.inputs.vectors import Vectors

_MOST_DENSE_CELLS = 250_000_000
_PAIR_BYTES = {
    "AffinityPropagation": 16,
    "AgglomerativeClustering": 8,
    "Isomap": 16,
    "KernelPCA": 4,
    "MDS": 16,
    "SpectralClustering": 16,
    "SpectralEmbedding": 8,
}


class Adapter(Stage):
    """Holds an estimator; in a loaded run, none."""

    _estimator = None

    def replace(self, **options: Any) -> Self:
        return copy.copy(self)

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        return _pair_bytes(self._estimator) * n_rows**2

    def _held(self, estimator: Any) -> Any:
        if estimator is None:
            raise InputError(
                "This needs the run's scikit-learn estimator, which a run folder cannot hold. "
                "Fit the pipeline again, or keep the fitted Pipeline with joblib."
            )
        return estimator

    def _unfitted(self, context: Context) -> Any:
        from sklearn.base import clone

        estimator = clone(self._held(self._estimator))
        unseeded = [
            key
            for key, value in estimator.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, context.seed % 2**32))


class _Encoder(Adapter, Encoder):
    accepts = ("vectors", "table")
    distance = None
    _fitted = None

    def fit_transform(self, items: Vectors | Table, context: Context) -> np.ndarray:
        self._fitted = self._unfitted(context)
        return _dense(self._fitted.fit_transform(_own_copy(items)))

    def transform(self, items: Vectors | Table, context: Context) -> np.ndarray:
        if not hasattr(fitted := self._held(self._fitted), "transform"):
            raise InputError(f"{type(fitted).__name__} takes no new items. Use it as a refiner.")
        return _dense(fitted.transform(_own_copy(items)))


class _Refiner(Adapter, Refiner):
    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        return _dense(self._unfitted(context).fit_transform(features.values.copy()))


class _Assigner(Adapter, Assigner):
    _is_told_k = False

    @property
    def needs_n_clusters(self) -> bool:
        return self._is_told_k

    def cluster_range(self, n_items: int) -> tuple[int, int] | None:
        """Its own K, for the refiners that need one."""
        if self._estimator is not None and (key := _count_parameter(self._estimator)):
            return (self._estimator.get_params()[key],) * 2
        return None

    def fit_predict(self, features: Features, context: Context) -> Assignment:
        estimator = self._unfitted(context)
        if context.asked_clusters and (key := _count_parameter(estimator)):
            estimator.set_params(**{key: context.requested_clusters or context.asked_clusters[0]})
        return Assignment(estimator.fit_predict(features.values.copy()))


ADAPTERS: dict[Kind, Any] = {"encoder": _Encoder, "refiner": _Refiner, "assigner": _Assigner}


def adapt(kind: Kind, estimator: Any, *, sets_k: bool) -> Adapter | None:
    """`estimator` as a component of that kind, if it can be one.

    With `sets_k`, the pipeline's number of clusters replaces a clusterer's own.
    """
    method = "fit_predict" if kind == "assigner" else "fit_transform"
    if not (kind in ADAPTERS and hasattr(estimator, method) and hasattr(estimator, "get_params")):
        return None
    adapter = ADAPTERS[kind]()
    adapter._estimator = estimator
    if kind == "assigner":
        adapter._is_told_k = sets_k and _count_parameter(estimator) is not None
    return adapter


def _count_parameter(estimator: Any) -> str | None:
    """What holds a clusterer's K, if it has one; for a chain, in its last step."""
    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return (key := _count_parameter(last)) and f"{name}__{key}"
    for key in ("n_clusters", "n_components"):
        if hasattr(estimator, key):
            return key if isinstance(getattr(estimator, key), numbers.Integral) else None
    return None


def _pair_bytes(estimator: Any) -> int:
    """The least that scikit-learn's methods hold for each pair of rows."""
    if steps := getattr(estimator, "steps", None):
        return max(_pair_bytes(step) for _, step in steps)
    is_sparse = "neighbors" in str(getattr(estimator, "affinity", ""))
    is_sparse |= getattr(estimator, "connectivity", None) is not None
    is_sparse |= getattr(estimator, "linkage", None) == "single"
    return 0 if is_sparse else _PAIR_BYTES.get(type(estimator).__name__, 0)


def _own_copy(items: Vectors | Table) -> Any:
    return (items.frame if isinstance(items, Table) else items.values).copy()


def _dense(output: Any) -> np.ndarray:
    if not hasattr(output, "toarray"):
        return np.asarray(output)
    if math.prod(output.shape) > _MOST_DENSE_CELLS:
        raise InputError(
            f"A sparse output of shape {output.shape} is too large to make dense. Follow the "
            "transformer with sklearn.decomposition.TruncatedSVD."
        )
    return output.toarray()
