"""The rules for what a class declares."""

from typing import get_args

from clust.api.components import Stage
from clust.api.options import checked_options
from clust.api.registry import installed
from clust.api.search_space import Choice
from clust.testing.rules import Rule, require
from clust.testing.subject import Subject
from clust.vectors.space import Distance


def builds_with_its_defaults(subject: Subject) -> None:
    """Implement the abstract methods, give every option a default of its type and within its
    bounds, declare options with option() and not in __init__, and install what the module imports.
    """
    component = subject.make()
    require(
        # The one that dataclasses writes comes from no file.
        type(component).__init__.__code__.co_filename.startswith("<string"),
        "It defines __init__.",
        "Remove it, and declare options with option().",
    )
    checked_options(type(component), subject.name, component.options())
    require(
        not subject.component.learned(),
        "It has learned state before it is fitted.",
        "Set attributes that end in an underscore only while fitting, and annotate none in the "
        "class: that would make it an option.",
    )
    uses = sum(entry.descriptor.name == subject.name for entry in installed())
    require(
        uses < 2 or not component.options(),
        "It has options, and shares its name with a component of another kind.",
        "Rename one of them, as --set NAME.OPTION goes by the name alone.",
    )


def declares_valid_settings(subject: Subject) -> None:
    """Let each search range belong to an option, and lie within that option's type and bounds."""
    component = subject.component
    if subject.kind == "encoder":
        kinds = getattr(component, "accepts", None)
        known = tuple(kind.kind for kind in installed().input_kinds())
        require(
            isinstance(kinds, tuple | list) and kinds and set(kinds) <= set(known),
            f"Its accepts is {kinds!r}.",
            f"Set accepts to a tuple of any of {known}, with no annotation.",
        )
        require(
            not (searched := component.search_space()),
            f"It gives {', '.join(searched)} a search range, but an encoder runs once and is "
            "never searched.",
            "Remove search=, or move that step into a refiner.",
        )
    require(
        (distance := getattr(component, "distance", None)) in (None, *get_args(Distance))
        or subject.kind not in ("encoder", "refiner"),
        f"Its distance is {distance!r}.",
        f"Set distance to one of {get_args(Distance)}, or to None.",
    )
    if isinstance(component, Stage):
        for flag in ("needs_n_clusters", "generalises"):
            require(
                not callable(getattr(type(component), flag)),
                f"Its {flag} is a method, which always counts as true.",
                "Put @property above it.",
            )
        for key, axis in component.search_space().items():
            for value in axis.values if isinstance(axis, Choice) else map(axis.decode, (0, 1)):
                # A log scale can overshoot its end in the last digit.
                near = float(f"{value:.12g}") if isinstance(value, float) else value
                checked_options(type(component), subject.name, {key: near})


RULES: list[Rule] = [builds_with_its_defaults, declares_valid_settings]
