"""Runs the stages of one candidate, reusing each result while its input and options stand."""

from __future__ import annotations

import dataclasses
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from clust.api.components import Assigner, Assignment, Refiner, Stage, VectorStage
from clust.api.context import Context
from clust.api.features import Features
from clust.api.messages import Message
from clust.engine.plan import Plan, Step, configured
from clust.errors import InputError
from clust.hierarchy import Hierarchy
from clust.partitions import absorb
from clust.runtime.checkpoints import Checkpoints
from clust.runtime.timing import Stopwatch

#: The axis of the cluster count.
K = "n_clusters"
#: Both are bounded, as each output also holds its graphs and trees.
_KEPT_BYTES, _KEPT_OUTPUTS = 256 << 20, 16
#: On disk. Where every candidate has an output of its own, its labels are all that is needed.
_SAVED_OUTPUTS = 4
_AT_ONCE = 1 << 15


@dataclass(frozen=True, eq=False)
class Outcome:
    """A candidate's partition, with the fitted stages that made it."""

    labels: np.ndarray
    confidence: np.ndarray | None = None
    refiners: tuple[Step[Refiner], ...] = ()
    #: None where only one partition has that many clusters: one, or one for each row.
    assigner: Step[Assigner] | None = None
    #: What the assigner was given.
    refined: Features | None = None
    #: From its stages. The user hears only the winner's.
    messages: tuple[Message, ...] = ()
    #: The assigner's own, if the labels are a level of it.
    hierarchy: Hierarchy | None = None


@dataclass(frozen=True, eq=False)
class _Refined:
    step: Step[Refiner]
    output: Features
    messages: list[Message]


def checked_rows(values: Any, count: int, name: str) -> np.ndarray:
    """A stage's output as an array, unless it breaks the contract."""
    if values is None:
        raise InputError(f"{name} returned None instead of an array.")
    values = np.asarray(values)
    if values.ndim != 2 or len(values) != count or not values.shape[1]:
        raise InputError(f"{name} returned shape {values.shape} for {count} items.")
    if not (np.isfinite(values.min()) and np.isfinite(values.max())):
        raise InputError(f"{name} returned NaN or infinite values.")
    return values


def output_of(stage: VectorStage, values: np.ndarray, source: Features) -> Features:
    """A refiner's output. One that hands its input back also hands on what was derived from it."""
    if values is source.values:
        return source
    return Features(values, stage.distance or source.distance, stage.trained_head())


def generalise(refiners: Sequence[Step[Refiner]], assigner: Step[Assigner]) -> bool:
    return all(step.component.generalises for step in (*refiners, assigner))


def through_stages(
    refiners: Sequence[Step[Refiner]], assigner: Step[Assigner], encoded: Features, context: Context
) -> Assignment:
    """What fitted stages that generalise say about these rows."""

    def predict(start: int) -> Assignment:
        features = Features(
            encoded.values[start : start + _AT_ONCE], encoded.distance, encoded.head
        )
        for step in refiners:
            values = step.component.transform(features, context)
            features = output_of(step.component, values, features)
        return assigner.component.predict(features, context)

    parts = [predict(start) for start in range(0, len(encoded), _AT_ONCE)]
    stated = [part.confidence for part in parts if part.confidence is not None]
    labels = np.concatenate([part.labels for part in parts], dtype=np.int32, casting="unsafe")
    return Assignment(labels, np.concatenate(stated) if stated else None)


def settled(labels: np.ndarray, context: Context) -> np.ndarray:
    """With noise, and the clusters under the least size, given to their neighbours."""
    kept = labels >= 0
    if context.min_size and kept.any():
        sizes = np.bincount(labels[kept], None if context.counts is None else context.counts[kept])
        kept &= sizes[np.maximum(labels, 0)] >= context.min_size
    if not kept.any():
        return np.zeros_like(labels)
    return absorb(labels, kept, context.reference.vectors)


def identity(steps: Sequence[Step[Stage]], n_clusters: int | None) -> Hashable:
    """Equal for two chains that must give the same result."""
    return tuple(
        (
            step.name,
            *step.component.options().items(),
            step.component.needs_n_clusters and n_clusters,
        )
        for step in steps
    )


