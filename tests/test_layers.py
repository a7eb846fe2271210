"""Imports point inwards, and light commands stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OUTER = ("io", "report", "cli", "estimator", "testing", "__main__", "__init__")
OPEN_TO_PLUGINS = ("algorithms", "errors", "kernels", "linalg", "nn", "partitions", "threads")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def modules(package):
    for path in (ROOT / package).rglob("*.py"):
        yield path, Path(path.relative_to(ROOT / package).parts[0]).stem


def test_the_core_imports_no_plugin_and_no_outer_layer():
    for path, part in modules("core/clust"):
        for top, *rest in imports(path):
            assert top not in ("clust_plugins", "clust_bench"), path
            if top == "clust" and rest and part not in OUTER:
                assert rest[0] not in OUTER, f"{path} imports clust.{rest[0]}"


def test_plugins_import_the_public_core_and_no_other_plugin():
    import clust

    for path, plugin in modules("plugins/clust_plugins"):
        for top, *rest in imports(path):
            assert top != "clust_bench", path
            if top == "clust_plugins":
                assert rest[0] == plugin, f"{path} imports the plugin {rest[0]}"
            if top == "clust" and rest:
                assert rest[0] in (*clust.__all__, *OPEN_TO_PLUGINS), f"{path}: clust.{rest[0]}"
                assert not any(name.startswith("_") for name in rest), path


@pytest.mark.parametrize(
    "arguments", [None, ["--help"], ["pipeline", "--help"], ["plugins", "list"]]
)
def test_starting_loads_nothing_heavy(arguments):
    command = f"from clust.cli import main; main({arguments})" if arguments else "import clust"
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {command}"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "clust" in loaded
    assert not loaded & {"torch", "numba", "sklearn", "umap", "pandas", "numpy", "scipy"}
