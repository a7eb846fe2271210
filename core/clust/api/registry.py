"""Finds plugins and their components, and keeps one plugin's fault from stopping the rest."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import pluggy

from clust.api import hooks
from clust.api.hooks import API_VERSION, KINDS, Descriptor, Kind
from clust.api.options import checked_options
from clust.errors import InputError, unknown_name

if TYPE_CHECKING:
    from clust.api.items import Items

DISTRIBUTION = "clust-framework"


@dataclass(frozen=True)
class Entry:
    """A component and the plugin that announced it."""

    kind: Kind
    plugin: str
    descriptor: Descriptor


class Registry:
    """Components and presets by name. Nothing is imported until it is built.

    A name may end in ``#`` and a number: another use of that component, with its own options.
    """

    def __init__(self) -> None:
        self._entries: dict[tuple[Kind, str], Entry] = {}
        self._objects: dict[str, Any] = {}
        self.plugins: dict[str, object] = {}
        self.presets: dict[str, Path] = {}
        self._inputs: dict[str, metadata.EntryPoint] = {}
        #: One message for each plugin or component that could not be taken.
        self.faults: list[str] = []

    def add(self, name: str, plugin: object) -> None:
        """Take in a module or object with hooks. A name stays with its first owner."""
        if name in self.plugins:
            raise InputError("another plugin has that name. Uninstall one of them.")
        entries = [Entry(kind, name, descriptor) for kind, descriptor in _announced(plugin)]
        folders = getattr(plugin, "__path__", ())
        presets = sorted(file for at in folders for file in Path(at).glob("presets/*.toml"))
        if not (entries or presets):
            raise InputError("it has no component and no preset. Mark its hooks with @hookimpl.")
        # Options go by name alone, so a name is taken for every kind.
        owners = {entry.descriptor.name: entry.plugin for entry in self}
        self.plugins[name] = plugin
        for entry in entries:
            key = entry.kind, entry.descriptor.name
            if key[1] in owners or self._entries.setdefault(key, entry) is not entry:
                self.faults.append(
                    f"Plugin {name}: the {entry.kind} {key[1]!r} is left out, as plugin "
                    f"{owners.get(key[1], name)} has a component of that name."
                )
        for preset in presets:
            if (first := self.presets.setdefault(preset.stem, preset)) != preset:
                self.faults.append(
                    f"Plugin {name}: the preset {preset.stem!r} is left out, as {first} has "
                    "that name."
                )

    def add_entry_point(self, point: metadata.EntryPoint) -> None:
        try:
            with _loading(f"Plugin {point.name}"):
                self.add(point.name, point.load())
        except InputError as error:
            self.faults.append(str(error))

    def add_input_kind(self, point: metadata.EntryPoint) -> None:
        if self._inputs.setdefault(point.name, point) is not point:
            self.faults.append(f"The input kind {point.value} is left out: {point.name} is taken.")

    def input_kind(self, name: str) -> "type[Items]":
        from clust.api.items import Files, Items

        if name not in self._inputs:
            raise InputError(f"No installed plugin reads {name!r}. Install the one that does.")
        with _loading(f"The input kind {name!r}"):
            kind = self._inputs[name].load()
            if not (isinstance(kind, type) and issubclass(kind, Items) and kind.kind == name):
                raise InputError(f"it must subclass clust.Items, with kind = {name!r}.")
            if issubclass(kind, Files):
                if lacking := sorted(kind.__abstractmethods__):
                    raise InputError(f"it must define {', '.join(lacking)}.")
                suffixes = getattr(kind, "suffixes", None)
                if not suffixes or not all(s[1:] and s == f".{s[1:].lower()}" for s in suffixes):
                    raise InputError('it needs suffixes in lower case, as in (".wav",).')
        return kind

    def input_kinds(self) -> "list[type[Items]]":
        """All that load, the bundled ones first. The others join `faults`."""
        kinds = []
        for name in self._inputs:
            try:
                kinds.append(self.input_kind(name))
            except InputError as error:
                self.faults += {str(error)} - {*self.faults}
        return kinds

    def including(self, objects: Mapping[str, Any]) -> Self:
        """A copy that also builds these components, which belong to no plugin."""
        other = type(self)()
        vars(other).update(vars(self), _objects={**self._objects, **objects})
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process has its own plugins.
        return _installed_with, (self._objects,)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self._entries.values())

    def find(self, kind: Kind, name: str) -> Entry | None:
        return self._entries.get((kind, unnumbered(name)))

    def entry(self, kind: Kind, name: str) -> Entry:
        if entry := self.find(kind, name):
            return entry
        raise self._unknown(kind, name, [e.descriptor.name for e in self if e.kind == kind])

    def load(self, kind: Kind, name: str) -> type:
        if is_of_kind(self._objects.get(name), kind):
            return type(self._objects[name])
        entry = self.entry(kind, name)
        with _loading(f"The {kind} {name!r} of plugin {entry.plugin}"):
            component = resolve_name(entry.descriptor.target)
            if not (isinstance(component, type) and is_of_kind(component, kind)):
                raise InputError(f"{entry.descriptor.target} must subclass clust.{kind.title()}.")
            component()
        return component

    def build(self, kind: Kind, name: str, options: dict[str, Any] | None = None) -> Any:
        component = self.load(kind, name)
        make = (
            self._objects[name].replace if type(self._objects.get(name)) is component else component
        )
        return make(**checked_options(component, name, options or {}))

    def named(self, name: str) -> type:
        """The class of that name, whatever its kind."""
        if name in self._objects:
            return type(self._objects[name])
        for kind in KINDS:
            if self.find(kind, name):
                return self.load(kind, name)
        raise self._unknown("component", name, [*self._objects, *(n for _, n in self._entries)])

    def _unknown(self, what: str, name: str, known: list[str]) -> InputError:
        return InputError(" ".join([str(unknown_name(what, name, set(known))), *self.faults]))


def is_of_kind(component: object, kind: Kind) -> bool:
    """For a component or its class."""
    return getattr(component, "_hook", None) == kind


def unnumbered(name: str) -> str:
    return re.sub(r"#\d+$", "", name)


def _announced(plugin: object) -> list[tuple[Kind, Descriptor]]:
    if (version := getattr(plugin, "CLUST_API", 1)) != API_VERSION:
        raise InputError(
            f"it is written for plugin API {version!r}, and this clust has {API_VERSION}. "
            "Upgrade the older of the two."
        )
    manager = pluggy.PluginManager("clust")
    manager.add_hookspecs(hooks)
    manager.register(plugin)
    manager.check_pending()
    found = []
    for kind in KINDS:
        for result in getattr(manager.hook, f"clust_{kind}s")():
            descriptors = [None] if isinstance(result, Descriptor) else list(result)
            if not all(isinstance(descriptor, Descriptor) for descriptor in descriptors):
                raise InputError(f"clust_{kind}s must return a list of clust.Descriptor.")
            found += [(kind, descriptor) for descriptor in descriptors if descriptor]
    return found


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """A stranger's code may end in anything, and standard output is for results."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{what} failed to load: {_explain(error)}") from error


def _explain(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"it needs the module {error.name}, which is not installed."
    return f"{type(error).__name__}: {error}"


@cache
def installed() -> Registry:
    """The registry of every entry point in the groups ``clust`` and ``clust.inputs``."""
    registry, points = Registry(), metadata.entry_points()
    adders = {"clust": registry.add_entry_point, "clust.inputs": registry.add_input_kind}
    for group, add in adders.items():
        # Our own go first, so that installing a plugin never changes an existing name.
        for point in sorted(
            points.select(group=group),
            key=lambda p: (p.dist is None or p.dist.name != DISTRIBUTION, p.name),
        ):
            add(point)
    return registry


def _installed_with(objects: Mapping[str, Any]) -> Registry:
    return installed().including(objects)


def missing_requirements() -> list[str]:
    """What other distributions' plugins require and lack, found without importing them."""
    faults = []
    for point in metadata.entry_points(group="clust"):
        if point.dist is None or point.dist.name == DISTRIBUTION:
            continue
        for requirement in point.dist.requires or ():
            name = re.split(r"[^\w.-]", requirement)[0]
            if ";" not in requirement and not list(metadata.distributions(name=name)):
                faults.append(f"Plugin {point.name} lacks {name}. Run: pip install {name}")
    return faults
