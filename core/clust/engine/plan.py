"""Turns settings into components, and refuses what cannot work before any work starts."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from clust.api.components import Assigner, Component, Encoder, Metric, Optimizer, Refiner, Stage
from clust.api.context import Context
from clust.api.hooks import Kind
from clust.api.options import checked_options, plain_options
from clust.api.registry import Registry
from clust.api.search_space import Axis
from clust.engine.config import Config
from clust.engine.views import Views
from clust.errors import InputError

C = TypeVar("C", bound=Component, covariant=True)
S = TypeVar("S", bound=Stage)


@dataclass(frozen=True)
class Step(Generic[C]):
    """A component under the name that it was asked for by."""

    name: str
    component: C
    #: What its axes start with in the search: the name, numbered if a chain repeats it.
    prefix: str = ""

    def holding(self, component: Any) -> Step[C]:
        return dataclasses.replace(self, component=component)


def configured(step: Step[S], settings: Mapping[str, Any]) -> Step[S]:
    """An unfitted copy of a stage, with the values that a candidate gives its axes."""
    own = {
        key.removeprefix(step.prefix): value
        for key, value in settings.items()
        if key.startswith(step.prefix)
    }
    return step.holding(step.component.replace(**own))


@dataclass(frozen=True)
class EncoderPlan:
    """As much of a plan as it takes to encode."""

    config: Config
    #: Several are one `Views`.
    encoder: Step[Encoder]

    @property
    def encoders(self) -> tuple[Step[Encoder], ...]:
        if isinstance(views := self.encoder.component, Views):
            return tuple(Step(name, encoder) for name, encoder in views.encoders.items())
        return (self.encoder,)

    @property
    def steps(self) -> tuple[Step[Component], ...]:
        return self.encoders

    @property
    def fixed_k(self) -> int | None:
        return self.config.k[0] if self.config.k and len(set(self.config.k)) == 1 else None

    def check_encoder(self, context: Context) -> None:
        if self.encoder.component.needs_n_clusters and self.fixed_k is None:
            raise InputError(f"The encoder {self.encoder.name} trains for one K. Give -k K.")
        self.encoder.component.check(context)


@dataclass(frozen=True)
class Plan(EncoderPlan):
    """The components of a run. Its `config` names every one, with no gap left for a default."""

    refiners: tuple[Step[Refiner], ...]
    assigner: Step[Assigner]
    optimizer: Step[Optimizer]
    fitness: Step[Metric]
    metrics: tuple[Step[Metric], ...]

    @property
    def searched(self) -> tuple[Step[Stage], ...]:
        """The encoder runs once, outside the search, as it defines the reference space."""
        return (*self.refiners, self.assigner)

    @property
    def steps(self) -> tuple[Step[Component], ...]:
        return (*self.encoders, *self.searched, self.optimizer, self.fitness, *self.metrics)

    @property
    def needs_k(self) -> bool:
        return any(step.component.needs_n_clusters for step in self.searched)

    @property
    def refiners_need_k(self) -> bool:
        """If not, another K costs one call of the assigner and no more."""
        return any(step.component.needs_n_clusters for step in self.refiners)

    @property
    def pools(self) -> bool:
        """Whether the candidates find their own K, and the result is their consensus."""
        agreed = self.assigner.component.pools and self.fitness.component.accepts_consensus
        return agreed and not self.refiners_need_k

    def axes(self) -> dict[str, Axis]:
        """The searchable options that the user has not set."""
        return {
            step.prefix + option: axis
            for step in self.searched
            for option, axis in step.component.search_space().items()
            if option not in self.config.options.get(step.name, {})
        }

    def check(self, context: Context) -> None:
        """Raise `InputError` unless the plan can run on `context.all_items`."""
        unsearched = self.needs_k and not self.optimizer.component.searches
        # An encoder that needs K has its own message.
        if unsearched and self.fixed_k is None and not self.encoder.component.needs_n_clusters:
            raise InputError(
                f"The optimizer {self.optimizer.name} does not search for the number of "
                "clusters. Give -k K, or choose another optimizer."
            )
        if context.all_items is not None:
            self.check_size(len(context.all_items), len(context.all_items))
        for part in self.steps[len(self.encoders) :]:
            part.component.check(dataclasses.replace(context, asked_clusters=self.config.k))
        self.check_encoder(context)

    def check_size(self, n_items: int, n_distinct: int) -> None:
        least, min_size = self.config.k[0] if self.config.k else 1, self.config.min_size or 1
        if least > n_distinct:
            what = "items" if n_distinct == n_items else "distinct items"
            raise InputError(f"Cannot make {least} clusters of {n_distinct} {what}. Lower -k.")
        if least * min_size > n_items:
            raise InputError(
                f"Cannot make {least} cluster{'s' * (least > 1)} of at least {min_size} from "
                f"{n_items} items. Lower {'-k or ' * (least > 1)}--min-size."
            )


def plan_encoder(given: Config, input_kind: str, registry: Registry) -> EncoderPlan:
    """Fill the gaps in `given` from the preset ``default``, and build the encoder alone."""
    defaults = Config.preset("default", registry)
    # Options may be meant for a component that another builds by name, so check them all.
    options = {
        name: plain_options(checked_options(registry.named(name), name, values))
        for name, values in given.over(defaults).options.items()
    }
    names = _encoder_names(given, defaults, input_kind, registry)
    each = {name: registry.build("encoder", name, options.get(name)) for name in names}
    encoder, named = (Views(encoders=each), names) if names[1:] else (each[names[0]], names[0])
    if encoder.with_head() and not given.refiner:
        defaults = Config.preset("own-head", registry).over(defaults)
    config = dataclasses.replace(given.over(defaults), encoder=named, options=options)
    return EncoderPlan(config, Step(" + ".join(names), encoder, f"{names[0]}."))


def make_plan(given: Config, input_kind: str, registry: Registry, *, has_labels: bool) -> Plan:
    """As `plan_encoder`, with every other component too."""
    start, usual = plan_encoder(given, input_kind, registry), Config.preset("default", registry)
    config, options = start.config, start.config.options

    def step(kind: Kind, name: Any, prefix: str | None = None) -> Step[Any]:
        return Step(name, registry.build(kind, name, options.get(name)), f"{prefix or name}.")

    chain = config.refiner or ()
    stages: list[Step[Any]] = [start.encoder] + [
        step("refiner", name, f"{name}#{at + 1}" if chain.count(name) > 1 else None)
        for at, name in enumerate(chain)
    ]
    assigner = step("assigner", config.assigner)
    if assigner.component.reads_head:
        if not (with_head := stages[-1].component.with_head()):
            raise InputError(
                f"The assigner {assigner.name} reads a clustering head, but {stages[-1].name}, the "
                f"stage before it, trains none. Use --assigner {usual.assigner}, or end with "
                f"--refiner {(usual.refiner or ('',))[-1]}."
            )
        for key, value in options.get(stages[-1].name, {}).items():
            if plain_options(with_head.options())[key] != value:
                raise InputError(
                    f"With {stages[-1].name}.{key}={value} there is no head for {assigner.name} "
                    f"to read. Leave that option out, or use --assigner {usual.assigner}."
                )
        stages[-1] = stages[-1].holding(with_head)
    fitness = step("metric", config.fitness)
    metrics = {
        name: step("metric", name) for name in (*(usual.metric or ()), *(given.metric or ()))
    }
    if not has_labels:
        asked = () if given.metric == usual.metric else given.metric or ()
        for metric in (fitness, *map(metrics.__getitem__, asked)):
            if metric.component.needs_labels:
                raise InputError(f"The metric {metric.name} needs the true labels. Give --labels.")
        metrics = {name: m for name, m in metrics.items() if not m.component.needs_labels}
    return Plan(
        dataclasses.replace(config, metric=tuple(metrics)),
        stages[0],
        tuple(stages[1:]),
        assigner,
        step("optimizer", config.optimizer),
        fitness,
        tuple(metrics.values()),
    )


def _encoder_names(
    given: Config, defaults: Config, kind: str, registry: Registry
) -> tuple[str, ...]:
    usual = defaults.encoders_of(kind)
    usual = usual or Config(encoder=registry.input_kind(kind).encoder).encoders_of(kind)
    if not (names := given.encoders_of(kind) or usual):
        raise InputError(f"The input kind {kind!r} has no encoder of its own. Give --encoder.")
    for name in names:
        if kind not in (accepts := registry.build("encoder", name).accepts):
            described = {each.kind: each.described() for each in registry.input_kinds()}
            takes = " or ".join(described.get(each, each) for each in accepts)
            remedy = f" Use --encoder {usual[0]}." if usual and name not in usual else ""
            raise InputError(
                f"The encoder {name} takes {takes}, not {described.get(kind, kind)}.{remedy}"
            )
    return names
