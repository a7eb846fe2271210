"""A run's settings, and how defaults, a preset, a file and flags add up to them."""

from __future__ import annotations

import dataclasses
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_type_hints

from clust.api.hooks import KINDS, Kind
from clust.api.options import convert, describe
from clust.api.registry import Registry
from clust.errors import InputError, unknown_name

#: The settings that name components, with the kind that each names.
KIND_OF: dict[str, Kind] = {kind: kind for kind in KINDS} | {"fitness": "metric"}
_LISTS = ("refiner", "metric", "columns", "exclude")
_LEAST = {"seed": 0, "threads": 1, "min_size": 1, "sample": 100}

Encoders = str | tuple[str, ...]


@dataclass(frozen=True)
class Config:
    """The keys of a ``--config`` file. None leaves a setting to the layer below."""

    #: A name or several, which are views of the items; or those for each kind of input.
    encoder: Encoders | dict[str, Encoders] | None = None
    refiner: tuple[str, ...] | None = None
    assigner: str | None = None
    optimizer: str | None = None
    fitness: str | None = None
    metric: tuple[str, ...] | None = None
    #: The least and the most clusters.
    k: tuple[int, int] | None = None
    min_size: int | None = None
    #: The rows that the search sees.
    sample: int | Literal["all"] | None = None
    distance: Literal["auto", "cosine", "euclidean"] | None = None
    columns: tuple[str, ...] | None = None
    #: Columns that are profiled but not clustered.
    exclude: tuple[str, ...] | None = None
    #: The column that names the rows.
    id: str | None = None
    #: Column -> its declared type, its weight, or both.
    column: dict[str, tuple[str, ...]] | None = None
    labels: str | None = None
    seed: int | None = None
    device: Literal["auto", "cpu", "cuda"] | None = None
    threads: int | None = None
    #: Component name -> option -> value. An option that is set here is not searched.
    options: dict[str, dict[str, Any]] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Config:
        """From plain data, with every value checked."""
        hints = get_type_hints(cls)
        if unknown := [key for key in given if key not in hints]:
            raise unknown_name("setting", unknown[0], hints)
        return cls(**{k: _parse(k, v, hints[k]) for k, v in given.items() if v is not None})

    @classmethod
    def read(cls, path: str | Path) -> Config:
        try:
            return cls.parse(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise InputError(f"The config file {path} cannot be read: {error.strerror}.") from error
        except ValueError as error:
            raise InputError(f"In the config file {path}: {error}") from error

    @classmethod
    def preset(cls, name: str, registry: Registry) -> Config:
        if name not in registry.presets:
            raise unknown_name("preset", name, registry.presets)
        return cls.read(registry.presets[name])

    def over(self, base: Config) -> Config:
        """These settings, with `base` filling the gaps."""
        names = {**base.options, **self.options}
        options = {n: {**base.options.get(n, {}), **self.options.get(n, {})} for n in names}
        column = {**(base.column or {}), **(self.column or {})} or None
        return dataclasses.replace(base, **{**self.as_data(), "options": options, "column": column})

    def encoders_of(self, kind: str) -> tuple[str, ...]:
        """Those that are named for a kind of input."""
        named = self.encoder.get(kind) if isinstance(self.encoder, dict) else self.encoder
        return (named,) if isinstance(named, str) else named or ()

    def reading(self) -> dict[str, Any]:
        """The settings that `read_input` takes."""
        return {key: getattr(self, key) for key in ("labels", "columns", "exclude", "id", "column")}

    def as_data(self) -> dict[str, Any]:
        """The settings that are given, as `parse` takes them."""
        return {key: value for key, value in vars(self).items() if value is not None}


def parse_settings(assignments: Iterable[str]) -> dict[str, dict[str, str]]:
    """``NAME.OPTION=VALUE`` texts as `Config.options`."""
    options: dict[str, dict[str, str]] = {}
    for assignment in assignments:
        target, equals, value = assignment.partition("=")
        name, _, key = target.strip().rpartition(".")
        if not (equals and name and key):
            raise InputError(
                f"--set takes NAME.OPTION=VALUE, as in gat.heads=4, not {assignment!r}."
            )
        options.setdefault(name, {})[key.replace("-", "_")] = value
    return options


def _parse(key: str, value: Any, hint: Any) -> Any:
    if key == "k":
        return _cluster_range(value)
    if key == "options":
        if not (isinstance(value, Mapping) and all(isinstance(v, Mapping) for v in value.values())):
            raise InputError("options must hold a table for each component, as in [options.gat].")
        return {name: dict(options) for name, options in value.items()}
    if key == "column":
        if not isinstance(value, Mapping):
            raise InputError('column must give each name a type, as in {"zip": "category"}.')
        return {str(name): _parse("columns", types, str) for name, types in value.items()}
    if key == "sample" and value == "all":
        return value
    if key in ("columns", "exclude"):
        # As a data frame's own `columns`, which may be numbers.
        names = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        value = [str(name) if isinstance(name, Integral) else name for name in names]
    if key in _LISTS:
        return _parse_list(key, value)
    if key == "encoder" and isinstance(value, Mapping):
        return {kind: _encoders(names) for kind, names in value.items()}
    if key == "encoder":
        return _encoders(value)
    value = _scalar(key, value, hint.__args__[0])
    if key in _LEAST and value < _LEAST[key]:
        raise InputError(f"{key} must be at least {_LEAST[key]}, not {value}.")
    return value


def _encoders(value: Any) -> Encoders:
    names = _parse_list("encoder", value)
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"encoder names {twice[0]} twice. Each view needs another encoder.")
    return names[0] if len(names) == 1 else names


def _parse_list(key: str, value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else [value]
    return tuple(_scalar(key, entry, str) for entry in listed)


def _scalar(key: str, value: Any, hint: Any) -> Any:
    try:
        return convert(value, hint)
    except ValueError:
        raise InputError(f"{key} must be {describe(hint)}, not {value!r}.") from None


def _cluster_range(value: Any) -> tuple[int, int]:
    parts = value.split(":") if isinstance(value, str) else value
    parts = list(parts) if isinstance(parts, list | tuple) else [parts]
    try:
        low, high = (convert(part, int) for part in (parts * 2 if len(parts) == 1 else parts))
    except ValueError:
        raise InputError(f"K must be a whole number or a range MIN:MAX, not {value!r}.") from None
    if low < 1:
        raise InputError(f"K must be at least 1, not {low}.")
    if low > high:
        raise InputError(f"The range of K is empty: {low} is more than {high}.")
    return low, high
