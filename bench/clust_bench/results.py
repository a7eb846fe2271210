"""A run's results as JSON, and how they compare with an earlier run's."""

import json
import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from clust.errors import InputError
from clust_bench.measure import Measurement, Settings

Row = dict[str, Any]

#: Timings on one machine differ by less than this from run to run.
SLOWER = 1.2
SCORES, SCORE_DROP = ("ARI", "NMI", "ACC", "recall", "cosine"), 0.01


def rows_of(suite: str, measurements: list[Measurement]) -> list[Row]:
    """The measurements by case, each with its speed against its case's fastest peer."""
    rows, cases = [], [one.case for one in measurements]
    for one in sorted(measurements, key=lambda one: cases.index(one.case)):
        peers = [m.seconds for m in measurements if m.peer and m.case == one.case and m.seconds]
        ratio = min(peers) / one.seconds if peers and one.seconds else None
        share = one.floor_seconds / one.seconds if one.floor_seconds and one.seconds else None
        rows.append({"suite": suite, **asdict(one), "ratio": ratio, "share_of_limit": share})
    # The round trip turns NumPy's scalars into numbers, and NaN, which JSON lacks, into None.
    text = json.dumps(rows, default=lambda scalar: scalar.item())
    return json.loads(text, parse_constant=lambda _: None)


def environment(settings: Settings) -> dict[str, Any]:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).split(": ")[1]
    versions = {one.name: one.version for one in metadata.distributions()}
    return {
        "processor": processor,
        "platform": platform.platform(),
        "threads": settings.threads,
        "quick": settings.quick,
        "versions": {"python": platform.python_version(), **dict(sorted(versions.items()))},
    }


def write(path: Path, about: dict[str, Any], rows: list[Row]) -> None:
    path.write_text(json.dumps({**about, "measurements": rows}, indent=1))


def read(path: Path) -> dict[tuple[str, str, str], Row]:
    try:
        return {_key(row): row for row in json.loads(path.read_bytes())["measurements"]}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is not a results file of `clust bench`: {error!r}") from error


def comparable(rows: list[Row], old: dict[tuple[str, str, str], Row]) -> list[tuple[Row, Row]]:
    """Pairs of our own rows, now and before."""
    return [(row, old[_key(row)]) for row in rows if not row["peer"] and _key(row) in old]


def regressions(row: Row, before: Row) -> Iterator[str]:
    label = " / ".join(_key(row))
    if before["seconds"] and not row["seconds"]:
        yield f"{label}: no longer runs"
    elif before["seconds"] and row["seconds"] > SLOWER * before["seconds"]:
        yield f"{label}: {row['seconds'] / before['seconds']:.2f} times as slow"
    for score in SCORES:
        now, then = row["quality"].get(score), before["quality"].get(score)
        if isinstance(then, float) and isinstance(now, float) and then - now > SCORE_DROP:
            yield f"{label}: {score} fell from {then:.3f} to {now:.3f}"


def _key(row: Row) -> tuple[str, str, str]:
    return row["suite"], row["case"], row["name"]
