"""A fitted model at another number of clusters."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.api.context import Context
from clust.engine.fitting import built_model, fitted_context, truth_for
from clust.engine.model import Model
from clust.engine.search.levels import Level
from clust.engine.search.loop import missed_count
from clust.engine.search.rounds import find_bursts, narrowed
from clust.engine.search.sample import Scope
from clust.engine.stages import K, Outcome, StageRunner
from clust.errors import InputError
from clust.partitions import compact
from clust.runtime.checkpoints import Checkpoints
from clust.runtime.timing import Stopwatch


def recut_model(
    model: Model, n_clusters: int, context: Context, watch: Stopwatch, classes: np.ndarray | None
) -> Model:
    """The same run at another K: a kept level, else the winning stages run for that K."""
    if n_clusters == model.n_clusters:
        return model
    if model.plan.encoder.component.needs_n_clusters:
        raise InputError(
            f"The encoder {model.plan.encoder.name} was trained for {model.n_clusters} clusters. "
            f"Run the pipeline again with -k {n_clusters}."
        )
    config = dataclasses.replace(model.plan.config, k=(n_clusters, n_clusters))
    plan = dataclasses.replace(model.plan, config=config)
    plan.assigner.component.check(dataclasses.replace(context, asked_clusters=config.k))
    plan.check_size(len(model.rows.of_item), len(model.labels))
    context = fitted_context(context, plan, model.rows, model.encoded)
    fitness = plan.fitness.component
    truth = truth_for(fitness, classes, model.rows)
    with watch.stage("graph"):
        whole = Scope(model.encoded, context, truth)
        scope = narrowed(plan, whole, find_bursts(plan, whole))
    runner = StageRunner(plan, scope.encoded, scope.context, watch, Checkpoints())
    steps = runner.steps(model.settings, quick=False)
    levels = {level.n_clusters: level for level in model.levels}
    levels[model.n_clusters] = Level(model.labels, model.score)
    refiners, refined = ((), None) if plan.refiners_need_k else (model.refiners, model.refined)
    if level := levels.pop(n_clusters, None):
        outcome = Outcome(level.labels, None, refiners, None, refined)
    elif refined and 1 < n_clusters < len(refined) == len(scope.encoded):
        outcome = runner.assign(steps[-1], refined, n_clusters, refiners)
    else:
        outcome = scope.extend(runner.run(steps, n_clusters))
    context.journal.add(outcome.messages)
    settings = model.settings | {K: n_clusters}
    # All scored again, as a fitness may have another scale now that K is fixed.
    partitions = [compact(outcome.labels), *(levels[count].labels for count in sorted(levels))]
    seen = np.array([compact(scope.within(labels)) for labels in partitions])
    score, *scores = map(float, fitness.score_population(seen, scope.context, scope.truth))
    others = list(map(Level, partitions[1:], scores))
    recut = built_model(plan, settings, model.rows, model.encoded, outcome, score, others)
    if recut.n_clusters != n_clusters:
        raise missed_count(plan, n_clusters, recut.n_clusters)
    return recut
