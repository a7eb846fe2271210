"""Runs the search on as few rows as will do, and again on more if its result calls for that."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from clust.algorithms.leaves import usual_most
from clust.algorithms.separate_groups import Bursts
from clust.engine.plan import Plan
from clust.engine.search.candidates import Evaluator
from clust.engine.search.loop import Search, cluster_bounds, most_clusters
from clust.engine.search.sample import Scope, sample_size
from clust.engine.search.trials import Trial, TrialLog
from clust.engine.stages import StageRunner
from clust.runtime.checkpoints import Checkpoints
from clust.runtime.timing import Stopwatch
from clust.workers import current_workers

#: The range of K widens by itself up to here.
_MOST_EXPECTED = 2000
#: The edges between clusters, as a share of what random labels would give.
_FAINT = 0.3


@dataclass(frozen=True, eq=False)
class Searched:
    scope: Scope
    log: TrialLog
    winner: Trial
    #: The range of K.
    bounds: tuple[int, int]


def search_in_scope(
    plan: Plan, whole: Scope, watch: Stopwatch, checkpoints: Checkpoints
) -> Searched:
    with watch.stage("graph"):
        bursts = find_bursts(plan, whole)
    expected = 1
    while True:
        with watch.stage("graph"):
            scope = narrowed(plan, whole, bursts, expected)
        searched = _search(plan, scope, expected, watch, checkpoints.within(expected, not bursts))
        found = searched.winner.n_clusters
        if (
            bursts
            and bursts.count <= _MOST_EXPECTED
            and not plan.fixed_k
            and _is_faint(searched, bursts)
        ):
            # Nothing shows above the bursts, so they are the clusters.
            expected, bursts = bursts.count, None
        elif expected < min(2 * found, _MOST_EXPECTED) and scope.is_too_small(plan, found):
            expected = min(2 * found, _MOST_EXPECTED)
        else:
            return searched


def _is_faint(searched: Searched, bursts: Bursts) -> bool:
    """Whether the winner keeps the bursts in one cluster, or cuts them as it would a cloud."""
    labels, scope = searched.winner.labels, searched.scope
    assert labels is not None
    rows = np.flatnonzero(scope.within(bursts.is_inside))
    own, around = labels[rows], labels[scope.encoded.space.neighbors(3)[0][rows]]
    by_chance = 1 - np.sum((np.bincount(own) / max(len(own), 1)) ** 2)
    return bool(
        not len(own) or by_chance < 0.1 or np.mean(around != own[:, None]) >= _FAINT * by_chance
    )


def find_bursts(plan: Plan, whole: Scope) -> Bursts | None:
    count = len(whole.encoded)
    may_merge = plan.assigner.component.merges_bursts and plan.config.sample != "all"
    if not may_merge or whole.is_mostly_copies:
        return None
    bursts = Bursts.find(whole.encoded.space, usual_most(count))
    # A fixed K near their number leaves too few of them to each cluster.
    room = 3 * plan.fixed_k if plan.fixed_k else most_clusters(plan, count)
    return bursts if bursts and bursts.count > room else None


def narrowed(plan: Plan, whole: Scope, bursts: Bursts | None, expected_clusters: int = 1) -> Scope:
    scope = whole.without_copies(bursts) if bursts else whole
    size = sample_size(plan, len(scope.encoded), expected_clusters)
    scope = scope.sample(size, plan.assigner.component)
    scope.encoded.space.neighbors()
    return scope


def _search(
    plan: Plan, scope: Scope, expected: int, watch: Stopwatch, checkpoints: Checkpoints
) -> Searched:
    context = scope.context
    assert context.counts is not None
    bounds = cluster_bounds(plan, context.counts, expected)
    staged = replace(context, asked_clusters=bounds) if plan.pools else context
    runner = StageRunner(plan, scope.encoded, staged, watch, checkpoints)
    evaluator = Evaluator(runner, plan.fitness.component, context, scope.truth, watch)
    with (
        watch.stage("search"),
        context.progress.task("Searching") as advance,
        current_workers().sharing(evaluator) as run,
    ):
        log = TrialLog(evaluator, run, checkpoints, advance)
        winner = Search(plan, log, bounds).run(context)
    return Searched(scope, log, winner, bounds)
