"""Runs each encoder: through the cache, on the workers, or from a checkpoint."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context
from clust.api.items import Items
from clust.api.messages import Journal, Message, skip_messages
from clust.engine.plan import EncoderPlan
from clust.engine.stages import checked_rows
from clust.engine.views import Views
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.io.cache import encode_cached
from clust.io.cache_store import cache_folder
from clust.nn.fallback import cpu_if_gpu_fails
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

    def told(self, later: list[Message]) -> list[Message]:
        return [*skip_messages(self.skipped), *self.journal.messages, *later]


def encode(
    dataset: Dataset, plan: EncoderPlan, context: Context, *, fit: bool, cache: bool
) -> Encoded:
    items, names, skipped = dataset.items, dataset.names, dataset.skipped
    journal = Journal([Message("note", note) for note in dataset.notes])
    kept, outputs = np.arange(len(items)), list[np.ndarray]()
    for step in plan.encoders:
        wanted = plan.fixed_k if step.component.needs_n_clusters else None
        context = dataclasses.replace(context, requested_clusters=wanted, journal=journal)
        values, unreadable = _output(step.component, items, context, fit=fit, cache=cache)
        skipped = sorted([*skipped, *((names[at], why) for at, why in unreadable.items())])
        if len(unreadable) == len(items):
            item, reason = skipped[0]
            raise InputError(
                f"None of the {len(skipped)} items is a readable {items.noun} ({item}: {reason})."
            )
        if unreadable:
            # What one view cannot read is left out of all.
            read = np.delete(np.arange(len(items)), list(unreadable))
            items, names = items.take(read), [names[at] for at in read.tolist()]
            kept, outputs = kept[read], [earlier[read] for earlier in outputs]
        outputs.append(checked_rows(values, len(kept), step.name))
    if not isinstance(views := plan.encoder.component, Views):
        return Encoded(outputs[0], kept, items, names, skipped, journal)
    if fit:
        views.weigh(outputs)
        shares = ", ".join(f"{name} {weight:.0%}" for name, weight in views.weights.items())
        context.note(f"The views count as: {shares}.")
    return Encoded(views.join(outputs), kept, items, names, skipped, journal)


# Around the cache, which keeps each device's vectors apart.
@cpu_if_gpu_fails
def _output(
    encoder: Encoder, items: Items, context: Context, *, fit: bool, cache: bool
) -> tuple[np.ndarray, dict[int, str]]:
    """The rows of the readable items, and why each other one is not."""
    in_chunks = cache or context.workspace or current_workers().is_remote
    if in_chunks and encoder.cache_key(context):
        return encode_cached(
            encoder, items, context, cache_folder() if cache else context.workspace
        )
    if fit:
        return _fitted(encoder, items, context)
    unreadable: dict[int, str] = {}
    return encoder.transform(items.reporting_to(unreadable), context), unreadable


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
