"""Adds items to a run. Those that it has keep their clusters, ids, names and corrections."""

from __future__ import annotations

import dataclasses
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from clust.analysis.confidence import confidence
from clust.api.context import Context
from clust.api.items import Items
from clust.api.messages import Journal, Message, skip_messages
from clust.corrections.batches import Batch
from clust.corrections.growing import grown
from clust.corrections.placing import Placement
from clust.engine.config import Config
from clust.engine.fitting import fit_model
from clust.engine.plan import make_plan
from clust.errors import InputError
from clust.escaping import counted
from clust.inputs.dataset import Dataset
from clust.io.edit_log import read_log
from clust.io.model_files import load_model
from clust.io.run import Run
from clust.io.run_folder import claim_run_folder, holds_run
from clust.io.source import find_input, has_file_each, read_new
from clust.jobs import predicting
from clust.jobs.arrivals import Arrival, FileArrivals, row_arrivals
from clust.jobs.job import Job
from clust.jobs.naming import suggest
from clust.jobs.saving import save_run
from clust.threads import limit_threads
from clust.vectors.copies import Lookalikes

#: The fewest items of a proposed cluster, unless the run has a least size of its own.
_LEAST_PROPOSED = 5


@dataclass(frozen=True, eq=False)
class Update:
    run: Run
    summary: str
    messages: list[Message]


@dataclass(frozen=True, eq=False)
class _NewItems:
    arrival: Arrival
    values: np.ndarray
    #: Those themselves, unless each has a file.
    items: Items | None
    messages: list[Message]


def update(job: Job, run: Run, source: Any, overrides: Config) -> Update:
    return _added(job, run, _new_items(job, run, source, overrides), overrides)


def update_folder(job: Job, folder: Path, source: Any, overrides: Config) -> Update:
    """Others may go on editing the run while the items are encoded."""
    if not holds_run(folder):
        raise InputError(f"{folder} is not a run folder.")
    with claim_run_folder(folder, overwrite=True) as claimed:
        run = load_model(folder, overrides.options)
        new = _new_items(job, run, source, overrides)
        with claimed.edit_lock.held():
            run = dataclasses.replace(run, log=read_log(folder, run))
            done = _added(job, run, new, overrides)
            if done.run is run:
                return done
            saved = save_run(done.run, claimed)
    return Update(saved, done.summary, done.messages + saved.messages[len(done.run.messages) :])


def _new_items(job: Job, run: Run, source: Any, overrides: Config) -> _NewItems:
    dataset, model = job.shelved(predicting.as_fitted(run, read_new(run, source))), run.model
    if not has_file_each(run):
        encoded, messages = predicting.encode_new(job, run, dataset, overrides)
        arrival = row_arrivals(run, dataset, encoded.kept, encoded.values)
        rows = np.flatnonzero(arrival.is_new)
        is_second_file = len(rows) and len(arrival.origin.items) < len(arrival.run.names)
        if run.input_path and is_second_file and type(dataset.items).joined is Items.joined:
            # The run could never again be exported, or show its items.
            raise InputError(
                f"The {run.kind.noun}s of several files cannot be put together. Add the new ones "
                f"to {run.input_path}, and update from that."
            )
        return _NewItems(arrival, encoded.values[rows], encoded.items.take(rows), messages)
    files = FileArrivals(run, dataset)
    unknown, values, nearest = files.unknown, model.encoded.values[:0], files.unknown[:0]
    messages = skip_messages(dataset.skipped) + [Message("note", note) for note in dataset.notes]
    if len(unknown):
        # With a known item, so that a batch of unreadable files alone is skipped, and no error.
        rows = np.union1d(unknown, np.setdiff1d(np.arange(len(dataset.names)), unknown)[:1])
        names = [dataset.names[row] for row in rows.tolist()]
        part = Dataset(
            dataset.items.take(rows), names, skipped=dataset.skipped, notes=dataset.notes
        )
        encoded, messages = predicting.encode_new(job, run, part, overrides)
        is_unknown = np.isin(rows[encoded.kept], unknown)
        with limit_threads(overrides.threads):
            nearest = model.reference.nearest(model.reference.projection(encoded.values), 1)[0]
        unknown, values = rows[encoded.kept][is_unknown], encoded.values[is_unknown]
        nearest = nearest[is_unknown, 0]
    arrival = files.settled(unknown, nearest)
    return _NewItems(arrival, values[arrival.is_new], None, messages)


def _added(job: Job, run: Run, new: _NewItems, overrides: Config) -> Update:
    arrival, count, none = new.arrival, len(new.values), np.empty(0, np.int64)
    messages = new.messages + [Message("note", note) for note in arrival.notes]
    after = dataclasses.replace(arrival.run, log=run.log, items=None, kept=None)
    if not count:
        after = dataclasses.replace(
            after, batches=[*run.batches, Batch(arrival.origin, none, none, [])]
        )
        is_same = not arrival.notes and after.input_path == run.input_path and _is_at_hand(run)
        return Update(run if is_same else after, f"No {run.kind.noun} is new", messages)
    context = job.context(run.model.plan.config, overrides.device, None)
    if run.input_path is None and run.items is not None and type(new.items) is type(run.items):
        with suppress(InputError):
            after = dataclasses.replace(after, items=run.items.joined(new.items))
    with limit_threads(overrides.threads), context.progress.task("Placing"):
        # Its warning of strange items is for `predict`: here they get clusters of their own.
        placement, _ = predicting.placed(job, run, new.values, overrides)
        after = _joined(job, run, after, arrival, new.values, placement, context)
        after = _with_copies(job, _with_names(after, run, context))
    clusters, first = after.clusters, len(run.names)
    made, unsure = np.setdiff1d(clusters.ids, run.clusters.ids), int(clusters.unsure[first:].sum())
    proposed = int(np.isin(clusters.of_item[first:], made).sum())
    parts = [f"{count - proposed - unsure:,} joined known clusters"]
    if proposed:
        ids = ", ".join(map(str, made.tolist()))
        parts.append(f"{proposed:,} form {counted(len(made), 'proposed cluster')} ({ids})")
    parts += [f"{unsure:,} unsure"] * bool(unsure)
    summary = f"Added {counted(count, run.kind.noun)}: {', '.join(parts)}"
    return Update(after, summary, messages + context.journal.messages)


