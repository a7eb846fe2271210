"""The step after the fit that lets the other items follow the user's examples."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from clust.algorithms.guidance import guided_labels
from clust.algorithms.working_space import working_space
from clust.api.context import Context
from clust.api.messages import Journal, skip_messages
from clust.corrections.clusters import Clusters, Guided
from clust.corrections.placing import place
from clust.engine.fitting import relabelled
from clust.engine.model import Model
from clust.errors import InputError
from clust.io.examples import Examples
from clust.jobs.job import Job


def check_room(n_groups: int, bounds: tuple[int, int] | None) -> None:
    if bounds and bounds[1] < n_groups:
        raise InputError(
            f"The examples name {n_groups} groups, so K cannot be {bounds[1]}. To join some, give "
            "their examples one name, or use clust edit --merge."
        )


def wanted_groups(
    job: Job, examples: Examples, kept: np.ndarray, model: Model, context: Context
) -> list[Guided]:
    """By positions among the items that were `kept`, and with no cluster yet."""
    groups, stand_ins = examples.groups[kept], _stand_ins(job, examples, model, context)
    wanted = []
    for group, name in enumerate(examples.names):
        own = np.flatnonzero(groups == group)
        others = stand_ins.get(group, own)
        if len(teachers := np.union1d(own, others[groups[others] < 0])):
            wanted.append(Guided(name, -1, own, teachers))
        else:
            context.warn(
                f"There is no cluster {name}: its examples cannot be read, or no item is like them."
            )
    return wanted


def _stand_ins(
    job: Job, examples: Examples, model: Model, context: Context
) -> dict[int, np.ndarray]:
    """For each group, the items nearest to its examples from outside, unless all are novel."""
    if examples.outside is None:
        return {}
    encoded = job.encode(examples.outside, model.plan, context, fit=False)
    context.journal.add(skip_messages(encoded.skipped))
    quiet = dataclasses.replace(context, reference_space=model.reference, journal=Journal())
    fitted = Clusters.at_first(model.labelling().cluster, (), (), ())
    found = place(model, fitted, encoded.values, quiet)
    items, groups = model.rows.first[found.kin], examples.outside_groups[encoded.kept]
    return {group: items[groups == group] for group in groups[~found.novel].tolist()}


def guided(
    model: Model, wanted: Sequence[Guided], context: Context, classes: np.ndarray | None
) -> tuple[Model, list[Guided]]:
    """`model` with a cluster for each of `wanted`, and those of its own that none describes."""
    config, of_item = model.plan.config, model.rows.of_item
    if not wanted:
        return model, []
    check_room(len(wanted), config.k)
    taught = np.full(len(model.labels), -1)
    # Equal items can be examples of different groups. Their row goes to the first.
    for number, group in reversed(list(enumerate(wanted))):
        taught[of_item[group.teachers]] = number
    with context.progress.task("Following the examples"):
        labels = guided_labels(
            working_space(model.reference),
            taught,
            model.labels,
            model.confidence,
            config.k,
            config.min_size or 0,
            model.rows.counts,
        )
        model = relabelled(model, labels, context, classes)
    ids = np.full(len(wanted), -1)
    ids[taught[taught >= 0]] = model.labels[taught >= 0]
    ids[ids < 0] = model.n_clusters + np.arange(np.sum(ids < 0))
    return model, [group._replace(cluster=int(at)) for group, at in zip(wanted, ids, strict=True)]
