"""Scores whole populations of candidates, and keeps the log of the search."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.partitions import compact
from clust.stages import K, Outcome, StageRunner, identity


@dataclass(eq=False)
class Trial:
    """One candidate, run once."""

    #: The optimizer's generation from 0; the closing rounds count on from there.
    generation: int
    settings: dict[str, Any]
    #: Whether a stage ran in its quick form.
    quick: bool
    labels: np.ndarray | None = None
    #: The non-empty clusters, which can be fewer than were asked for.
    n_clusters: int = 0
    #: As the metric gives it; NaN where it is undefined.
    score: float = math.nan
    #: What the search maximises; -inf for a failure.
    fitness: float = -math.inf
    error: Exception | None = None
    #: Kept only while it leads, as it holds the stages' output.
    outcome: Outcome | None = None

    def as_row(self) -> dict[str, Any]:
        return {
            "generation": self.generation,
            "form": "quick" if self.quick else "full",
            **self.settings,
            "found_clusters": self.n_clusters,
            "score": self.score,
            "error": f"{type(self.error).__name__}: {self.error}" if self.error else "",
        }


class TrialLog:
    """Runs each distinct candidate once, and scores each distinct partition once."""

    def __init__(
        self,
        runner: StageRunner,
        score: Callable[[np.ndarray], np.ndarray],
        advance: Callable[[int], None],
        *,
        higher_is_better: bool,
    ) -> None:
        self._runner, self._score, self._advance = runner, score, advance
        self._sign = 1 if higher_is_better else -1
        self._by_identity: dict[Hashable, Trial] = {}
        self._by_partition: dict[bytes, Trial] = {}
        self._generation = 0

    @property
    def trials(self) -> list[Trial]:
        return list(self._by_identity.values())

    def evaluate(self, population: Sequence[Mapping[str, Any]], *, quick: bool) -> list[Trial]:
        before = len(self._by_identity)
        trials = [self._trial(settings, quick) for settings in population]
        if fresh := self.trials[before:]:
            self._add_scores(fresh)
            self._generation += 1
            holders = [trial for trial in self.trials if trial.outcome]
            for trial in sorted(holders, key=lambda trial: -trial.fitness)[1:]:
                trial.outcome = None
        return trials

    def outcome(self, trial: Trial) -> Outcome:
        """The fitted stages of a trial in full form."""
        steps = self._runner.steps(trial.settings, quick=False)
        return trial.outcome or self._runner.run(steps, trial.settings.get(K))

    def _trial(self, settings: Mapping[str, Any], quick: bool) -> Trial:
        n_clusters = settings.get(K)
        steps = self._runner.steps(settings, quick=quick)
        key = n_clusters if n_clusters == 1 else identity(steps, n_clusters)
        if key not in self._by_identity:
            full = identity(self._runner.steps(settings, quick=False), n_clusters) if quick else key
            trial = Trial(self._generation, dict(settings), n_clusters != 1 and key != full)
            try:
                outcome = self._runner.run(steps, n_clusters)
                labels, trial.outcome = compact(outcome.labels), None if trial.quick else outcome
                trial.n_clusters = int(labels.max()) + 1
                trial.labels = labels.astype(np.min_scalar_type(trial.n_clusters))
            except MemoryError:
                raise
            except Exception as error:  # One bad setting must not end the search.
                trial.error = error
            self._by_identity[key] = trial
            self._advance(1)
        return self._by_identity[key]

    def _add_scores(self, fresh: list[Trial]) -> None:
        twins = {
            trial: self._by_partition.setdefault(trial.labels.tobytes(), trial)
            for trial in fresh
            if trial.labels is not None
        }
        if unscored := [trial for trial, twin in twins.items() if trial is twin]:
            scores = self._score(np.array([trial.labels for trial in unscored], dtype=np.int32))
            for trial, score in zip(unscored, scores, strict=True):
                trial.score = float(score)
        for trial, twin in twins.items():
            trial.labels, trial.score = twin.labels, twin.score
            if not math.isnan(trial.score):
                trial.fitness = self._sign * trial.score
