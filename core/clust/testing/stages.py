"""The rules for encoders, refiners and assigners."""

import copy
import json
import pickle
import random
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from safetensors.numpy import save

from clust.api.components import Assigner, Assignment, Refiner
from clust.api.context import Context
from clust.api.features import Features, Head
from clust.api.options import checked_options
from clust.api.registry import installed
from clust.api.search_space import SearchSpace
from clust.engine.config import Config
from clust.io.model_files import load_model, save_model
from clust.jobs.job import Job
from clust.jobs.pipeline import run_pipeline
from clust.runtime.checkpoints import digest
from clust.testing.rules import Rule, alike, require
from clust.testing.samples import K, points
from clust.testing.subject import Fit, Subject, fit, sample_head

#: As a share of the largest value: room for sums that run in another order.
_ROUNDING = 1e-4


def _require_valid(done: Fit) -> None:
    count, result = len(done.given), done.result
    if not isinstance(done.stage, Assigner):
        remedy = "Return a NumPy array of finite numbers, with one row for each item."
        require(isinstance(result, np.ndarray), f"It returned a {type(result).__name__}.", remedy)
        is_table = result.ndim == 2 and len(result) == count and result.size
        require(is_table, f"It returned the shape {result.shape} for {count} items.", remedy)
        require(result.dtype.kind in "biuf", f"It returned the dtype {result.dtype}.", remedy)
        require(np.isfinite(result).all(), "It returned NaN or infinity.", remedy)
        return
    remedy = "Return clust.Assignment(labels), with a NumPy array of one integer for each item."
    require(isinstance(result, Assignment), f"It returned a {type(result).__name__}.", remedy)
    labels, confidence = result.labels, result.confidence
    require(isinstance(labels, np.ndarray), f"Its labels are a {type(labels).__name__}.", remedy)
    require(
        labels.shape == (count,) and labels.dtype.kind in "iu",
        f"Its labels for {count} items have the shape {labels.shape} and the dtype {labels.dtype}.",
        remedy,
    )
    require(
        confidence is None
        or (np.shape(confidence) == (count,) and (abs(np.asarray(confidence) - 0.5) < 0.501).all()),
        "Its confidence is not one number from 0 to 1 for each item.",
        "Scale the confidence, or leave it out and the pipeline derives one.",
    )


def gives_valid_output(subject: Subject) -> None:
    """Make it run on the samples. If it needs other options or, for an encoder, other items, give
    them with --set and --input (options= and data= in Python).
    """
    for done in subject.fits:
        _require_valid(done)
        require(
            done.stage.options() == subject.component.options(),
            "Fitting changed its options.",
            "Keep what it works out in attributes that end in an underscore.",
        )


def takes_other_dtypes(subject: Subject) -> None:
    """Rows may be float32, float64 or whole numbers. Convert them with astype where it matters."""
    if subject.kind != "encoder" or (
        "vectors" in subject.component.accepts and subject.data is None
    ):
        for values in (points().astype(np.float32), (points() * 10).astype(np.int64)):
            _require_valid(fit(subject.component, subject.prepare(values)))


def _contents(given: Any) -> str:
    return digest(
        [given.values, given.space.vectors] if isinstance(given, Features) else given.content()
    )


def leaves_its_input_alone(subject: Subject) -> None:
    """The input, with its space, is shared with other stages. Copy it before you change it."""
    for source, done in zip(subject.sources(), subject.fits, strict=True):
        used = done.context.all_items if subject.kind == "encoder" else done.given
        require(_contents(used) == _contents(subject.prepare(source)), "It changed its input.")


def repeats_for_a_seed(subject: Subject) -> None:
    """Draw every random number from context.rng(), or seed a library with context.seed."""

    def global_state() -> bytes:
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    first, before = subject.fits[0], global_state()
    again = fit(subject.component, subject.prepare(subject.sources()[0]))
    require(alike(first.output, again.output), "Two fits with one seed differ.")
    require(global_state() == before, "It draws from a global generator, or seeds one.")


def makes_the_clusters_asked_for(subject: Subject) -> None:
    """Make context.n_clusters clusters. If it finds their number itself, override the property
    needs_n_clusters to return False.
    """
    if subject.component.needs_n_clusters and not subject.component.reads_head:
        for done in (subject.fits[0], fit(subject.component, subject.prepare(points()), K - 1)):
            asked, made = done.context.n_clusters, len(np.unique(done.output[done.output >= 0]))
            require(made == asked, f"It made {made} clusters where {asked} were asked for.")


def runs_across_its_search_space(subject: Subject) -> None:
    """Make it run at both ends of every search range, and as quick() returns it. Clamp what
    cannot exceed the number of items, or narrow the range.
    """
    stage, space = subject.component, SearchSpace(subject.component.search_space())
    ends = [stage.replace(**space.decode([end] * len(space))) for end in (0, 1) if space]
    if (quick := stage.quick()) is not stage:
        require(type(quick) is type(stage), "quick() gives no copy.", "Return self.replace(...).")
        ends.append(quick)
    for variant in ends:
        _require_valid(fit(variant, subject.prepare(points())))


