"""The rules for a plugin as a whole."""

import subprocess
import sys
from importlib import metadata
from pathlib import Path

from clust.api.options import checked_options
from clust.api.registry import installed, missing_requirements
from clust.engine.config import KIND_OF, Config
from clust.testing.rules import Rule, require

_HEAVY = ("torch", "numba", "sklearn", "pandas", "umap", "transformers")


def faults_of(plugin: str) -> list[str]:
    starts = f"Plugin {plugin} ", f"Plugin {plugin}:"
    return [f for f in (*installed().faults, *missing_requirements()) if f.startswith(starts)]


def loads(plugin: str) -> None:
    """Remove that cause. After a change to pyproject.toml, install the plugin again."""
    require(not (faults := faults_of(plugin)), " ".join(faults))
    for point in metadata.entry_points(group="clust", name=plugin):
        for kind in point.dist.entry_points.select(group="clust.inputs") if point.dist else ():
            installed().input_kind(kind.name)


def imports_nothing_heavy(plugin: str) -> None:
    """Every run imports the module with the hooks. Keep the components in other modules, which
    each Descriptor names as text.
    """
    for point in metadata.entry_points(group="clust", name=plugin):
        code = f"import sys, {point.module}; print('\\n', *set({_HEAVY}) & set(sys.modules))"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        heavy = done.stdout.splitlines()[-1].split() if done.returncode == 0 else []
        require(not heavy, f"Importing {point.module} imports {', '.join(sorted(heavy))}.")


def has_valid_presets(plugin: str) -> None:
    """Write each file under presets/ as for --config, with names and options that exist."""
    registry = installed()
    for folder in getattr(registry.plugins.get(plugin), "__path__", ()):
        for file in sorted(Path(folder).glob("presets/*.toml")):
            config = Config.read(file)
            for name, options in config.options.items():
                checked_options(registry.named(name), name, options)
            for key, kind in KIND_OF.items():
                named = getattr(config, key) or ()
                for names in named.values() if isinstance(named, dict) else [named]:
                    for name in [names] if isinstance(names, str) else names:
                        registry.entry(kind, name)


RULES: list[Rule] = [loads, imports_nothing_heavy, has_valid_presets]
