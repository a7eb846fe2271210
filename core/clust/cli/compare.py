"""``clust compare``"""

import dataclasses
import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clust.cli import parameters as p
from clust.cli.pipeline import merged_config
from clust.errors import InputError

if TYPE_CHECKING:
    from clust.engine.config import Config
    from clust.inputs.dataset import Dataset
    from clust.jobs.job import Job

Row = dict[str, Any]


def compare(
    source: p.Input,
    presets: Annotated[
        list[str], p.one_of("preset", "A recipe to run; repeat it for each.", "--preset")
    ],
    k: p.Clusters = None,
    labels: p.Labels = None,
    metric: p.Metrics = None,
    columns: p.Columns = None,
    settings: p.Settings = None,
    seed: p.Seed = None,
    device: p.Device = None,
    threads: p.Threads = None,
    no_cache: p.NoCache = False,
    as_json: p.Json = False,
) -> None:
    """Run several presets on one input, and show their scores, K and time side by side."""
    flags = {"k": k, "labels": labels, "columns": columns, "seed": seed}
    flags |= {"device": device, "threads": threads}
    given = merged_config(None, None, settings, **flags)
    configs = {name: merged_config(name, None, settings, **flags) for name in presets}
    # Every preset reports the scores that any of them adds to the usual ones.
    usual = merged_config("default", None, None, columns=None).metric or ()
    asked = [name for c in configs.values() for name in c.metric or () if name not in usual]
    asked += metric or ()
    from clust.cli.terminal import terminal_progress
    from clust.jobs.job import Job
    from clust.runtime.timing import Stopwatch

    dataset = Job().read(source, given)
    for name, config in configs.items():
        configs[name] = dataclasses.replace(config, metric=tuple(dict.fromkeys(asked)))
        _refuse_early(name, configs[name], given, dataset)
    with terminal_progress() as progress:
        job = Job(progress, cache=not no_cache)
        rows = [
            _row(name, config, dataset, dataclasses.replace(job, watch=Stopwatch()))
            for name, config in configs.items()
        ]
    done = [row for row in rows if "error" not in row]
    if as_json:
        typer.echo(json.dumps(rows, indent=2))
    elif done:
        _show(done)
    if failed := [f"Preset {row['preset']}: {row['error']}" for row in rows if "error" in row]:
        raise InputError(" ".join(failed))


def _refuse_early(name: str, config: "Config", given: "Config", dataset: "Dataset") -> None:
    from clust.jobs.job import Job

    try:
        if (config.labels, config.columns) != (given.labels, given.columns):
            raise InputError("It names labels or columns. Give those for all, as options.")
        Job().checked_plan(dataset, config)
    except InputError as error:
        raise InputError(f"Preset {name}: {error}") from error


def _row(name: str, config: "Config", dataset: "Dataset", job: "Job") -> Row:
    from clust.cli.terminal import tell
    from clust.jobs.pipeline import run_pipeline

    encodings = len(job.encodings)
    try:
        run = run_pipeline(job, dataset, config)
    except InputError as error:
        return {"preset": name, "error": str(error)}
    record = run.record()
    tell((message for message in run.told() if message.severity == "warning"), f"{name}: ")
    plan = run.model.plan
    return {
        "preset": name,
        "stages": [step.name for step in (plan.encoder, *plan.searched)],
        "n_clusters": record["n_clusters"],
        "scores": {step.name: record["scores"][step.name] for step in plan.metrics},
        "label_tuned": record["label_tuned"],
        "encode_seconds": record["timings"].get("encode", 0.0),
        "reused_encoding": len(job.encodings) == encodings,
        "seconds": round(sum(record["timings"].values()), 4),
    }


def _show(rows: list[Row]) -> None:
    lines = [["preset", "stages", "K", *rows[0]["scores"], "encode", "total"]]
    for row in rows:
        scores = ("undefined" if s is None else f"{s:.3f}" for s in row["scores"].values())
        encode = "reused" if row["reused_encoding"] else f"{row['encode_seconds']:.1f} s"
        name, stages = row["preset"] + "*" * row["label_tuned"], " > ".join(row["stages"])
        lines.append(
            [name, stages, str(row["n_clusters"]), *scores, encode, f"{row['seconds']:.1f} s"]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = enumerate(zip(line, widths, strict=True))
        typer.echo("  ".join(cell.ljust(w) if at < 2 else cell.rjust(w) for at, (cell, w) in cells))
    if any(row["label_tuned"] for row in rows):
        typer.echo("* label_tuned")
    if len(rows) > 1:
        typer.echo(
            "\nSilhouette and modularity are comparable only under one encoder and distance."
        )