def _joined(
    job: Job,
    run: Run,
    after: Run,
    arrival: Arrival,
    values: np.ndarray,
    placement: Placement,
    context: Context,
) -> Run:
    clusters, first = run.clusters, len(run.names)
    undone = (effect.cluster + 1 for step in run.log.undone for effect in step.effects)
    groups = _proposals(job, run, values, placement, context)
    is_proposed = groups >= 0
    is_unsure = placement.novel & ~is_proposed
    # One that follows a member of an earlier proposal starts where that did.
    start = clusters.start[placement.leader]
    is_outside = is_proposed | is_unsure | (start != clusters.fitted[placement.leader])
    start = np.where(is_proposed, max([clusters.next_id, *undone]) + groups, start)
    proposed = np.where(is_unsure, -1, start)[is_outside]
    batch = Batch(arrival.origin, first + np.flatnonzero(is_outside), proposed, [])
    unknown = np.full(len(values), -1)
    after = dataclasses.replace(
        after,
        model=grown(run.model, values, placement),
        batches=[*run.batches, batch],
        log=run.log.followed_by(np.where(is_proposed, -1, placement.leader), first),
        truth=None if run.truth is None else np.concatenate([run.truth, unknown]),
        duplicate_of=np.concatenate([run.duplicate_of, unknown]),
        near_copy_of=None
        if run.near_copy_of is None
        else np.concatenate([run.near_copy_of, unknown]),
    )
    return _sure_of(after, first + np.flatnonzero(is_proposed)) if is_proposed.any() else after


def _proposals(
    job: Job, run: Run, values: np.ndarray, placement: Placement, context: Context
) -> np.ndarray:
    """For each new item, its group among those that gather far from all known ones, or -1."""
    config, rows = run.model.plan.config, placement.rows
    least = config.min_size or _LEAST_PROPOSED
    gathered = placement.strangers[placement.novelty.gathered(_LEAST_PROPOSED)]
    groups = np.full(len(rows.first), -1)
    if len(gathered) >= max(least, _LEAST_PROPOSED):
        # The default pipeline, as the run's own may be set to its number of clusters.
        asked = Config(distance=run.model.encoded.distance, seed=config.seed, min_size=least)
        plan = make_plan(asked, "vectors", job.registry, has_labels=False)
        quiet = dataclasses.replace(context, journal=Journal(), min_size=least, settings={})
        model = fit_model(plan, values[rows.first[gathered]], quiet, job.watch, None)[0]
        groups[gathered] = model.labelling().cluster
    return groups[rows.of_item]


def _sure_of(run: Run, items: np.ndarray) -> Run:
    """With the confidence of these items in their own clusters, instead of the nearest fitted."""
    model, space = run.model, run.model.reference
    labels = np.unique(run.clusters.of_item[model.rows.first], return_inverse=True)[1]
    rows, (neighbors, gaps) = np.unique(model.rows.of_item[items]), space.neighbors()
    sure = model.confidence.copy()
    own = space.vectors[rows], neighbors[rows], gaps[rows], labels[rows]
    sure[rows] = confidence(*own, space.vectors, labels, None)
    return dataclasses.replace(run, model=dataclasses.replace(model, confidence=sure))


def _with_names(run: Run, before: Run, context: Context) -> Run:
    """Where the other clusters have suggested names, the proposed ones get some too."""
    made = np.setdiff1d(run.clusters.ids, before.clusters.ids).tolist()
    if not (made and any(before.clusters.all_suggested.values())):
        return run
    try:
        names = suggest(run, context)
    except InputError as error:
        context.warn(f"The proposed clusters could not be named. {error}")
        return run
    batch = dataclasses.replace(
        run.batches[-1], names=[(cluster, names[cluster]) for cluster in made]
    )
    return dataclasses.replace(run, batches=[*run.batches[:-1], batch])


def _with_copies(job: Job, run: Run) -> Run:
    """Looks for copies among all items, if they can be found. A mark outlives a missing file."""
    with suppress(InputError):
        items = job.shelved(find_input(run)).items
        lookalikes = Lookalikes(run.model.reference, run.model.rows)
        duplicate_of = _renewed(run.duplicate_of, items.originals(lookalikes))
        near = items.near_copies(lookalikes, duplicate_of)
        if near is not None and run.near_copy_of is not None:
            near = _renewed(run.near_copy_of, near)
        return dataclasses.replace(run, items=items, duplicate_of=duplicate_of, near_copy_of=near)
    return run


def _renewed(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    is_original = np.isin(np.arange(len(new)), new)
    return np.where((new >= 0) | is_original, new, old)


def _is_at_hand(run: Run) -> bool:
    """Whether the run can find its items without what this update has seen."""
    try:
        find_input(run)
    except InputError:
        return run.input_path is None
    return True
