"""The report's cost, and the time from an edit in ``clust view`` until Chromium has drawn it."""

import shutil
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import clust
from clust.report import build_report
from clust_bench.measure import Measurement, Settings, missing_modules, timed

#: What the page's keys and buttons call, with the largest cluster open.
_EDITS = {
    "move 100": "moveTo(grouping.members.get(0).slice(0, 100), 1)",
    "rename": "send({action: 'rename', cluster: 0, name: 'first'})",
    "split": "split(0)",
    "merge": "mergeAll([0, 1])",
}
_UNTIL_DRAWN = """async () => {
  const [start, version] = [performance.now(), grouping.version];
  await %s;
  await browser.loading;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (grouping.version === version) throw new Error("The edit was refused.");
  return (performance.now() - start) / 1000;
}"""
_REPEATS = 3


def run(settings: Settings) -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as scratch:
        for folder in saved_runs(Path(scratch), 5000 if settings.quick else 100_000):
            fitted = clust.load(folder).run_
            page, seconds = timed(lambda: build_report(fitted))  # noqa: B023
            size = {"MB": len(page.encode()) / 1e6}
            yield Measurement(f"{folder.name}: report", "clust", seconds, quality=size)
            yield from edits(folder)


def saved_runs(scratch: Path, count: int) -> Iterator[Path]:
    rng = np.random.default_rng(0)
    for noun, k, width in (("vectors", 50, 384), ("rows", 10, 10)):
        kinds = rng.integers(k, size=count)
        points = 2 * rng.normal(size=(k, width))[kinds] + rng.normal(size=(count, width))
        if noun == "vectors":
            np.save(source := scratch / "vectors.npy", points.astype(np.float32))
        else:
            frame = pd.DataFrame(points.round(2)).add_prefix("x")
            frame["town"] = [f"town {kind % 4}" for kind in kinds]
            frame["who"] = [f"person-{row}" for row in range(count)]
            frame.to_csv(source := scratch / "rows.csv", index=False)
        folder = scratch / f"{count:,} {noun}"
        clust.Pipeline(n_clusters=k, optimizer="none").fit(source).save(folder)
        yield folder


def edits(folder: Path) -> Iterator[Measurement]:
    if missing_modules(["playwright"]) or not (program := shutil.which("chromium")):
        yield Measurement(f"{folder.name}: edits", "clust", missing="needs playwright and chromium")
        return
    from playwright.sync_api import sync_playwright

    with clust.view(folder, browser=False) as served, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program).new_page()
        _, seconds = timed(lambda: page.goto(f"{served.url}#cluster=0"))
        yield Measurement(f"{folder.name}: open", "clust", seconds)
        times: dict[str, list[float]] = {name: [] for name in (*_EDITS, "undo")}
        for name, call in [*_EDITS.items()] * _REPEATS:
            times[name].append(page.evaluate(_UNTIL_DRAWN % call))
            times["undo"].append(page.evaluate(_UNTIL_DRAWN % "undo()"))
        for name, own in times.items():
            median, worst = statistics.median(own), {"slowest": max(own)}
            yield Measurement(f"{folder.name}: {name}", "clust", median, quality=worst)
