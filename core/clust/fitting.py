"""From the encoder's output to a fitted model."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from clust import diagnostics
from clust.checkpoints import Checkpoints, code_marks
from clust.components import Metric
from clust.context import Context
from clust.distinct import DistinctRows, distinct_rows
from clust.features import Features
from clust.judge import Judge
from clust.levels import Level, other_levels
from clust.memory import check_memory
from clust.model import Model
from clust.packing import pack
from clust.partitions import size_ranks
from clust.plan import Plan
from clust.sampling import Scope, sample_size
from clust.search import Search, cluster_bounds
from clust.stages import Outcome, StageRunner
from clust.threads import map_ordered
from clust.timing import Stopwatch
from clust.trials import Trial, TrialLog
from clust.truth import Truth
from clust.workers import current_workers


def fit_model(
    plan: Plan, values: np.ndarray, context: Context, watch: Stopwatch, classes: np.ndarray | None
) -> tuple[Model, list[Trial]]:
    """Search for the best partition of `values`. Only a fitness that asks sees `classes`."""
    with watch.stage("prepare"):
        check_memory(plan, len(values), values.shape[1], values.itemsize)
        rows = distinct_rows(values)
        plan.check_size(len(values), len(rows.first))
        encoder = plan.encoder.component
        asked = plan.config.distance
        distance = encoder.distance if asked in (None, "auto") else asked
        encoded = Features(values[rows.first], distance, encoder.trained_head())
        context = fitted_context(context, plan, rows, encoded)
    truth = truth_for(plan.fitness.component, classes, rows)
    checkpoints = _checkpoints(plan, encoded, context, truth)
    size, wanted = 0, sample_size(plan, len(encoded))
    while wanted > size:
        size = wanted
        scope = searched_scope(encoded, context, truth, size, watch, checkpoints)
        log, winner, bounds = _search(plan, scope, watch, checkpoints.within(size))
        # Many clusters leave too few rows to each, and may be a sign of yet more.
        if (
            len(scope.encoded) < len(encoded)
            and sample_size(plan, len(encoded), winner.n_clusters) > size
        ):
            wanted = sample_size(plan, len(encoded), 2 * winner.n_clusters)
    if (seen := len(scope.encoded)) < len(encoded):
        context.note(f"The search saw a sample of {seen:,} of the {len(encoded):,} distinct items.")
    with watch.stage("search"):
        outcome = log.outcome(winner)
        levels = other_levels(log.trials, winner, scope.encoded.space)
    with watch.stage("label"), context.progress.task("Labelling"):
        outcome = scope.extend(outcome)
        levels = list(map_ordered(lambda one: Level(scope.spread(one.labels), one.score), levels))
        model = built_model(plan, winner.settings, rows, encoded, outcome, winner.score, levels)
    context.warnings.extend(outcome.warnings)
    if warning := _bound_warning(model.n_clusters, bounds, seen):
        context.warn(warning)
    return model, log.trials


def _search(
    plan: Plan, scope: Scope, watch: Stopwatch, checkpoints: Checkpoints
) -> tuple[TrialLog, Trial, tuple[int, int]]:
    """The trials, the winner among them, and the range of K."""
    context = scope.context
    assert context.counts is not None
    runner = StageRunner(plan, scope.encoded, context, watch, checkpoints)
    judge = Judge(runner, plan.fitness.component, context, scope.truth, watch)
    bounds = cluster_bounds(plan, context.counts)
    with (
        watch.stage("search"),
        context.progress.task("Searching") as advance,
        current_workers().sharing(judge) as run,
    ):
        log = TrialLog(judge, run, checkpoints, advance)
        return log, Search(plan, log, bounds, runner.n_repeated).run(context), bounds


def _checkpoints(
    plan: Plan, encoded: Features, context: Context, truth: Truth | None
) -> Checkpoints:
    def inputs() -> list[Any]:
        config = dataclasses.replace(plan.config, threads=None)
        code = code_marks(step.component for step in plan.steps)
        encoder = pack(plan.encoder.component.learned())
        data = encoded.values, context.row_of_item, truth and truth.classes, *encoder[1].values()
        return [config, context.device, code, *data]

    return Checkpoints(context.workspace, inputs)


def searched_scope(
    encoded: Features,
    context: Context,
    truth: Truth | None,
    size: int,
    watch: Stopwatch,
    checkpoints: Checkpoints,
) -> Scope:
    with watch.stage("graph"), context.progress.task("Finding neighbours"):
        encoded.space.neighbors(checkpoints=checkpoints)
        scope = Scope.of(encoded, context, truth, size)
        scope.encoded.space.neighbors()
    return scope


def final_scores(model: Model, context: Context, classes: np.ndarray | None) -> dict[str, float]:
    """The fitness and every other metric of the plan, by name."""
    context = fitted_context(context, model.plan, model.rows, model.encoded)
    scores = {model.plan.fitness.name: model.score}
    for step in model.plan.metrics:
        if step.name not in scores:
            truth = truth_for(step.component, classes, model.rows)
            scores[step.name] = float(step.component.score(model.labels, context, truth))
    return scores


def truth_for(metric: Metric, classes: np.ndarray | None, rows: DistinctRows) -> Truth | None:
    return Truth(classes, rows.of_item) if metric.needs_labels and classes is not None else None


def fitted_context(context: Context, plan: Plan, rows: DistinctRows, encoded: Features) -> Context:
    """`context` as the stages after the encoder see it."""
    items = context.items and context.items.take(rows.first)
    return dataclasses.replace(
        context,
        items=items,
        all_items=context.items,
        row_of_item=rows.of_item,
        counts=rows.counts,
        reference_space=encoded.space,
        asked_clusters=plan.config.k,
    )


def built_model(
    plan: Plan,
    settings: dict[str, Any],
    rows: DistinctRows,
    encoded: Features,
    outcome: Outcome,
    score: float,
    levels: list[Level],
) -> Model:
    cluster_of_label = size_ranks(outcome.labels, rows.counts)
    labels = cluster_of_label[outcome.labels]
    space = encoded.space
    near = diagnostics.Surroundings(space.vectors, *space.neighbors())
    distances = diagnostics.fitted_distances(space, encoded.values)
    crowding = diagnostics.Crowding.fit(near.neighbors, distances)
    outlier = crowding.outlier_scores(near.neighbors, distances)
    return Model(
        plan=plan,
        settings=settings,
        refiners=outcome.refiners,
        assigner=outcome.assigner,
        rows=rows,
        encoded=encoded,
        refined=None if outcome.refined is encoded else outcome.refined,
        labels=labels,
        score=score,
        cluster_of_label=cluster_of_label,
        confidence=diagnostics.confidence(near, labels, space.vectors, labels, outcome.confidence),
        outlier=diagnostics.discount_copies(outlier, rows.counts),
        crowding=crowding,
        levels=[level.by_size(rows.counts) for level in levels],
    )


def _bound_warning(found: int, bounds: tuple[int, int], n_distinct: int) -> str | None:
    low, high = bounds
    if (
        low < high
        and n_distinct > 20
        and (0.95 * high <= found <= high < n_distinct or found == low > 2)
    ):
        return (
            f"K = {found} lies at a bound of the search, {low} to {high}. Widen it with "
            "-k MIN:MAX, or fix K if the fitness always favours more clusters."
        )
    return None
