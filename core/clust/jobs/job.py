"""How a job works, as opposed to what it computes: its threads, workers, cache and clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from clust.api.context import Context
from clust.api.items import Items
from clust.api.progress import Progress
from clust.api.registry import Registry, installed
from clust.api.shelf import ROOM, Shelf
from clust.engine.config import Config
from clust.engine.plan import EncoderPlan, Plan, make_plan
from clust.engine.stages import identity
from clust.errors import InputError
from clust.inputs.dataset import Dataset
from clust.inputs.reading import read_input
from clust.io.cache_store import CachedShelf
from clust.jobs.encoding import Encoded, encode
from clust.kernels import prefer_device, report_faults
from clust.kernels.device import resolve_device
from clust.runtime.dask import working_on
from clust.runtime.timing import Stopwatch
from clust.threads import limit_threads


@dataclass(frozen=True)
class Job:
    progress: Progress = field(default_factory=Progress)
    cache: bool = True
    #: An address, "local" or a Dask client.
    scheduler: Any = None
    watch: Stopwatch = field(default_factory=Stopwatch)
    registry: Registry = field(default_factory=installed)
    #: Share one list among the jobs on one data set, and equal encoders run once.
    encodings: list[tuple[Hashable, Plan, Encoded]] = field(default_factory=list)

    def read(self, source: Any, config: Config) -> Dataset:
        """Where the input holds several kinds, a named encoder says which is meant."""
        if isinstance(source, Dataset):
            return source
        kinds = ()
        if config.encoder and not isinstance(config.encoder, dict):
            name = config.encoder if isinstance(config.encoder, str) else config.encoder[0]
            with suppress(InputError):  # The plan reports an unknown name.
                kinds = self.registry.build("encoder", name).accepts
        with self.watch.stage("read"):
            return read_input(source, prefer=kinds, **config.reading())

    def shelved(self, dataset: Dataset) -> Dataset:
        """With a place for its previews, which outlasts the job if that uses the cache."""
        shelf = CachedShelf() if self.cache else Shelf(ROOM)
        return dataclasses.replace(dataset, items=dataset.items.with_shelf(shelf))

    def suited(self, config: Config, items: Items) -> Config:
        """With the usual encoder for the items' variety, unless it names one."""
        if config.encoder or not (variety := items.variety()):
            return config
        usual = Config.preset("default", self.registry).encoder
        assert isinstance(usual, dict)
        return dataclasses.replace(config, encoder=usual.get(variety))

    def plan(self, dataset: Dataset, config: Config) -> tuple[Plan, Context]:
        dataset.items.check()
        has_labels = dataset.truth is not None
        config = self.suited(config, dataset.items)
        plan = make_plan(config, dataset.items.kind, self.registry, has_labels=has_labels)
        return plan, self.context(plan.config, plan.config.device, dataset.items)

    def checked_plan(self, dataset: Dataset, config: Config) -> tuple[Plan, Context]:
        """Raises `InputError` for all that can be known before the work starts."""
        from clust.engine.memory_needs import check_memory  # Loads SciPy, which `embed` can spare.

        with self.watch.stage("plan"), limit_threads(config.threads):
            plan, context = self.plan(dataset, config)
            plan.check(context)
            # The memory is checked again once the encoder's output is known.
            width = plan.encoder.component.output_width(dataset.items)
            check_memory(plan, len(dataset.items), width or 1)
        return plan, context

    def context(self, config: Config, device: str | None, items: Items | None) -> Context:
        context = Context(
            seed=config.seed or 0,
            all_items=items,
            min_size=config.min_size,
            progress=self.progress,
            registry=self.registry,
            settings=config.options,
        )
        return dataclasses.replace(context, device=resolve_device(device or "auto", context.warn))

    def encode(
        self, dataset: Dataset, plan: EncoderPlan, context: Context, *, fit: bool
    ) -> Encoded:
        with self.watch.stage("encode"):
            return encode(dataset, plan, context, fit=fit, cache=self.cache)

    def fit_encoder(self, dataset: Dataset, plan: Plan, context: Context) -> tuple[Plan, Encoded]:
        """The plan with its encoder fitted, by this job or by an earlier one."""
        stage = identity([plan.encoder], plan.fixed_k), context.seed, context.device
        for known, fitted, encoded in self.encodings:
            ours, theirs = plan.config.options, fitted.config.options
            if known == stage and all(ours.get(n) == theirs.get(n) for n in encoded.journal.built):
                return dataclasses.replace(plan, encoder=fitted.encoder), encoded
        self.encodings.append((stage, plan, self.encode(dataset, plan, context, fit=True)))
        return self.encodings[-1][1:]

    @contextmanager
    def working(self, plan: EncoderPlan, context: Context, threads: int | None) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(limit_threads(threads))
            stack.enter_context(prefer_device(context.device))
            stack.enter_context(report_faults(context.warn))
            with self.watch.stage("plan"):
                names = [step.name for step in plan.steps]
                stack.enter_context(working_on(self.scheduler, names, context))
            yield
