"""Sorts new items into a run's clusters. Of the `overrides`, the device and the threads count."""

from __future__ import annotations

import dataclasses

import numpy as np

from clust.api.messages import Message
from clust.corrections.placing import Placement, place
from clust.engine.config import Config
from clust.engine.model import Labelling
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.io.run import Run
from clust.jobs.encoding import Encoded
from clust.jobs.job import Job
from clust.kernels import prefer_device, report_faults
from clust.threads import limit_threads
from clust.vectors.copies import Lookalikes
from clust.vectors.distinct import distinct_rows
from clust.vectors.space import Space


@dataclasses.dataclass(frozen=True, eq=False)
class Prediction:
    labelling: Labelling
    #: For each item, whether it is of no fitted kind.
    novel: np.ndarray
    encoded: Encoded
    messages: list[Message]


def predict(job: Job, run: Run, dataset: Dataset, overrides: Config) -> Prediction:
    encoded, messages = encode_new(job, run, as_fitted(run, dataset), overrides)
    placement, said = placed(job, run, encoded.values, overrides)
    if count := np.count_nonzero(placement.novel):
        text = (
            f"Of no fitted kind, and only given the nearest cluster: {count:,} of "
            f"{len(placement.novel):,}, marked under novel (in Python, see predict_frame)."
        )
        said.append(Message("note", text))
    return Prediction(placement.labelling, placement.novel, encoded, messages + said)


def as_fitted(run: Run, dataset: Dataset) -> Dataset:
    items = dataset.items
    if items.kind not in run.model.plan.encoder.component.accepts:
        raise InputError(
            f"The model was fitted on {run.kind.described()}, not {items.described()}."
        )
    if items.kind != run.input_kind or run.remembered is None:
        return dataset
    return dataclasses.replace(dataset, items=items.as_fitted(run.remembered))


def encode_new(
    job: Job, run: Run, dataset: Dataset, overrides: Config
) -> tuple[Encoded, list[Message]]:
    plan = run.model.plan
    context = job.context(plan.config, overrides.device, dataset.items)
    plan.encoder.component.check(context)
    with job.working(plan, context, overrides.threads):
        encoded = job.encode(dataset, plan, context, fit=False)
    width, expected = encoded.values.shape[1], run.model.encoded.values.shape[1]
    if width != expected:
        raise InputError(f"The model was fitted on {expected} features, not {width}.")
    return encoded, encoded.told(context.journal.messages)


def placed(
    job: Job, run: Run, values: np.ndarray, overrides: Config
) -> tuple[Placement, list[Message]]:
    context = job.context(run.model.plan.config, overrides.device, None)
    context = dataclasses.replace(context, reference_space=run.model.reference)
    with (
        limit_threads(overrides.threads),
        prefer_device(context.device),
        report_faults(context.warn),
    ):
        return place(run.model, run.clusters, values, context), context.journal.messages


def duplicates(
    run: Run, encoded: Encoded, overrides: Config
) -> tuple[np.ndarray, np.ndarray | None]:
    """`Run.duplicate_of` and `Run.near_copy_of` among the new items."""
    with limit_threads(overrides.threads):
        rows = distinct_rows(encoded.values)
        space = Space.fit(encoded.values[rows.first], run.model.encoded.distance)
        duplicate_of = encoded.items.originals(lookalikes := Lookalikes(space, rows))
        return duplicate_of, encoded.items.near_copies(lookalikes, duplicate_of)