class StageRunner:
    """Runs the refiners and the assigner of `plan` on the encoder's distinct rows."""

    def __init__(
        self,
        plan: Plan,
        encoded: Features,
        context: Context,
        watch: Stopwatch,
        checkpoints: Checkpoints,
    ) -> None:
        self._plan, self._encoded, self._checkpoints = plan, encoded, checkpoints
        self._context, self._watch = context, watch
        self._kept: OrderedDict[Hashable, _Refined] = OrderedDict()
        self._failed: dict[Hashable, Exception] = {}
        self._n_refined = 0

    def steps(self, settings: Mapping[str, Any], *, quick: bool) -> list[Step[Any]]:
        """The unfitted refiners and assigner of a candidate."""
        steps = [configured(step, settings) for step in self._plan.searched]
        return [step.holding(step.component.quick()) for step in steps] if quick else steps

    def run(
        self, steps: Sequence[Step[Any]], n_clusters: int | None, pooled: Sequence[Assigner] = ()
    ) -> Outcome:
        """With `pooled` candidates, their consensus."""
        count = len(self._encoded)
        if n_clusters == 1:
            return Outcome(np.zeros(count, np.int32))
        if n_clusters == count:
            return Outcome(settled(np.arange(count, dtype=np.int32), self._context))
        features, refiners, messages = self._encoded, [], []
        for at in range(len(steps) - 1):
            key = identity(steps[: at + 1], n_clusters)
            if key in self._failed:
                raise self._failed[key]
            if key not in self._kept:
                try:
                    self._keep(key, self._refine(key, steps[at], features, n_clusters))
                except Exception as error:
                    self._failed[key] = error
                    raise
            self._kept.move_to_end(key)
            features = self._kept[key].output
            refiners.append(self._kept[key].step)
            messages += self._kept[key].messages
        outcome = self.assign(steps[-1], features, n_clusters, tuple(refiners), pooled)
        return dataclasses.replace(outcome, messages=(*messages, *outcome.messages))

    def assign(
        self,
        step: Step[Assigner],
        features: Features,
        n_clusters: int | None,
        refiners: tuple[Step[Refiner], ...],
        pooled: Sequence[Assigner] = (),
    ) -> Outcome:
        context = self._context_for(step, n_clusters)
        with self._watch.stage("assign"):
            assigner = step.component
            fit = partial(assigner.pool, pooled) if pooled else assigner.fit_predict
            found = fit(features, context)
            if not isinstance(found, Assignment):
                raise InputError(f"{step.name} must return clust.Assignment(labels).")
            labels = np.asarray(found.labels)
            if labels.shape != (len(features),) or labels.dtype.kind not in "iu":
                raise InputError(f"{step.name} must return one whole number for each item.")
            whole = settled(labels.astype(np.int32), self._context)
        confidence = found.confidence
        if (noise := np.count_nonzero(labels < 0)) > len(labels) / 2:
            context.warn(f"{step.name} called {noise} of {len(labels)} distinct items noise.")
        if confidence is not None or noise:
            confidence = np.where(whole == labels, 1 if confidence is None else confidence, 0)
        hierarchy = found.hierarchy if np.array_equal(whole, labels) else None
        messages = tuple(context.journal.messages)
        return Outcome(whole, confidence, refiners, step, features, messages, hierarchy)

    def _refine(
        self, key: Hashable, step: Step[Refiner], features: Features, n_clusters: int | None
    ) -> _Refined:
        context = self._context_for(step, n_clusters)

        def fit() -> tuple[np.ndarray, dict[str, Any], list[Message]]:
            values = checked_rows(
                step.component.fit_transform(features, context), len(features), step.name
            )
            return values, step.component.learned(), context.journal.messages

        with self._watch.stage("refine"):
            self._n_refined += 1
            keeper = self._checkpoints if self._n_refined <= _SAVED_OUTPUTS else Checkpoints()
            values, state, messages = keeper.keep(["refine", key], fit)
        return _Refined(step, output_of(step.component.restore(state), values, features), messages)

    def _keep(self, key: Hashable, refined: _Refined) -> None:
        self._kept[key] = refined
        while len(self._kept) > len(self._plan.refiners) and (
            len(self._kept) > _KEPT_OUTPUTS
            or sum(kept.output.values.nbytes for kept in self._kept.values()) > _KEPT_BYTES
        ):
            self._kept.popitem(last=False)

    def _context_for(self, step: Step[Stage], n_clusters: int | None) -> Context:
        wanted = n_clusters if step.component.needs_n_clusters else None
        return dataclasses.replace(self._context.aside(), requested_clusters=wanted)
