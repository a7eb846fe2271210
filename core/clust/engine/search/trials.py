"""Scores whole populations of candidates, and keeps the log of the search."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clust.engine.search.candidates import Evaluator
from clust.engine.stages import K, Outcome, identity
from clust.partitions import compact
from clust.runtime.checkpoints import Checkpoints
from clust.workers import Run, current_workers


@dataclass(eq=False)
class Trial:
    """One candidate, run once."""

    #: The optimizer's generation from 0; the closing rounds count on from there.
    generation: int
    settings: dict[str, Any]
    #: Whether a stage ran in its quick form.
    quick: bool
    #: Whether it is the consensus of others. Its settings are then those of their best.
    is_pooled: bool = False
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
            "form": "pooled" if self.is_pooled else "quick" if self.quick else "full",
            **self.settings,
            "found_clusters": self.n_clusters,
            "score": self.score,
            "error": f"{type(self.error).__name__}: {self.error}" if self.error else "",
        }


class TrialLog:
    """Runs each distinct candidate once, and scores each distinct partition once."""

    def __init__(
        self,
        evaluator: Evaluator,
        run: Run,
        checkpoints: Checkpoints,
        advance: Callable[[int], None],
    ) -> None:
        """`run` hands tasks to the workers, which each hold `evaluator`."""
        self._runner, self._run, self._checkpoints = evaluator.runner, run, checkpoints
        self._advance, self._sign = advance, 1 if evaluator.fitness.higher_is_better else -1
        self._by_identity: dict[Hashable, Trial] = {}
        self._by_settings: dict[Hashable, Trial] = {}
        self._by_partition: dict[bytes, Trial] = {}
        self._generation = 0

    @property
    def trials(self) -> list[Trial]:
        return list(self._by_identity.values())

    def evaluate(self, population: Sequence[Mapping[str, Any]], *, quick: bool) -> list[Trial]:
        before = len(self._by_identity)
        trials = []
        for settings in population:
            if (key := (*settings.items(), quick)) not in self._by_settings:
                self._by_settings[key] = self._trial(settings, quick)
            trials.append(self._by_settings[key])
        if fresh := list(self._by_identity.items())[before:]:
            self._add_labels(fresh)
            self._add_scores([trial for _, trial in fresh])
            self._generation += 1
            holders = [trial for trial in self.trials if trial.outcome]
            for trial in sorted(holders, key=lambda trial: -trial.fitness)[1:]:
                trial.outcome = None
        return trials

    def pool(self, ranked: Sequence[Trial]) -> Trial:
        """The consensus of those of `ranked` that share the first one's refiners."""
        chains = [self._runner.steps(trial.settings, quick=False) for trial in ranked]
        refiners = identity(chains[0][:-1], None)
        alike = [steps[-1].component for steps in chains if identity(steps[:-1], None) == refiners]
        outcome = self._runner.run(chains[0], None, alike)
        labels = compact(outcome.labels)
        count = int(labels.max()) + 1
        settings = {K: count, **ranked[0].settings}
        trial = Trial(self._generation, settings, False, True, labels, count, outcome=outcome)
        self._by_identity["pooled"] = trial
        self._add_scores([trial])
        return trial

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
            is_quick = n_clusters != 1 and key != full
            self._by_identity[key] = Trial(self._generation, dict(settings), is_quick)
        return self._by_identity[key]

    def _add_labels(self, fresh: list[tuple[Hashable, Trial]]) -> None:
        for key, trial in fresh:
            trial.labels = self._checkpoints.load(["candidate", key])
        waiting = [(key, trial) for key, trial in fresh if trial.labels is None]
        self._advance(len(fresh) - len(waiting))
        attempts = self._run(Evaluator.attempt, [(t.settings, t.quick) for _, t in waiting])
        for (key, trial), attempt in zip(waiting, attempts, strict=True):
            trial.labels, trial.outcome, trial.error = (
                attempt.labels,
                attempt.outcome,
                attempt.error,
            )
            if not attempt.error:
                self._checkpoints.save(["candidate", key], attempt.labels, attempt.seconds)
            self._advance(1)
        for _, trial in fresh:
            trial.n_clusters = 0 if trial.labels is None else int(trial.labels.max()) + 1

    def _score(self, population: np.ndarray) -> np.ndarray:
        parts = np.array_split(population, min(current_workers().count, len(population)))
        return self._checkpoints.keep(
            ["scores", population], lambda: np.concatenate(list(self._run(Evaluator.score, parts)))
        )

    def _add_scores(self, fresh: list[Trial]) -> None:
        twins = {
            trial: self._by_partition.setdefault(trial.labels.tobytes(), trial)
            for trial in fresh
            if trial.labels is not None
        }
        if unscored := [trial for trial, twin in twins.items() if trial is twin]:
            scores = self._score(np.array([trial.labels for trial in unscored]))
            for trial, score in zip(unscored, scores, strict=True):
                trial.score = float(score)
        for trial, twin in twins.items():
            trial.labels, trial.score = twin.labels, twin.score
            if not math.isnan(trial.score):
                trial.fitness = self._sign * trial.score
