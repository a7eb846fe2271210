"""The five hooks through which a plugin announces its components."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import pluggy

Kind = Literal["encoder", "refiner", "assigner", "optimizer", "metric"]
KINDS: tuple[Kind, ...] = get_args(Kind)

#: Rises when a change would break plugins. A plugin states the one that it is written for as
#: ``CLUST_API``; without that, it is 1.
API_VERSION = 1

hookspec = pluggy.HookspecMarker("clust")
hookimpl = pluggy.HookimplMarker("clust")


@dataclass(frozen=True)
class Descriptor:
    """Names a component without importing it.

    Parameters
    ----------
    name : str
        What users type, as in ``--refiner gat``.
    summary : str
        One line for ``clust plugins list``.
    target : str
        The class, as ``"package.module:Class"``.
    """

    name: str
    summary: str
    target: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w+.-]*", self.name):
            raise ValueError(f"A name takes letters, digits and + . - _, unlike {self.name!r}.")


@hookspec
def clust_encoders() -> Iterable[Descriptor]:
    """Components that turn items into vectors."""
    return ()


@hookspec
def clust_refiners() -> Iterable[Descriptor]:
    """Components that turn vectors into better vectors."""
    return ()


@hookspec
def clust_assigners() -> Iterable[Descriptor]:
    """Components that turn vectors into labels."""
    return ()


@hookspec
def clust_optimizers() -> Iterable[Descriptor]:
    """Components that propose populations of settings."""
    return ()


@hookspec
def clust_metrics() -> Iterable[Descriptor]:
    """Components that score a partition."""
    return ()
