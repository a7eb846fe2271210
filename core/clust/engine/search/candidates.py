"""The tasks of a search, the same in this process and on a cluster's workers."""

from __future__ import annotations

import time
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.api.components import Metric
from clust.api.context import Context
from clust.api.truth import Truth
from clust.engine.stages import K, Outcome, StageRunner
from clust.partitions import compact
from clust.runtime.timing import Stopwatch


@dataclass(eq=False)
class Attempt:
    """What running one candidate gave."""

    seconds: float = 0.0
    labels: np.ndarray | None = None
    error: Exception | None = None
    #: Only of a full form.
    outcome: Outcome | None = None

    def __getstate__(self) -> dict[str, Any]:
        # It holds the stages' output, and only the winner's is wanted: that one runs again.
        return vars(self) | {"outcome": None}


@dataclass(frozen=True, eq=False)
class Evaluator:
    runner: StageRunner
    fitness: Metric
    context: Context
    truth: Truth | None
    watch: Stopwatch

    def attempt(self, candidate: tuple[Mapping[str, Any], bool]) -> Attempt:
        """Run these settings, in quick form or in full."""
        (settings, quick), start = candidate, time.monotonic()
        try:
            outcome = self.runner.run(self.runner.steps(settings, quick=quick), settings.get(K))
        except MemoryError:
            raise
        except Exception as error:  # One bad setting must not end the search.
            # The error is kept, and its frames' arrays and tensors would be too.
            traceback.clear_frames(error.__traceback__)
            return Attempt(error=error)
        labels = compact(outcome.labels)
        small = labels.astype(np.min_scalar_type(labels.max() + 1))
        return Attempt(time.monotonic() - start, small, outcome=None if quick else outcome)

    def score(self, population: np.ndarray) -> np.ndarray:
        with self.watch.stage("score"):
            scores = self.fitness.score_population(
                population.astype(np.int32), self.context, self.truth
            )
        return np.asarray(scores, float)
