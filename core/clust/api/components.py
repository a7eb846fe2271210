"""The five kinds of component. A plugin subclasses one and declares its options as fields."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import numpy as np

from clust.api.features import Features, Head
from clust.api.search_space import Axis, SearchSpace

if TYPE_CHECKING:
    from clust.api.context import Context
    from clust.api.truth import Truth
    from clust.hierarchy import Hierarchy
    from clust.vectors.space import Distance

#: Yields points in the unit cube, one row per candidate, and is sent their scores.
Proposals = Generator[np.ndarray, np.ndarray, None]


@dataclass_transform(kw_only_default=True, eq_default=False)
class Component:
    """Annotated class attributes become typed keyword options; see `clust.option`.

    What a component learns goes into attributes that end in an underscore. Those are saved with
    the run, so each must be a NumPy array, JSON data, or a dict of them.
    """

    #: The hook that may announce it.
    _hook: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False)

    def __new__(cls, **given: Any) -> Self:
        component = super().__new__(cls)
        vars(component)["_given"] = tuple(given)
        return component

    def given(self) -> dict[str, Any]:
        """The options that were passed to it, or set since. A search leaves those alone."""
        changed = [f.name for f in self._fields() if getattr(self, f.name) != f.default]
        return {key: getattr(self, key) for key in (*vars(self)["_given"], *changed)}

    def options(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in self._fields()}

    def replace(self, **options: Any) -> Self:
        """An unfitted copy with some options changed."""
        other = type(self)(**{**self.options(), **options})
        vars(other)["_given"] = tuple({**self.given(), **options})
        return other

    def for_testing(self) -> Self:
        """A copy that is done with a few dozen items in a moment, for `clust.testing`."""
        return self

    def learned(self) -> dict[str, Any]:
        """The fitted state: every public attribute that ends in an underscore."""
        return {key: value for key, value in vars(self).items() if _is_learned(key)}

    def restore(self, state: dict[str, Any]) -> Self:
        """Take on what `learned` gave."""
        vars(self).update({key: value for key, value in state.items() if _is_learned(key)})
        return self

    def check(self, context: Context) -> None:
        """Raise `InputError` if this cannot work. Called before any long work starts."""

    def _fields(self) -> tuple[dataclasses.Field[Any], ...]:
        return dataclasses.fields(self)  # type: ignore[arg-type]


def _is_learned(attribute: str) -> bool:
    return attribute.endswith("_") and not attribute.startswith("_")


class Stage(Component):
    """A step that the data passes through."""

    #: Whether a large input may be searched on a sample, whose labels then spread to the rest.
    #: Leave it False if an option or a promise counts items, as a least cluster size does.
    takes_sample: ClassVar[bool] = False

    @property
    def needs_n_clusters(self) -> bool:
        """Whether it reads `context.n_clusters`. If not, one result serves every K."""
        return False

    @property
    def generalises(self) -> bool:
        """Whether the fitted stage can take new items."""
        return False

    def search_space(self) -> dict[str, Axis]:
        """The options that an optimizer may tune, with their ranges."""
        return {f.name: f.metadata["search"] for f in self._fields() if f.metadata.get("search")}

    def cluster_range(self, n_items: int) -> tuple[int, int] | None:
        """The least and most clusters to search, if narrower than usual and the user names none."""
        return None

    def memory(self, n_rows: int, width: int, n_clusters: int) -> int:
        """The bytes that it needs beyond a few copies of its input, such as an N x N matrix.

        Refiners and assigners are asked, so that a job that cannot fit is refused early.
        """
        return 0

    def quick(self) -> Self:
        """A cheaper copy that scores the population; only finalists get the full form.

        Reset the options that the quick form ignores, so that candidates share one result.
        """
        return self


class VectorStage(Stage):
    """A stage whose output is one vector per item."""

    #: How the output rows are to be compared; None leaves it to the data.
    distance: ClassVar[Distance | None] = "euclidean"

    def with_head(self) -> Self | None:
        """This stage, set up to train a clustering head; None if it has none."""
        return None

    def trained_head(self) -> Head | None:
        """Once fitted, the head that it trained, if any."""
        return None


class Encoder(VectorStage, ABC):
    """Turns items into vectors. One that learns nothing needs only `transform`."""

    _hook = "encoder"
    #: The kinds of item that it takes.
    accepts: ClassVar[tuple[str, ...]]

    @property
    def generalises(self) -> bool:
        return True

    @abstractmethod
    def transform(self, items: Any, context: Context) -> np.ndarray:
        """One row per item; for lazy items, one for each that `items.read` yields."""

    def fit_transform(self, items: Any, context: Context) -> np.ndarray:
        return self.transform(items, context)

    def output_width(self, items: Any) -> int | None:
        """The values in a row, if known beforehand, so that too large a job is refused at once."""
        return None

    def used_columns(self) -> dict[str, bool] | None:
        """Once fitted, the columns of a table that it took, and whether each counts in full."""
        return None

    def cache_key(self, context: Context) -> str | None:
        """All but the item that decides its vector. None, the default, turns caching off."""
        return None


class Refiner(VectorStage, ABC):
    """Turns vectors into vectors. Override `transform` if it can take new items."""

    _hook = "refiner"

    @property
    def generalises(self) -> bool:
        return type(self).transform is not Refiner.transform

    @abstractmethod
    def fit_transform(self, features: Features, context: Context) -> np.ndarray: ...

    def refit(self, features: Features, previous: np.ndarray, context: Context) -> np.ndarray:
        """`fit_transform` for rows that have moved a little. It may start from `previous`."""
        return self.fit_transform(features, context)

    def transform(self, features: Features, context: Context) -> np.ndarray:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, eq=False)
class Assignment:
    """Labels (N,) and how sure each is, from 0 to 1.

    A negative label means noise: that item joins its nearest labelled neighbour. The pipeline
    derives a confidence from each item's neighbours, and averages it with any given here. It
    builds a hierarchy around the labels, unless one is given that has them as a level.
    """

    labels: np.ndarray
    confidence: np.ndarray | None = None
    hierarchy: Hierarchy | None = None


class Assigner(Stage, ABC):
    """Turns vectors into labels. Override `predict` if it can take new items."""

    _hook = "assigner"
    #: Whether it needs `features.head`, trained by the stage before it.
    reads_head: ClassVar[bool] = False
    #: Whether each burst of near copies may be shown to it as one row.
    merges_bursts: ClassVar[bool] = False

    @property
    def needs_n_clusters(self) -> bool:
        return True

    @property
    def generalises(self) -> bool:
        return type(self).predict is not Assigner.predict

    @property
    def pools(self) -> bool:
        return type(self).pool is not Assigner.pool

    @abstractmethod
    def fit_predict(self, features: Features, context: Context) -> Assignment: ...

    def predict(self, features: Features, context: Context) -> Assignment:
        raise NotImplementedError

    def pool(self, candidates: Sequence[Self], features: Features, context: Context) -> Assignment:
        """The consensus of a search's candidates, with a count within `context.asked_clusters`.

        Override it only if `fit_predict` finds a count when `context.requested_clusters` is None.
        """
        raise NotImplementedError

    def mend(self, labels: np.ndarray, context: Context) -> np.ndarray:
        """Improve the labels that all rows have taken from their nearest in a sample."""
        return labels


class Optimizer(Component, ABC):
    """Proposes whole populations of settings and is told their scores. It sees no data."""

    _hook = "optimizer"
    #: False for an optimizer that leaves every option at its default.
    searches: ClassVar[bool] = True

    @abstractmethod
    def propose(self, space: SearchSpace, rng: np.random.Generator) -> Proposals:
        """``scores = yield points``, until done. Higher is better; a failure scores -inf."""


class Metric(Component, ABC):
    """Scores a partition. NaN means that the score is undefined for it."""

    _hook = "metric"
    higher_is_better: ClassVar[bool] = True
    #: Only such a metric is handed the true labels; every other gets None.
    needs_labels: ClassVar[bool] = False
    #: Whether, as the fitness, it leaves K and the last word to an assigner that can `pool`.
    accepts_consensus: ClassVar[bool] = False

    @abstractmethod
    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float: ...

    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray:
        """The scores of the partitions (P, N), each numbered from 0 without gaps."""
        return np.array([self.score(labels, context, truth) for labels in population])

    def evident_clusters(self, context: Context) -> int | None:
        """As the fitness: the count, if it is plain without a search; 1 for no groups."""
        return None


class PopulationMetric(Metric, ABC):
    """A metric that is written for many partitions at once."""

    def score(self, labels: np.ndarray, context: Context, truth: Truth | None) -> float:
        return float(self.score_population(labels[None], context, truth)[0])

    @abstractmethod
    def score_population(
        self, population: np.ndarray, context: Context, truth: Truth | None
    ) -> np.ndarray: ...
