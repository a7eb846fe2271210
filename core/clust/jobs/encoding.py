"""Runs the encoder: through the cache, on the workers, or from a checkpoint."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.dataset import Dataset
from clust.api.items import Images, Items
from clust.engine.plan import Plan
from clust.engine.stages import checked_rows
from clust.errors import InputError
from clust.io.source import content_marks
from clust.runtime.checkpoints import Checkpoints, code_marks
from clust.workers import current_workers


@dataclass(frozen=True, eq=False)
class Encoded:
    """The encoder's output for the readable items of a data set."""

    values: np.ndarray
    #: Their positions in the data set.
    kept: np.ndarray
    items: Items
    names: Sequence[str]
    skipped: list[tuple[str, str]]


def encode(dataset: Dataset, plan: Plan, context: Context, *, fit: bool, cache: bool) -> Encoded:
    encoder, items, names = plan.encoder.component, dataset.items, dataset.names
    if encoder.needs_n_clusters:
        context = dataclasses.replace(context, requested_clusters=plan.fixed_k)
    in_chunks = cache or context.workspace or current_workers().is_cluster
    if in_chunks and isinstance(items, Images) and encoder.cache_key(context):
        from clust.io.cache import encode_cached
        from clust.io.cache_store import cache_folder

        folder = cache_folder() if cache else context.workspace
        values = encode_cached(encoder, items, context, folder)
    else:
        values = _fitted(encoder, items, context) if fit else encoder.transform(items, context)
    unreadable = items.unreadable if isinstance(items, Images) else {}
    skipped = sorted([*dataset.skipped, *((names[at], why) for at, why in unreadable.items())])
    kept = np.delete(np.arange(len(items)), list(unreadable))
    if not len(kept):
        item, reason = skipped[0]
        raise InputError(
            f"None of the {len(skipped)} files is a readable image ({item}: {reason})."
        )
    if unreadable:
        items, names = items.take(kept), [names[at] for at in kept.tolist()]
    values = checked_rows(values, len(kept), plan.encoder.name)
    return Encoded(values, kept, items, names, skipped)


def _fitted(encoder: Encoder, items: Items, context: Context) -> np.ndarray:
    """`encoder.fit_transform`, or all that it left behind in an interrupted run."""
    unreadable = items.unreadable if isinstance(items, Images) else {}

    def inputs() -> list[Any]:
        own = type(encoder), encoder.options(), code_marks([encoder])
        shared = context.seed, context.device, context.requested_clusters, context.settings
        return [*own, *shared, *content_marks(items)]

    def fit() -> tuple[Any, ...]:
        values = encoder.fit_transform(items, context)
        said = context.notes, context.warnings, sorted(context.built)
        return values, encoder.learned(), list(unreadable.items()), *said

    found = Checkpoints(context.workspace, inputs).keep(["encode"], fit)
    values, state, skipped, context.notes[:], context.warnings[:], built = found
    encoder.restore(state)
    unreadable.update(skipped)
    context.built.update(built)
    return values
