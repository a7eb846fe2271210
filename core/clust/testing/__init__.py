"""The contract that every component keeps, as checks for ``clust plugins check`` and pytest.

>>> import pytest
>>> @pytest.mark.parametrize("check", checks("pca"), ids=str)
... def test_the_contract(check):
...     check()
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from clust.api.components import Component
from clust.api.hooks import KINDS, Kind
from clust.api.registry import installed, is_of_kind
from clust.errors import InputError, unknown_name
from clust.testing import declarations, metrics, optimizers, plugins, stages
from clust.testing.rules import Check, ContractError, Rule
from clust.testing.subject import Subject

__all__ = ["Check", "ContractError", "check_component", "checks"]

_RULES: dict[Kind, list[Rule]] = {
    "encoder": stages.ENCODER_RULES,
    "refiner": stages.REFINER_RULES,
    "assigner": stages.ASSIGNER_RULES,
    "optimizer": optimizers.RULES,
    "metric": metrics.RULES,
}


def checks(
    target: str | Component | type[Component],
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    data: Any = None,
) -> list[Check]:
    """The checks for `target`. Calling one runs it; a failure raises `ContractError`.

    Parameters
    ----------
    target
        The name of an installed plugin or component, or a component or its class.
    options : dict, optional
        By component name, as for `clust.Pipeline`. They win over `Component.for_testing`.
    data : optional
        For an encoder that cannot read the built-in samples: a few dozen items, in any form that
        `clust.Pipeline` takes.
    """
    registry, settings = installed(), dict(options or {})

    def of(kind: Kind, name: str, make: Any) -> list[Check]:
        subject = Subject(kind, name, make, settings.get(name, {}), data)
        rules = *declarations.RULES, *_RULES[kind]
        return [Check(f"{kind} {name}", rule, subject) for rule in rules]

    if not isinstance(target, str):
        cls = target if isinstance(target, type) else type(target)
        kind = next((kind for kind in KINDS if is_of_kind(cls, kind)), None)
        if kind is None:
            raise InputError(f"{cls.__name__} subclasses none of the five kinds of component.")
        return of(kind, cls.__name__, cls if target is cls else lambda: target)
    for name in settings:
        registry.named(name)
    found = []
    if target in registry.plugins or plugins.faults_of(target):
        found += [Check(f"plugin {target}", rule, target) for rule in plugins.RULES]
    for entry in registry:
        if target in (entry.plugin, name := entry.descriptor.name):
            found += of(entry.kind, name, partial(registry.build, entry.kind, name))
    if not found:
        known = {*registry.plugins, *(entry.descriptor.name for entry in registry)}
        raise unknown_name("plugin or component", target, known)
    return found


def check_component(target: str | Component | type[Component], **arguments: Any) -> None:
    """Run all of `checks`, which takes the same arguments, up to the first failure."""
    for check in checks(target, **arguments):
        check()
