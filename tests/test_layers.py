"""Imports point inwards, and light commands stay light."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
#: Each part of the core may import only those before it.
ORDER = [
    *("errors", "escaping", "threads", "workers", "linalg", "kernels", "partitions", "hierarchy"),
    *("vectors", "api", "algorithms", "analysis", "runtime", "inputs", "nn", "engine"),
    *("corrections", "io", "report", "jobs", "server", "python", "__init__"),
    *("testing", "cli", "__main__"),
]
OPEN_TO_PLUGINS = ("algorithms", "errors", "kernels", "linalg", "nn", "partitions", "threads")
PACKAGES = ["core/clust", "plugins/clust_plugins", "bench/clust_bench", "examples/*/clust_*"]
FILES = {
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for pattern in PACKAGES
    for package in ROOT.glob(pattern)
    for path in package.rglob("*.py")
    if "scaffold" not in path.parent.name or path.stem == "__init__"
}


def imports(module):
    """Every dotted name that it imports, in functions and for type checkers too."""
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def home(name):
    """The module of ours that holds this name, or None."""
    return name if name in FILES else home(name.rpartition(".")[0]) if name else None


def test_the_core_imports_in_one_order():
    def place(module):
        return ORDER.index([*module.split("."), "__init__"][1])

    for module in FILES:
        if module.partition(".")[0] == "clust":
            for other in filter(None, map(home, imports(module))):
                assert other.partition(".")[0] == "clust", f"{module} imports {other}"
                assert place(other) <= place(module), f"{module} imports {other}"


def test_no_imports_form_a_cycle():
    graph = {module: set(map(home, imports(module))) - {None, module} for module in FILES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(FILES)


def test_plugins_import_the_public_core_and_no_other_plugin():
    import clust

    for module in FILES:
        if module.partition(".")[0] in ("clust", "clust_bench"):
            continue
        for top, *rest in (name.split(".") for name in imports(module)):
            assert top != "clust_bench", module
            if top == "clust_plugins":
                assert rest[0] == module.split(".")[1], f"{module} imports the plugin {rest[0]}"
            if top == "clust" and rest:
                assert rest[0] in (*clust.__all__, *OPEN_TO_PLUGINS), f"{module}: clust.{rest[0]}"
                assert not any(name.startswith("_") for name in rest), module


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
