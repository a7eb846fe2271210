"""Finds the groups in unlabelled images, tables and embeddings.

The public names load on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clust.api.components import (
        Assigner,
        Assignment,
        Encoder,
        Metric,
        Optimizer,
        PopulationMetric,
        Proposals,
        Refiner,
    )
    from clust.api.context import Context
    from clust.api.features import Features, Head
    from clust.api.groups import Groups
    from clust.api.hooks import Descriptor, hookimpl
    from clust.api.items import Files, Items
    from clust.api.options import option
    from clust.api.search_space import Axis, Choice, Float, Int, SearchSpace
    from clust.api.truth import Truth
    from clust.errors import ClustNote, ClustWarning, InputError, UnreadableItemError
    from clust.hierarchy import Branches, Hierarchy
    from clust.inputs.images.items import Images
    from clust.inputs.tables.items import Table
    from clust.inputs.tables.roles import ColumnType
    from clust.inputs.text_files import read_text
    from clust.inputs.vectors import Vectors
    from clust.python.functions import compare, embed
    from clust.python.pipeline import Pipeline, load
    from clust.server.serving import View, view
    from clust.vectors.memo import Sharing
    from clust.vectors.space import Projection, Space

__all__ = [
    "Assigner",
    "Assignment",
    "Axis",
    "Branches",
    "Choice",
    "ClustNote",
    "ClustWarning",
    "ColumnType",
    "Context",
    "Descriptor",
    "Encoder",
    "Features",
    "Files",
    "Float",
    "Groups",
    "Head",
    "Hierarchy",
    "Images",
    "InputError",
    "Int",
    "Items",
    "Metric",
    "Optimizer",
    "Pipeline",
    "PopulationMetric",
    "Projection",
    "Proposals",
    "Refiner",
    "SearchSpace",
    "Sharing",
    "Space",
    "Table",
    "Truth",
    "UnreadableItemError",
    "Vectors",
    "View",
    "compare",
    "embed",
    "hookimpl",
    "load",
    "option",
    "read_text",
    "view",
]

# Lightest first: the search stops at the first module that has the name.
_HOMES = (
    "api.hooks",
    "errors",
    "api.search_space",
    "api.options",
    "api.components",
    "api.groups",
    "api.items",
    "api.truth",
    "api.context",
    "hierarchy",
    "vectors.space",
    "api.features",
    "inputs.text_files",
    "inputs.vectors",
    "inputs.tables.items",
    "inputs.images.items",
    "server.serving",
    "python.pipeline",
    "python.functions",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := import_module(f"clust.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'clust' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
