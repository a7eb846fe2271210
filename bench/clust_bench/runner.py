"""Runs suites and writes their results."""

import pkgutil
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from clust.errors import InputError, unknown_name
from clust_bench import display, results, suites
from clust_bench.measure import Measurement, Settings, missing_modules, same_threads


def suite_names(package: ModuleType = suites) -> list[str]:
    modules = pkgutil.iter_modules(getattr(package, "__path__", []))
    return [module.name for module in modules if not module.name.startswith("_")]


def _suite(name: str) -> Callable[[Settings], Iterable[Measurement]]:
    kind, is_component, component = name.partition(":")
    if is_component:
        from clust_bench.suites.pipeline import component_suite

        return component_suite(kind, component)
    module: ModuleType = suites
    for part in name.split("."):
        if part not in suite_names(module):
            raise unknown_name("suite", part, suite_names(module))
        module = import_module(f"{module.__name__}.{part}")
    if not hasattr(module, "run"):
        raise InputError(f"{name} runs only as a part of its suite.")
    return module.run


def run(names: list[str], settings: Settings, out: Path | None, compare: Path | None) -> bool:
    """Whether all of our results were right, and none has regressed."""
    if settings.data is not None and not settings.data.is_dir():
        raise InputError(f"The data folder {settings.data} does not exist.")
    old = results.read(compare) if compare else None
    rows: list[results.Row] = []
    with same_threads(settings.threads):
        chosen = {name: _suite(name) for name in names or suite_names()}
        folder = _make_folder(out)
        about = results.environment(settings)
        print(f"{about['processor']}, {settings.threads} threads")
        for name, suite in chosen.items():
            measurements = []
            for one in suite(replace(settings, out=folder)):
                _tell(f"{name}: {one.case}: {one.name}")
                measurements.append(one)
            rows += (new := results.rows_of(name, measurements))
            results.write(folder / "results.json", about, rows)
            display.print_tables(name, new)
            if absent := missing_modules(["matplotlib"]):
                _tell(f"The plot {absent}")
            else:
                display.plot(folder / f"{name.replace(':', '-')}.png", new)
    _tell(f"Results are in {folder}")
    is_right = not any(row["wrong"] and not row["peer"] for row in rows)
    return (old is None or _holds_up(results.comparable(rows, old))) and is_right


def _make_folder(out: Path | None) -> Path:
    folder = out or Path("clust-runs", time.strftime("bench-%Y%m%d-%H%M%S"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}.") from error
    return folder


def _holds_up(pairs: list[tuple[results.Row, results.Row]]) -> bool:
    if not pairs:
        raise InputError("The old results share no case with this run; use the same options.")
    found = [message for pair in pairs for message in results.regressions(*pair)]
    for message in found:
        print(f"REGRESSION {message}")
    print(f"Compared {len(pairs)} measurements: {len(found) or 'no'} regressions.")
    return not found


def _tell(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