def treats_new_items_as_fitted_ones(subject: Subject) -> None:
    """In transform or predict, use only what fitting stored in attributes that end in an
    underscore. A refiner or an assigner that cannot take new items leaves the method out.
    """
    for done in subject.fits:
        if not done.stage.generalises:
            continue
        rows, learned = np.arange(len(done.output)), copy.deepcopy(done.stage.learned())
        together, few = done.apply(rows), rows[:: -len(rows) // 3]
        if subject.kind == "assigner":
            is_near = np.mean((together == done.output) | (done.output < 0)) >= 0.9
        else:
            # A refiner's map for new items may only approximate its fit.
            is_near = alike(done.output, together, _ROUNDING if subject.kind == "encoder" else 0.25)
        require(is_near, "Fitted items come out differently when they are given as new ones.")
        for part in (few, few[:1]):
            is_alone = alike(together[part], done.apply(part), _ROUNDING)
            require(is_alone, "An item's result depends on the items that come with it.")
        require(_same_state(learned, done.stage.learned()), "New items change what it has learned.")


def _same_state(one: Any, other: Any) -> bool:
    try:
        np.testing.assert_equal(one, other)
    except AssertionError:
        # Objects that compare by identity cannot be saved, which another rule reports.
        return pickle.dumps(one) == pickle.dumps(other)
    return True


def trains_the_head_it_offers(subject: Subject) -> None:
    """Let trained_head() return a function from the output to probabilities (N, K), with
    needs_n_clusters true. A stage with no head leaves with_head out.
    """
    if stage := subject.component.with_head():
        first = subject.fits[0]
        done = first if stage is subject.component else fit(stage, first.given)
        require(head := done.stage.trained_head(), "It offers a head, and trains none.")
        chances = head(done.output)
        require(
            chances.shape == (len(done.output), K) and np.allclose(chances.sum(axis=1), 1, 1e-3),
            f"Its head gives the shape {chances.shape} for K = {K}, or rows that do not sum to 1.",
        )


def has_an_honest_cache_key(subject: Subject) -> None:
    """Put every option that changes the vectors into cache_key. An encoder that learns from its
    items must return None.
    """
    stage = subject.component
    for done in subject.fits:
        if not (key := stage.cache_key(done.context)):
            continue
        few = np.arange(2)
        alone = done.apply(few, stage.replace())
        require(alike(done.output[few], alone, _ROUNDING), "Its vectors depend on the fitting.")
        for name, value in stage.options().items():
            if isinstance(value, int | float):
                try:
                    changed = {name: not value if isinstance(value, bool) else value + 1}
                    other = stage.replace(**checked_options(type(stage), subject.name, changed))
                    other.check(done.context)
                except ValueError:
                    continue
                require(
                    other.cache_key(done.context) != key
                    or alike(alone, done.apply(few, other), _ROUNDING),
                    f"The option {name} changes its vectors, but not its key.",
                )


class _WithHead(Refiner):
    def with_head(self) -> "_WithHead":
        return self

    def trained_head(self) -> Head:
        return sample_head

    def fit_transform(self, features: Features, context: Context) -> np.ndarray:
        return features.values.copy()


def _can_be_saved(value: Any) -> bool:
    def set_aside(part: Any) -> None:
        if not isinstance(part, np.generic):
            save({"": np.require(part, requirements="C")})

    try:
        json.dumps(value, default=set_aside)
    except Exception:
        return False
    return True


def survives_saving(subject: Subject) -> None:
    """Keep all that it learns in attributes that end in an underscore, as NumPy arrays, JSON data
    or dicts of those. Their keys come back as text, and tuples as lists.
    """
    stage, kind, name = subject.component, subject.kind, type(subject.component).__name__
    for attribute, value in subject.fits[0].stage.learned().items():
        require(_can_be_saved(value), f"Its attribute {attribute} cannot be saved.")
    parts: dict[str, Any] = {"encoder": "none", "refiner": [], "assigner": "kmeans", kind: name}
    if kind == "assigner" and stage.reads_head:
        parts["refiner"] = _WithHead.__name__
    needs_k = kind != "assigner" or stage.needs_n_clusters
    config = Config.parse(
        {**parts, "optimizer": "none", "device": "cpu", "k": K if needs_k else None}
    )
    objects = {_WithHead.__name__: _WithHead(), name: stage}
    job = Job(cache=False, registry=installed().including(objects))
    run = run_pipeline(job, subject.sources()[0], config)
    with TemporaryDirectory() as folder:
        save_model(run, Path(folder))
        loaded = load_model(Path(folder), components=list(objects.values()))
    before, after = (
        {"encoder": m.plan.encoder, "refiner": (*m.refiners, None)[0], "assigner": m.assigner}[kind]
        for m in (run.model, loaded.model)
    )
    done = subject.fits[0]
    if before and after and before.component.generalises:
        rows = np.arange(len(done.output))
        is_same = alike(done.apply(rows, before.component), done.apply(rows, after.component))
        require(is_same, "It treats new items differently after saving and loading.")


_FIRST: list[Rule] = [
    gives_valid_output,
    leaves_its_input_alone,
    repeats_for_a_seed,
    takes_other_dtypes,
]
_LAST: list[Rule] = [treats_new_items_as_fitted_ones, survives_saving]
ENCODER_RULES = [*_FIRST, trains_the_head_it_offers, has_an_honest_cache_key, *_LAST]
REFINER_RULES = [*_FIRST, trains_the_head_it_offers, runs_across_its_search_space, *_LAST]
ASSIGNER_RULES = [*_FIRST, makes_the_clusters_asked_for, runs_across_its_search_space, *_LAST]
