"""Finds plugins and their components, and keeps one plugin's fault from stopping the rest."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from clust import hooks
from clust.errors import InputError, unknown_name
from clust.hooks import KINDS, Descriptor, Kind
from clust.options import checked_options


@dataclass(frozen=True)
class Entry:
    """A component and the plugin that announced it."""

    kind: Kind
    plugin: str
    descriptor: Descriptor


class Registry:
    """Components and presets by name. Nothing is imported until it is built."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("clust")
        self._manager.add_hookspecs(hooks)
        self._entries: dict[tuple[Kind, str], Entry] = {}
        self.presets: dict[str, Path] = {}
        #: One message for each plugin or component that could not be taken.
        self.faults: list[str] = []

    def add(self, name: str, plugin: object) -> None:
        """Take in a module or object with hooks. A name stays with its first owner."""
        others = list(self._manager.get_plugins())
        self._manager.register(plugin, name)
        self._manager.check_pending()
        entries = [
            Entry(kind, name, descriptor)
            for kind in KINDS
            for announced in self._manager.subset_hook_caller(f"clust_{kind}s", others)()
            for descriptor in announced
        ]
        for entry in entries:
            owner = self._entries.setdefault((entry.kind, entry.descriptor.name), entry)
            if owner is not entry:
                self.faults.append(
                    f"Plugin {name}: the {entry.kind} {entry.descriptor.name!r} is left out, "
                    f"as plugin {owner.plugin} has one of that name."
                )
        for folder in getattr(plugin, "__path__", ()):
            for preset in sorted(Path(folder).glob("presets/*.toml")):
                if self.presets.setdefault(preset.stem, preset) != preset:
                    self.faults.append(f"Plugin {name}: the preset {preset.stem!r} is taken.")

    def add_entry_point(self, point: metadata.EntryPoint) -> None:
        plugin = None
        try:
            plugin = point.load()
            self.add(point.name, plugin)
        except Exception as error:
            if plugin is not None and self._manager.is_registered(plugin):
                self._manager.unregister(plugin)
            self.faults.append(f"Plugin {point.name} failed to load: {_explain(error)}")

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def entry(self, kind: Kind, name: str) -> Entry:
        if (kind, name) not in self._entries:
            error = unknown_name(kind, name, (e.descriptor.name for e in self if e.kind == kind))
            raise InputError(" ".join([str(error), *self.faults]))
        return self._entries[kind, name]

    def load(self, kind: Kind, name: str) -> type:
        entry = self.entry(kind, name)
        try:
            return resolve_name(entry.descriptor.target)
        except Exception as error:
            raise InputError(
                f"The {kind} {name!r} of plugin {entry.plugin} failed to load: {_explain(error)}"
            ) from error

    def build(self, kind: Kind, name: str, options: dict[str, Any] | None = None) -> Any:
        component = self.load(kind, name)
        return component(**checked_options(component, name, options or {}))


def _explain(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


@cache
def installed() -> Registry:
    """The registry of every plugin with an entry point in the group ``clust``."""
    registry = Registry()
    # Our own distribution goes first, so that installing a plugin never changes an existing name.
    for point in sorted(
        metadata.entry_points(group="clust"),
        key=lambda p: (p.dist is None or p.dist.name != "clust-framework", p.name),
    ):
        registry.add_entry_point(point)
    return registry
