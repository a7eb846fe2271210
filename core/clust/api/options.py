"""Typed options: how a component declares them, and how given values are checked."""

import dataclasses
import inspect
import math
import numbers
import os
import sys
import types
from pathlib import Path
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from clust.api.search_space import Axis
from clust.errors import InputError, unknown_name

_WORDS = {"true": True, "yes": True, "false": False, "no": False}
_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    Path: "a path",
    type(None): "none",
}


def option(
    default: Any,
    help: str,
    *,
    low: float | None = None,
    high: float | None = None,
    search: Axis | None = None,
) -> Any:
    """Declare an option of a component.

    `low` and `high` bound the values that are accepted, both included. `search` is the range
    that an optimizer explores unless the user sets the option.

    Annotate it as a bool, int, float, str, Path or Literal, or a union of those and None. A Path
    is made absolute, and may be given again when a saved run is used, as files move.
    """
    metadata = {"help": help, "low": low, "high": high, "search": search}
    return dataclasses.field(default=default, metadata=metadata)


def checked_options(component: type, name: str, given: dict[str, Any]) -> dict[str, Any]:
    """`given` in the declared types. Text, as it comes from ``--set``, is parsed."""
    fields = {field.name: field for field in dataclasses.fields(component)}
    hints = _option_types(component) if given else {}
    checked = {}
    for key, raw in given.items():
        if key not in fields:
            raise unknown_name(f"{name} option", key, fields)
        try:
            value = convert(raw, hints[key])
        except ValueError:
            raise InputError(f"{name}.{key} must be {describe(hints[key])}, not {raw!r}.") from None
        except TypeError as error:
            raise InputError(f"{name}.{key}: {error}") from None
        low, high = fields[key].metadata.get("low"), fields[key].metadata.get("high")
        if isinstance(value, int | float):
            if low is not None and value < low:
                raise InputError(f"{name}.{key} must be at least {low}, not {value}.")
            if high is not None and value > high:
                raise InputError(f"{name}.{key} must be at most {high}, not {value}.")
        checked[key] = value
    return checked


def path_options(component: type) -> list[str]:
    hints = _option_types(component)
    return [key for key, hint in hints.items() if Path in (hint, *get_args(hint))]


def plain_options(options: dict[str, Any]) -> dict[str, Any]:
    """Checked options as JSON data."""
    return {key: str(v) if isinstance(v, Path) else v for key, v in options.items()}


def _option_types(component: type) -> dict[str, Any]:
    """The options' annotations alone, as others may name what only type checkers import."""
    hints: dict[str, Any] = {}
    for field in dataclasses.fields(component):
        owner = next(c for c in component.__mro__ if field.name in inspect.get_annotations(c))
        annotated = types.SimpleNamespace(__annotations__={field.name: field.type})
        # A class made by exec may belong to no imported module.
        scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        hints |= get_type_hints(annotated, scope)
    return hints


def convert(value: Any, hint: Any) -> Any:
    """`value` as the type `hint`, or a ValueError."""
    text = value.strip().lower() if isinstance(value, str) else None
    origin, choices = get_origin(hint), get_args(hint)
    if origin in (Union, types.UnionType):
        for choice in sorted(choices, key=lambda member: member in (str, Path)):
            try:
                return convert(value, choice)
            except ValueError:
                continue
    elif origin is Literal:
        for choice in choices:
            if str(choice).lower() == str(value).strip().lower():
                return choice
    elif hint is type(None):
        if value is None or text == "none":
            return None
    elif hint is bool:
        if isinstance(value, bool) or text in _WORDS:
            return _WORDS.get(text or "", value)
    elif hint in (int, float):
        kind = numbers.Integral if hint is int else numbers.Real
        is_number = isinstance(value, kind) and not isinstance(value, bool)
        if (text is not None or is_number) and math.isfinite(number := hint(value)):
            return number
    elif hint is str:
        if isinstance(value, str | os.PathLike):
            return os.fspath(value)
    elif hint is Path:
        if isinstance(value, str | os.PathLike) and os.fspath(value):
            return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111, as ~nobody raises
    else:
        raise TypeError(f"an option is a bool, int, float, str, Path, Literal or None, not {hint}.")
    raise ValueError(value)


def describe(hint: Any) -> str:
    """The values that `hint` allows, in words."""
    if get_origin(hint) is Literal:
        return "one of " + ", ".join(map(str, get_args(hint)))
    return " or ".join(map(describe, get_args(hint))) or _TYPE_NAMES.get(hint, str(hint))


def option_rows(component: type) -> list[tuple[str, Any, str, str]]:
    """Each option's name, default, allowed values and meaning."""
    hints = _option_types(component)
    rows = []
    for field in dataclasses.fields(component):
        bounds = [
            f", {words} {bound}"
            for words, key in (("at least", "low"), ("at most", "high"))
            if (bound := field.metadata.get(key)) is not None
        ]
        allowed = describe(hints[field.name]) + "".join(bounds)
        rows.append((field.name, field.default, allowed, field.metadata.get("help", "")))
    return rows
