"""``clust compare``"""

import json
from pathlib import Path
from typing import Annotated

import typer

from clust.cli import parameters as p
from clust.cli.pipeline import merged_config
from clust.errors import InputError


def compare(
    sources: Annotated[
        list[str], typer.Argument(metavar="[INPUT] [RUN]...", help="An input, saved runs, or both.")
    ],
    presets: Annotated[
        list[str] | None, p.one_of("preset", "A recipe to run; repeatable.", "--preset")
    ] = None,
    files: Annotated[
        list[Path] | None, p.named("Settings to run; repeatable.", "--config", metavar="FILE.toml")
    ] = None,
    seeds: Annotated[
        list[str] | None, p.named("Run each with these. [default: 0]", "--seed", metavar="N,M")
    ] = None,
    out: Annotated[Path | None, p.named("Keep the new runs under it.", metavar="DIR")] = None,
    overwrite: p.Overwrite = False,
    k: p.Clusters = None,
    labels: p.Labels = None,
    metric: p.Metrics = None,
    columns: p.Columns = None,
    exclude: p.Exclude = None,
    id_column: p.Id = None,
    column: p.ColumnTypes = None,
    settings: p.Settings = None,
    device: p.Device = None,
    threads: p.Threads = None,
    no_cache: p.NoCache = False,
    as_json: p.Json = False,
) -> None:
    """Set saved runs, presets, configs and seeds side by side, and show how they differ."""
    table = {"columns": columns, "exclude": exclude, "id": id_column, "column": column}
    flags = {"k": k, "labels": labels, "metric": metric, "device": device, "threads": threads}
    shared = merged_config(None, None, settings, **table, **flags)
    from clust.cli.terminal import harmless, tell, terminal_progress
    from clust.jobs import comparing
    from clust.jobs.job import Job

    listed = [seed for given in seeds or () for seed in given.split(",")]
    recipes = comparing.Recipes(shared, presets or (), files or (), listed)
    with terminal_progress() as progress:
        found = comparing.compare(Job(progress, not no_cache), sources, recipes, out, overwrite)
    tell(found.warnings())
    if as_json:
        typer.echo(json.dumps(found.rows(), indent=2))
    elif found.results:
        typer.echo("\n".join(map(harmless, found.lines())))
    if found.errors:
        raise InputError(" ".join(f"{name}: {error}" for name, error in found.errors.items()))
