"""A run from end to end. Start reading here."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Any

from clust.corrections.clusters import Guided
from clust.engine.config import Config
from clust.engine.fitting import final_scores, fit_model
from clust.io.examples import column_aside, read_examples
from clust.io.profiles import profiled
from clust.io.run import Run
from clust.io.run_folder import RunFolder
from clust.io.source import fingerprints
from clust.jobs import guiding
from clust.jobs.job import Job
from clust.jobs.naming import named
from clust.jobs.saving import save_run
from clust.kernels import record_backends
from clust.kernels.device import gpu_allocations
from clust.threads import limit_threads
from clust.vectors.copies import Lookalikes


def run_pipeline(
    job: Job,
    source: Any,
    config: Config,
    folder: RunFolder | None = None,
    typed_options: Collection[str] = (),
    examples: Any = None,
) -> Run:
    """Read, plan, encode, fit, follow any `examples`, look for copies, name, and save in `folder`.

    `typed_options` names the components that the user, and not a preset, gave options to.
    """
    config = column_aside(config, source, examples)
    dataset = job.shelved(job.read(source, config))
    if shown := None if examples is None else read_examples(examples, dataset):
        guiding.check_room(len(shown.names), config.k)
    plan, context = job.checked_plan(dataset, config)
    context = dataclasses.replace(context, workspace=folder.workspace if folder else None)
    allocations = gpu_allocations()
    with job.working(plan, context, plan.config.threads), record_backends() as backends:
        plan, encoded = job.fit_encoder(dataset, plan, context)
        context.journal.add(encoded.journal.messages, encoded.journal.built)
        context = dataclasses.replace(context, all_items=encoded.items)
        with job.watch.stage("read"):
            marks = fingerprints(dataset.path, encoded.items)
        truth = None if dataset.truth is None else dataset.truth[encoded.kept]
        model, trials = fit_model(plan, encoded.values, context, job.watch, truth)
        guided: list[Guided] = []
        if shown:
            wanted = guiding.wanted_groups(job, shown, encoded.kept, model, context)
            with job.watch.stage("guide"):
                model, guided = guiding.guided(model, wanted, context, truth)
        with job.watch.stage("score"):
            scores = final_scores(model, context, truth)
        with job.watch.stage("duplicates"):
            lookalikes = Lookalikes(model.reference, model.rows)
            duplicate_of = encoded.items.originals(lookalikes)
            near_copy_of = encoded.items.near_copies(lookalikes, duplicate_of)
    for name in sorted({*typed_options} - context.journal.built - {s.name for s in plan.steps}):
        context.warn(f"The options of {name} had no effect, as this run does not use {name}.")
    run = Run(
        model=model,
        input_kind=dataset.items.kind,
        input_path=dataset.path,
        remembered=dataset.items.remember(),
        names=encoded.names,
        fingerprints=marks,
        duplicate_of=duplicate_of,
        near_copy_of=near_copy_of,
        truth=truth,
        class_names=dataset.class_names,
        scores=scores,
        trials=[trial.as_row() for trial in trials],
        device=context.device if job.scheduler or gpu_allocations() > allocations else "cpu",
        timings=job.watch.seconds,
        backends=backends,
        skipped=encoded.skipped,
        messages=context.journal.messages,
        guided=guided,
        items=encoded.items,
        kept=encoded.kept,
    )
    with limit_threads(plan.config.threads), job.watch.stage("name"):
        run = profiled(named(run, context))
    return save_run(run, folder) if folder else run
