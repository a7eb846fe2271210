"""A run at another number of clusters. Of its `overrides`, the device and the threads count."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from clust.corrections.batches import Batch
from clust.corrections.log import Log
from clust.engine.config import Config
from clust.engine.fitting import final_scores
from clust.engine.recutting import recut_model
from clust.io.run import Run
from clust.jobs import guiding
from clust.jobs.job import Job
from clust.jobs.naming import named
from clust.kernels import record_backends
from clust.threads import limit_threads


def recut(job: Job, run: Run, n_clusters: int, overrides: Config) -> Run:
    """`run` with another number of clusters. The items are not needed."""
    context = job.context(run.model.plan.config, overrides.device, run.items)
    # The warnings were about the other partition.
    context.journal.add(message for message in run.messages if message.severity == "note")
    with job.working(run.model.plan, context, overrides.threads), record_backends() as backends:
        model = recut_model(run.model, n_clusters, context, job.watch, run.truth)
        model, guided = guiding.guided(model, run.guided, context, run.truth)
        with job.watch.stage("score"):
            scores = final_scores(model, context, run.truth)
    if run.log.done or run.clusters.proposed:
        context.warn("This cut starts from the fit, without the corrections and their names.")
    recut = dataclasses.replace(
        run,
        model=model,
        batches=_left_unsure(run.batches, model.labelling().cluster),
        guided=guided,
        log=Log(),
        scores=scores,
        timings=job.watch.seconds,
        backends=run.backends | backends,
    )
    with limit_threads(overrides.threads), job.watch.stage("name"):
        return named(recut, context, before=run)


def _left_unsure(batches: Sequence[Batch], labels: np.ndarray) -> list[Batch]:
    """Items of new kinds are unsure, unless this cut gives them clusters of their own."""
    is_novel = np.zeros(len(labels), bool)
    for batch in batches:
        is_novel[batch.novel] = True
    is_foreign = (np.bincount(labels, is_novel) < 0.9 * np.bincount(labels))[labels]
    unsure = (batch.novel[is_foreign[batch.novel]] for batch in batches)
    return [
        Batch(batch.origin, items, np.full(len(items), -1), [])
        for batch, items in zip(batches, unsure, strict=True)
    ]
