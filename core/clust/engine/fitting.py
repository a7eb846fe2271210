"""From the encoder's output to a fitted model."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from clust.algorithms.leaves import MOST_ARRANGED, MOST_LEAVES, hierarchy_around, usual_most
from clust.algorithms.levels import Level, Splits
from clust.algorithms.working_space import working_space
from clust.analysis.confidence import confidence
from clust.analysis.outliers import Crowding, discount_copies, horizon_of
from clust.analysis.verdict import appraise
from clust.api.components import Metric
from clust.api.context import Context
from clust.api.features import Features
from clust.api.truth import Truth
from clust.engine.memory_needs import check_memory
from clust.engine.model import Model
from clust.engine.plan import Plan
from clust.engine.search.rounds import find_bursts, narrowed, search_in_scope
from clust.engine.search.sample import Scope
from clust.engine.search.trials import Trial
from clust.engine.stages import Outcome
from clust.partitions import compact, size_ranks
from clust.runtime.checkpoints import Checkpoints, code_marks
from clust.runtime.packing import pack
from clust.runtime.timing import Stopwatch
from clust.vectors.distinct import DistinctRows, distinct_rows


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
    with watch.stage("graph"), context.progress.task("Finding neighbours"):
        encoded.space.neighbors(keep=checkpoints.keep)
    searched = search_in_scope(plan, Scope(encoded, context, truth), watch, checkpoints)
    scope, log, winner = searched.scope, searched.log, searched.winner
    for note in scope.notes:
        context.note(note)
    with watch.stage("search"):
        outcome = log.outcome(winner)
    with watch.stage("label"), context.progress.task("Labelling"):
        model = built_model(plan, winner.settings, rows, scope.extend(outcome), scope)
    context.journal.add(outcome.messages)
    has_room = (model.n_clusters + 1) * (plan.config.min_size or 0) <= len(values)
    if has_room and (
        warning := _bound_warning(model.n_clusters, searched.bounds, len(scope.encoded))
    ):
        context.warn(warning)
    return model, log.trials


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
    return dataclasses.replace(
        context,
        rows=rows,
        counts=rows.counts,
        reference_space=encoded.space,
        asked_clusters=plan.config.k,
    )


def relabelled(
    model: Model, labels: np.ndarray, context: Context, classes: np.ndarray | None
) -> Model:
    """`model` with a partition that came from the user, so with no verdict or other levels."""
    plan, rows = model.plan, model.rows
    scope = scoring_scope(model, plan, context, classes)
    return built_model(plan, model.settings, rows, Outcome(labels), scope, [], appraised=False)


def scoring_scope(model: Model, plan: Plan, context: Context, classes: np.ndarray | None) -> Scope:
    """The same rows for any K, so that a partition keeps its score."""
    context = fitted_context(context, plan, model.rows, model.encoded)
    whole = Scope(model.encoded, context, truth_for(plan.fitness.component, classes, model.rows))
    free = dataclasses.replace(plan, config=dataclasses.replace(plan.config, k=None))
    return narrowed(free, whole, find_bursts(free, whole))


def built_model(
    plan: Plan,
    settings: dict[str, Any],
    rows: DistinctRows,
    outcome: Outcome,
    scope: Scope,
    levels: list[np.ndarray] | None = None,
    appraised: bool = True,
) -> Model:
    """From a partition of all rows. It and the other `levels` are scored on those in `scope`.

    By default the levels are the strongest of its hierarchy.
    """
    encoded, fitness = scope.whole.encoded, plan.fitness.component
    cluster_of_label = size_ranks(outcome.labels, rows.counts)
    labels = cluster_of_label[outcome.labels]
    hierarchy = outcome.hierarchy or hierarchy_around(labels, working_space(encoded.space))
    is_arranged = outcome.hierarchy or labels.max() < MOST_ARRANGED
    has_splits = is_arranged and 1 < hierarchy.finest <= 2 * MOST_LEAVES
    splits = Splits(hierarchy, encoded.space) if has_splits else None
    if levels is None:
        counts = (
            splits.other_levels(int(labels.max()) + 1, usual_most(len(labels))) if splits else []
        )
        cuts = map(hierarchy.cut, counts)
        levels = [
            cut
            for cut in cuts
            if np.bincount(cut, rows.counts).min() >= (plan.config.min_size or 0)
        ]
    seen = np.array([compact(scope.within(each)) for each in (labels, *levels)])
    score, *scores = map(float, fitness.score_population(seen, scope.context, scope.truth))
    appraisal = appraise(labels, hierarchy, splits, fitness.evident_clusters(scope.context) == 1)
    space = encoded.space
    neighbors, distances = space.neighbors()[0], space.full_distances()
    crowding = Crowding.fit(neighbors, distances, horizon_of(space))
    outlier = crowding.outlier_scores(neighbors, distances)
    sure = confidence(
        space.vectors, *space.neighbors(), labels, space.vectors, labels, outcome.confidence
    )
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
        confidence=sure * appraisal.trust[labels] if appraised else sure,
        outlier=discount_copies(outlier, rows.counts),
        crowding=crowding,
        levels=[level.by_size(rows.counts) for level in map(Level, levels, scores)],
        hierarchy=hierarchy,
        appraisal=appraisal if appraised else None,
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
