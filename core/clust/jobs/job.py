"""The jobs behind the command line and the estimator: cluster, embed, predict and recut."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from clust.api.components import Encoder
from clust.api.context import Context, resolve_device
from clust.api.dataset import Dataset
from clust.api.features import Features
from clust.api.items import Items, Table
from clust.api.progress import Progress
from clust.api.registry import Registry, installed
from clust.engine.config import Config
from clust.engine.fitting import final_scores, fit_model
from clust.engine.memory_needs import check_memory
from clust.engine.model import Labelling
from clust.engine.plan import Plan, Step, make_plan
from clust.engine.recutting import recut_model
from clust.engine.stages import identity
from clust.errors import InputError
from clust.io.run import Run
from clust.io.source import fingerprints, watched
from clust.jobs.encoding import Encoded, encode
from clust.kernels import prefer_device, record_backends
from clust.runtime.dask import working_on
from clust.runtime.timing import Stopwatch
from clust.threads import limit_threads
from clust.vectors.copies import find_duplicates
from clust.vectors.distinct import distinct_rows

if TYPE_CHECKING:
    from clust.inputs.images.items import ImageArray


@dataclass(frozen=True, eq=False)
class _Fitted:
    """An encoder that has run, with all that decided its output."""

    stage: Hashable
    #: The settings of the components that it built by name.
    parts: Mapping[str, object]
    encoder: Step[Encoder]
    encoded: Encoded
    notes: list[str]
    warnings: list[str]

    def serves(self, stage: Hashable, context: Context) -> bool:
        parts = {name: context.settings.get(name) for name in self.parts}
        return stage == self.stage and parts == self.parts


@dataclass(frozen=True)
class Job:
    """How to work, as opposed to what to compute."""

    progress: Progress = dataclasses.field(default_factory=Progress)
    cache: bool = True
    workspace: Path | None = None
    #: An address, "local" or a Dask client.
    scheduler: Any = None
    watch: Stopwatch = dataclasses.field(default_factory=Stopwatch)
    registry: Registry = dataclasses.field(default_factory=installed)
    #: Share one list among the jobs on one data set, and equal encoders run once.
    encodings: list[_Fitted] = dataclasses.field(default_factory=list)

    def check(self, dataset: Dataset, config: Config) -> None:
        """Raise `InputError` if `cluster` would refuse to start."""
        _check(*self._start(dataset, config))

    def cluster(self, dataset: Dataset, config: Config) -> tuple[Run, Encoded]:
        with self.watch.stage("plan"):
            dataset = watched(dataset)
            plan, context = self._start(dataset, config)
            with limit_threads(plan.config.threads):
                _check(plan, context)
        with self._working(plan, context, plan.config.threads), record_backends() as backends:
            plan, encoded = self._fit_encoder(dataset, plan, context)
            with self.watch.stage("read"):
                marks = fingerprints(dataset.path, encoded.items)
            truth = None if dataset.truth is None else dataset.truth[encoded.kept]
            context = dataclasses.replace(context, items=encoded.items)
            model, trials = fit_model(plan, encoded.values, context, self.watch, truth)
            with self.watch.stage("score"):
                scores = final_scores(model, context, truth)
            with self.watch.stage("duplicates"):
                duplicate_of = find_duplicates(encoded.items, model.encoded, model.rows)
        run = Run(
            model=model,
            input_kind=dataset.items.kind,
            input_path=dataset.path,
            columns=list(dataset.items.frame) if isinstance(dataset.items, Table) else None,
            names=encoded.names,
            fingerprints=marks,
            duplicate_of=duplicate_of,
            truth=truth,
            class_names=dataset.class_names,
            scores=scores,
            trials=[trial.as_row() for trial in trials],
            device=context.device,
            timings=self.watch.seconds,
            backends=backends,
            skipped=encoded.skipped,
            notes=context.notes,
            warnings=context.warnings,
            pixel_scale=array.scale if (array := _image_array(dataset.items)) else None,
            items=encoded.items,
            used=context.built | {step.name for step in plan.steps},
        )
        return run, encoded

    def embed(self, dataset: Dataset, config: Config) -> tuple[Encoded, Context]:
        plan, context = self._start(dataset, config)
        plan.check_encoder(context)
        with self._working(plan, context, plan.config.threads):
            return self._encode(dataset, plan, context, fit=True), context

    def predict(
        self, run: Run, dataset: Dataset, overrides: Config
    ) -> tuple[Labelling, Encoded, Context]:
        """Label new items. Of `overrides`, the device and the threads count."""
        model, plan = run.model, run.model.plan
        plan.check_input(dataset.items.kind, fitted_on=run.input_kind)
        if run.columns and isinstance(table := dataset.items, Table):
            dataset = dataclasses.replace(dataset, items=table.arranged(run.columns))
        if run.pixel_scale and (array := _image_array(dataset.items)):
            dataset = dataclasses.replace(dataset, items=array.scaled_as(run.pixel_scale))
        context = self._context(plan.config, overrides.device, dataset)
        plan.encoder.component.check(context)
        with self._working(plan, context, overrides.threads):
            encoded = self._encode(dataset, plan, context, fit=False)
            width, expected = encoded.values.shape[1], model.encoded.values.shape[1]
            if width != expected:
                raise InputError(f"The model was fitted on {expected} features, not {width}.")
            context = dataclasses.replace(context, reference_space=model.reference)
            labelling = model.label(encoded.values, distinct_rows(encoded.values), context)
        return labelling, encoded, context

    def duplicates(self, run: Run, encoded: Encoded, overrides: Config) -> np.ndarray:
        """For each of the new items, the earlier new item that it repeats, or -1."""
        with limit_threads(overrides.threads):
            rows = distinct_rows(encoded.values)
            features = Features(encoded.values[rows.first], run.model.encoded.distance)
            return find_duplicates(encoded.items, features, rows)

    def recut(self, run: Run, n_clusters: int, overrides: Config) -> Run:
        """`run` with another number of clusters. The items are not needed."""
        context = self._context(run.model.plan.config, overrides.device)
        context = dataclasses.replace(context, items=run.items)
        with (
            self._working(run.model.plan, context, overrides.threads),
            record_backends() as backends,
        ):
            model = recut_model(run.model, n_clusters, context, self.watch, run.truth)
            with self.watch.stage("score"):
                scores = final_scores(model, context, run.truth)
        return dataclasses.replace(
            run,
            model=model,
            scores=scores,
            timings=self.watch.seconds,
            backends=run.backends | backends,
            warnings=context.warnings,
        )

    def _start(self, dataset: Dataset, config: Config) -> tuple[Plan, Context]:
        if array := _image_array(dataset.items):
            array.check_contrast()
        has_labels = dataset.truth is not None
        plan = make_plan(config, dataset.items.kind, self.registry, has_labels=has_labels)
        return plan, self._context(plan.config, plan.config.device, dataset)

    def _context(
        self, config: Config, device: str | None, dataset: Dataset | None = None
    ) -> Context:
        return Context(
            seed=config.seed or 0,
            device=resolve_device(device or "auto"),
            items=dataset.items if dataset else None,
            min_size=config.min_size,
            workspace=self.workspace,
            progress=self.progress,
            registry=self.registry,
            settings=config.options,
            notes=list(dataset.notes) if dataset else [],
        )

    def _fit_encoder(self, dataset: Dataset, plan: Plan, context: Context) -> tuple[Plan, Encoded]:
        stage = identity([plan.encoder], plan.fixed_k), context.seed, context.device
        fitted = next((known for known in self.encodings if known.serves(stage, context)), None)
        if fitted is None:
            encoded = self._encode(dataset, plan, context, fit=True)
            parts = {name: context.settings.get(name) for name in context.built}
            said = list(context.notes), list(context.warnings)
            self.encodings.append(fitted := _Fitted(stage, parts, plan.encoder, encoded, *said))
        context.notes[:], context.warnings[:] = fitted.notes, fitted.warnings
        return dataclasses.replace(plan, encoder=fitted.encoder), fitted.encoded

    def _encode(self, dataset: Dataset, plan: Plan, context: Context, *, fit: bool) -> Encoded:
        with self.watch.stage("encode"):
            return encode(dataset, plan, context, fit=fit, cache=self.cache)

    @contextmanager
    def _working(self, plan: Plan, context: Context, threads: int | None) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(limit_threads(threads))
            stack.enter_context(prefer_device(context.device))
            with self.watch.stage("plan"):
                stack.enter_context(working_on(self.scheduler, plan, context))
            yield


def _image_array(items: Items) -> ImageArray | None:
    if items.kind != "images":  # Pillow loads only for pictures.
        return None
    from clust.inputs.images.items import ImageArray

    return items if isinstance(items, ImageArray) else None


def _check(plan: Plan, context: Context) -> None:
    plan.check(context)
    assert context.items is not None
    # The memory is checked again once the encoder's output is known.
    check_memory(plan, len(context.items), plan.encoder.component.output_width(context.items) or 1)
