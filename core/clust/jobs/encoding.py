"""Runs the encoder: through the cache, on the workers, or from a checkpoint."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.items import Items
from clust.api.messages import Journal, Message
from clust.engine.plan import Plan
from clust.engine.stages import checked_rows
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.io.cache import encode_cached
from clust.io.cache_store import cache_folder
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
    #: Of the reader and the encoder.
    journal: Journal


def encode(dataset: Dataset, plan: Plan, context: Context, *, fit: bool, cache: bool) -> Encoded:
    encoder, items, names = plan.encoder.component, dataset.items, dataset.names
    journal = Journal([Message("note", note) for note in dataset.notes])
    wanted = plan.fixed_k if encoder.needs_n_clusters else None
    context = dataclasses.replace(context, requested_clusters=wanted, journal=journal)
    in_chunks = cache or context.workspace or current_workers().is_remote
    if in_chunks and encoder.cache_key(context):
        folder = cache_folder() if cache else context.workspace
        values, unreadable = encode_cached(encoder, items, context, folder)
    elif fit:
        values, unreadable = _fitted(encoder, items, context)
    else:
        values = encoder.transform(items.reporting_to(unreadable := {}), context)
    skipped = sorted([*dataset.skipped, *((names[at], why) for at, why in unreadable.items())])
    kept = np.delete(np.arange(len(items)), list(unreadable))
    if not len(kept):
        item, reason = skipped[0]
        raise InputError(
            f"None of the {len(skipped)} items is a readable {items.noun} ({item}: {reason})."
        )
    if unreadable:
        items, names = items.take(kept), [names[at] for at in kept.tolist()]
    values = checked_rows(values, len(kept), plan.encoder.name)
    return Encoded(values, kept, items, names, skipped, journal)


def _fitted(encoder: Encoder, items: Items, context: Context) -> tuple[np.ndarray, dict[int, str]]:
    """`encoder.fit_transform`, or all that it left behind in an interrupted run."""

    def inputs() -> list[Any]:
        own = type(encoder), encoder.options(), code_marks([encoder])
        shared = context.seed, context.device, context.requested_clusters, context.settings
        return [*own, *shared, *items.content()]

    def fit() -> tuple[Any, ...]:
        unreadable: dict[int, str] = {}
        values = encoder.fit_transform(items.reporting_to(unreadable), context)
        said = context.journal.messages, sorted(context.journal.built)
        return values, encoder.learned(), list(unreadable.items()), said

    values, state, unreadable, said = Checkpoints(context.workspace, inputs).keep(["encode"], fit)
    encoder.restore(state)
    context.journal.add(*said)
    return values, dict(unreadable)
