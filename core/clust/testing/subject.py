"""The component under test, and one way to run a stage of any kind."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from clust.api.components import Assigner, Encoder
from clust.api.context import Context
from clust.api.features import Features
from clust.api.hooks import Kind
from clust.api.options import checked_options
from clust.inputs.reading import read_input
from clust.testing.samples import K, points, sample
from clust.vectors.distinct import DistinctRows


@dataclass(frozen=True, eq=False)
class Fit:
    """A stage that has been fitted to `given`: items, or for a later stage, features."""

    stage: Any
    given: Any
    context: Context
    #: Vectors, or an `Assignment`.
    result: Any

    @property
    def output(self) -> np.ndarray:
        return self.result.labels if isinstance(self.stage, Assigner) else self.result

    def apply(self, rows: np.ndarray, stage: Any = None) -> np.ndarray:
        """What the fitted stage, or another in its place, makes of these rows as new items."""
        stage, given = stage or self.stage, self.given
        if isinstance(stage, Encoder):
            return stage.transform(given.take(rows), self.context)
        # As in a loaded run, K is no longer asked for.
        context = Context(reference_space=self.context.reference_space)
        features = Features(given.values[rows], given.distance, given.head)
        if isinstance(stage, Assigner):
            return stage.predict(features, context).labels
        return stage.transform(features, context)


def fit(stage: Any, given: Any, n_clusters: int = K) -> Fit:
    """Fit a fresh copy of `stage`, with the context that a run would give it."""
    stage = stage.replace()
    context = Context(seed=7, requested_clusters=n_clusters if stage.needs_n_clusters else None)
    if isinstance(stage, Encoder):
        context = dataclasses.replace(context, all_items=given)
        stage.check(context)
        unreadable: dict[int, str] = {}
        result = stage.fit_transform(given.reporting_to(unreadable), context)
        readable = given.take(np.delete(np.arange(len(given)), list(unreadable)))
        return Fit(stage, readable if unreadable else given, context, result)
    context = dataclasses.replace(context, all_items=read_input(given.values).items)
    stage.check(context)
    counts = np.ones(len(given), int)
    context = dataclasses.replace(
        context,
        reference_space=given.space,
        counts=counts,
        rows=DistinctRows.each_alone(len(given)),
    )
    work = stage.fit_predict if isinstance(stage, Assigner) else stage.fit_transform
    return Fit(stage, given, context, work(given, context))


def sample_head(values: np.ndarray) -> np.ndarray:
    """Stands in for a trained head: the first sample of each group is that group's centre."""
    closeness = 1 / (1 + np.square(values[:, None] - points()[:K]).sum(axis=2))
    return closeness / closeness.sum(axis=1, keepdims=True)


@dataclass(eq=False)
class Subject:
    kind: Kind
    name: str
    make: Callable[[], Any]
    options: Mapping[str, Any]
    data: Any

    @cached_property
    def component(self) -> Any:
        small = self.make().for_testing()
        return small.replace(**checked_options(type(small), self.name, dict(self.options)))

    def sources(self) -> list[Any]:
        """What to fit on, as a user would give it: one input of each kind that it accepts."""
        if self.kind != "encoder":
            return [points()]
        return (
            [sample(kind) for kind in self.component.accepts] if self.data is None else [self.data]
        )

    def prepare(self, source: Any) -> Any:
        if self.kind == "encoder":
            return read_input(source, prefer=self.component.accepts).items
        reads_head = self.kind == "assigner" and self.component.reads_head
        return Features(source, "euclidean", sample_head if reads_head else None)

    @cached_property
    def fits(self) -> list[Fit]:
        return [fit(self.component, self.prepare(source)) for source in self.sources()]
