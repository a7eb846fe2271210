"""A fitted model at another number of clusters."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.api.context import Context
from clust.engine.fitting import built_model, scoring_scope
from clust.engine.model import Model
from clust.engine.plan import Plan
from clust.engine.search.loop import missed_count
from clust.engine.search.rounds import find_bursts, narrowed
from clust.engine.search.sample import Scope
from clust.engine.stages import K, Outcome, StageRunner, settled
from clust.errors import InputError
from clust.runtime.checkpoints import Checkpoints
from clust.runtime.timing import Stopwatch


def recut_model(
    model: Model, n_clusters: int, context: Context, watch: Stopwatch, classes: np.ndarray | None
) -> Model:
    """The same run at another K: a level that it has, else the winning stages run for that K."""
    if n_clusters == model.n_clusters:
        return model
    levels = {level.n_clusters: level.labels for level in model.levels}
    if model.plan.encoder.component.needs_n_clusters and n_clusters not in levels:
        raise InputError(
            f"The encoder {model.plan.encoder.name} was trained for one K, and the run has no "
            f"level of {n_clusters} clusters. Run the pipeline again with -k {n_clusters}."
        )
    config = dataclasses.replace(model.plan.config, k=(n_clusters, n_clusters))
    plan = dataclasses.replace(model.plan, config=config)
    plan.assigner.component.check(dataclasses.replace(context, asked_clusters=config.k))
    plan.check_size(len(model.rows.of_item), len(model.labels))
    with watch.stage("graph"):
        scope = scoring_scope(model, plan, context, classes)
    levels[model.n_clusters] = model.labels
    refiners, refined = ((), None) if plan.refiners_need_k else (model.refiners, model.refined)
    hierarchy = model.hierarchy
    if n_clusters in levels:
        labels = levels.pop(n_clusters)
        own = hierarchy if hierarchy and hierarchy.has_level(labels) else None
        outcome = Outcome(labels, None, refiners, None, refined, hierarchy=own)
    elif hierarchy and plan.assigner.component.pools and n_clusters <= hierarchy.finest:
        labels = settled(hierarchy.cut(n_clusters), scope.whole.context)
        outcome = Outcome(labels, None, refiners, None, refined, hierarchy=hierarchy)
    else:
        outcome = _run_again(model, plan, scope.whole, watch)
    context.journal.add(outcome.messages)
    settings, others = model.settings | {K: n_clusters}, [levels[count] for count in sorted(levels)]
    recut = built_model(plan, settings, model.rows, outcome, scope, others)
    if recut.n_clusters != n_clusters:
        raise missed_count(plan, n_clusters, recut.n_clusters)
    return recut


def _run_again(model: Model, plan: Plan, whole: Scope, watch: Stopwatch) -> Outcome:
    with watch.stage("graph"):
        scope = narrowed(plan, whole, find_bursts(plan, whole))
    runner = StageRunner(plan, scope.encoded, scope.context, watch, Checkpoints())
    steps, refined = runner.steps(model.settings, quick=False), model.refined
    count = plan.fixed_k or 1
    if refined and not plan.refiners_need_k and 1 < count < len(refined) == len(scope.encoded):
        return runner.assign(steps[-1], refined, count, model.refiners)
    return scope.extend(runner.run(steps, count))
