"""The search loop: the optimizer explores with quick forms, which are pooled or run in full."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from clust.algorithms.leaves import usual_most
from clust.api.context import Context
from clust.api.search_space import Int, SearchSpace
from clust.engine.plan import Plan
from clust.engine.search.trials import Trial, TrialLog
from clust.engine.stages import K
from clust.errors import InputError

_SCANS, _FINALISTS = 2, 3
#: Counts that differ by less than this factor give much the same partition.
_LADDER_STEP = 1.15


def cluster_bounds(plan: Plan, counts: np.ndarray, expected: int = 1) -> tuple[int, int]:
    """The least and most clusters to look for, among distinct rows with these `counts`."""
    low, high = _range(plan, len(counts), expected)
    high = min(high, int(counts.sum()) // (plan.config.min_size or 1))
    return min(low, high), high


def most_clusters(plan: Plan, distinct: int) -> int:
    return _range(plan, distinct)[1]


def _range(plan: Plan, distinct: int, expected: int = 1) -> tuple[int, int]:
    low, high = 1, max(usual_most(distinct), round(_LADDER_STEP * expected))
    for step in plan.searched:
        low, high = step.component.cluster_range(distinct) or (low, high)
    low, high = plan.config.k or (low, high)
    return low, min(high, distinct)


def missed_count(plan: Plan, asked: object, found: int) -> InputError:
    problem = f"{asked} clusters were asked for, but {plan.assigner.name} found"
    if size := plan.config.min_size:
        return InputError(
            f"{problem} no such cut with the run's least size of {size}. Lower either."
        )
    return InputError(f"{problem} {found}. Try another -k, or another assigner.")


class Search:
    def __init__(self, plan: Plan, log: TrialLog, bounds: tuple[int, int]) -> None:
        self._plan, self._log = plan, log
        self._low, self._high = bounds
        self._needs_k = plan.needs_k and not plan.pools

    def run(self, context: Context) -> Trial:
        """The winning trial."""
        may_be_one = self._high == 1 or (self._low == 1 and self._plan.needs_k)
        whole = self._log.evaluate([{K: 1}] * may_be_one, quick=False)
        if self._high == 1:
            return whole[0]
        if whole and (count := self._plan.fitness.component.evident_clusters(context)):
            evident = self._log.evaluate([{K: count}], quick=False)[0]
            return evident if self._allowed(evident) else whole[0]
        if self._plan.pools and self._low == len(context.reference):
            return self._log.evaluate([{K: self._low}], quick=False)[0]
        explored = self._explore(context.rng())
        best = self._best(
            self._pooled(explored) if self._plan.pools else self._finals(explored), whole
        )
        if best.fitness == -math.inf:
            size = self._plan.config.min_size
            cause = f", as none had two clusters of at least {size}" if size else ""
            context.warn(f"The fitness {self._plan.fitness.name} was undefined throughout{cause}.")
        if failed := [trial for trial in self._log.trials if trial.error]:
            context.warn(
                f"{len(failed)} of {len(self._log.trials)} candidates failed, so a better one may "
                f"have been missed. The first: {failed[0].as_row()['error']}"
            )
        return best

    def _pooled(self, explored: list[Trial]) -> list[Trial]:
        sound = [trial for trial in self._ranked(explored) if not trial.error]
        return [self._log.pool(sound)] if sound else explored

    def _finals(self, explored: list[Trial]) -> list[Trial]:
        if self._needs_k and self._low < self._high and not self._plan.refiners_need_k:
            # Candidates that differ only in K are one family, which a single scan covers.
            families = {
                tuple((t.settings | {K: 0}).items()): t for t in reversed(self._ranked(explored))
            }
            for leader in self._ranked(families.values())[:_SCANS]:
                explored = explored + self._scan(leader.settings)
        finalists = self._ranked(explored)[:_FINALISTS]
        return self._log.evaluate([trial.settings for trial in finalists], quick=False)

    def _explore(self, rng: np.random.Generator) -> list[Trial]:
        axes, fixed, least = self._plan.axes(), {}, max(2, self._low)
        if self._needs_k and least < self._high:
            axes = {K: Int(least, self._high, log=True), **axes}
        elif self._needs_k:
            fixed[K] = self._high
        optimizer = self._plan.optimizer.component
        if not (axes and optimizer.searches):
            return self._log.evaluate([fixed], quick=False)
        space, explored = SearchSpace(axes), []
        proposals = optimizer.propose(space, rng)
        with suppress(StopIteration):
            points = next(proposals)
            while True:
                trials = self._log.evaluate([fixed | space.decode(p) for p in points], quick=True)
                explored += trials
                points = proposals.send(np.array([self._fitness(trial) for trial in trials]))
        if not explored:
            raise InputError(f"The optimizer {self._plan.optimizer.name} proposed nothing.")
        return explored

    def _scan(self, settings: dict[str, Any]) -> list[Trial]:
        """Vary K alone: a ladder over its range, then every count near the best."""

        def at(counts: Iterable[int]) -> list[Trial]:
            wanted = sorted({k for k in counts if least <= k <= self._high})
            return self._log.evaluate([settings | {K: k} for k in wanted], quick=True)

        least = max(2, self._low)
        rungs = math.ceil(math.log(self._high / least, _LADDER_STEP)) + 1
        trials = at([settings[K], *map(round, np.geomspace(least, self._high, rungs))])
        stride = math.ceil(self._ranked(trials)[0].settings[K] * (_LADDER_STEP - 1))
        while stride > 1:
            stride = math.ceil(stride / 2)
            best = self._ranked(trials)[0].settings[K]
            trials += at([best - stride, best + stride])
        return trials

    def _allowed(self, trial: Trial) -> bool:
        """Whether it has as many clusters as the user asked for, or may have any number."""
        low, high = self._plan.config.k or (1, math.inf)
        is_free = self._plan.pools and K not in trial.settings
        return is_free or low <= trial.n_clusters <= high

    def _fitness(self, trial: Trial) -> float:
        return trial.fitness if self._allowed(trial) else -math.inf

    def _ranked(self, trials: Iterable[Trial]) -> list[Trial]:
        """Each once, best first. Among equals, the fewer clusters, then the earlier."""
        place = {trial: at for at, trial in enumerate(self._log.trials)}
        return sorted(
            set(trials),
            key=lambda t: (not self._allowed(t), bool(t.error), -t.fitness, t.n_clusters, place[t]),
        )

    def _best(self, finals: list[Trial], whole: list[Trial]) -> Trial:
        sound = [trial for trial in finals if not trial.error]
        if not sound and (error := finals[0].error):
            raise error
        best = self._ranked(sound + whole)[0]
        if not self._allowed(best):
            asked = ":".join(map(str, dict.fromkeys(self._plan.config.k or ())))
            raise missed_count(self._plan, asked, best.n_clusters)
        return best
