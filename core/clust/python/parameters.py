"""From the parameters of a `Pipeline`, which may hold objects, to a config, and back."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.utils import check_random_state

from clust.api.components import Component
from clust.api.registry import Registry, installed, is_of_kind, unnumbered
from clust.engine.config import KIND_OF, Config
from clust.engine.sklearn_adapters import adapt
from clust.errors import InputError
from clust.io.model_files import among
from clust.io.run import Run

_PARAMETER_OF = {"k": "n_clusters", "seed": "random_state"}


def config_of(parameters: Mapping[str, Any]) -> tuple[Config, Registry]:
    """The settings, with a name in place of each object, and a registry that knows them."""
    parameters = dict(parameters)
    if not isinstance(seed := parameters["random_state"], numbers.Integral):
        parameters["random_state"] = check_random_state(seed).randint(2**31)
    objects = _name_objects(parameters)
    keys = [field.name for field in dataclasses.fields(Config)]
    config = Config.parse({key: parameters.get(_PARAMETER_OF.get(key, key)) for key in keys})
    config = config.over(Config(options={name: c.given() for name, c in objects.items()}))
    if preset := parameters["preset"]:
        config = config.over(Config.preset(preset, installed()))
    return config, installed().including(objects)


def parameters_of(run: Run, components: Sequence[Component]) -> dict[str, Any]:
    """Those that would fit `run` again. `components` are the ones that no plugin has."""
    settings = run.model.plan.config.as_data()
    # Where it was fitted says nothing about the machine that loads it.
    for key in ("labels", "device", "threads"):
        settings.pop(key, None)
    settings["metric"] = [s.name for s in run.model.plan.metrics if not s.component.needs_labels]
    for key, kind in KIND_OF.items():
        if isinstance(names := settings[key], str):
            settings[key] = among(components, kind, names) or names
        else:
            settings[key] = [among(components, kind, name) or name for name in names]
    return {_PARAMETER_OF.get(key, key): value for key, value in settings.items()}


def _name_objects(parameters: dict[str, Any]) -> dict[str, Component]:
    """Replace each component or estimator among `parameters` by a name, and return them by it."""
    listed = {
        key: list(value) if isinstance(value, list | tuple) else [value]
        for key in KIND_OF
        if not isinstance(value := parameters[key], Mapping | None)
    }
    taken = [part for parts in listed.values() for part in parts if isinstance(part, str)]
    objects: dict[str, Component] = {}
    for key, parts in listed.items():
        for at, part in enumerate(parts):
            if not isinstance(part, str):
                name, component = _as_component(key, part, parameters["n_clusters"] is not None)
                uses = sum(unnumbered(other) == name for other in [*taken, *objects])
                parts[at] = f"{name}#{uses + 1}" if uses else name
                objects[parts[at]] = component
        parameters[key] = parts if isinstance(parameters[key], list | tuple) else parts[0]
    return objects


def _as_component(key: str, part: Any, sets_k: bool) -> tuple[str, Component]:
    kind, part = KIND_OF[key], part() if isinstance(part, type) else part
    name = type(part).__name__
    if is_of_kind(part, kind):
        # Under its plugin's name, a saved run loads wherever the plugin is installed.
        names = {entry.descriptor.target: entry.descriptor.name for entry in installed()}
        if known := names.get(f"{type(part).__module__}:{type(part).__qualname__}"):
            return known, part
        if name in names.values():
            raise InputError(f"An installed component is called {name}. Rename the class.")
        return name, part
    if adapter := adapt(kind, part, sets_k=sets_k):
        return name, adapter
    wanted = {"encoder": "transformer", "refiner": "transformer", "assigner": "clusterer"}
    other = f", or a scikit-learn {wanted[kind]}" if kind in wanted else ""
    raise InputError(f"{key} takes a name or a clust.{kind.title()}{other}; {name} is neither.")
