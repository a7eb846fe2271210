"""The commands that use a saved run: ``predict``, ``export``, ``report`` and ``recut``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clust.cli import parameters as p
from clust.errors import InputError
from clust.escaping import counted, text_cell

if TYPE_CHECKING:
    from clust.io.run import Run

Moved = Annotated[str | None, p.named("Where the run's input is now.", "--input", metavar="MOVED")]
MovedPaths = Annotated[
    list[str] | None,
    p.named("A path that has moved, such as dinov2.weights.", "--set", metavar="NAME.OPTION=PATH"),
]


def predict(
    run_folder: p.RunArgument,
    source: p.Input,
    out: Annotated[Path, p.named("Like labels.csv, with novel and names.", metavar="FILE.csv")],
    settings: MovedPaths = None,
    overwrite: p.Overwrite = False,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
    no_cache: p.NoCache = False,
) -> None:
    """Sort new items into the clusters of a run."""
    from clust.cli.terminal import harmless, tell, terminal_progress
    from clust.engine.config import Config
    from clust.io.new_files import new_file
    from clust.io.run import FILES
    from clust.io.run_folder import holds_run
    from clust.io.run_tables import flag_cells, write_labels
    from clust.io.source import read_new
    from clust.jobs import predicting
    from clust.jobs.job import Job

    if out.name.lower() in FILES and holds_run(out.parent):
        raise InputError(f"{out} is one of a run's own files. Give --out another name.")
    if out.suffix.lower() != ".csv":
        raise InputError(f"predict writes CSV, so --out must end in .csv, unlike {out}.")
    overrides = Config.parse({"device": device, "threads": threads})
    run = _load(run_folder, settings)
    dataset = read_new(run, source)
    with terminal_progress() as progress, new_file(out, overwrite, dataset.path) as file:
        job = Job(progress, cache=not no_cache, scheduler=scheduler)
        found = predicting.predict(job, run, dataset, overrides)
        labelling, encoded = found.labelling, found.encoded
        names = [text_cell(run.clusters.names.get(at, "")) for at in labelling.cluster.tolist()]
        duplicate_of, near_copy_of = predicting.duplicates(run, encoded, overrides)
        more = {"novel": flag_cells(found.novel)} | ({"name": names} if run.clusters.names else {})
        write_labels(file, encoded.names, labelling, duplicate_of, near_copy_of, **more)
    tell(found.messages)
    typer.echo(harmless(f"Wrote {counted(len(encoded.names), 'label')} to {out}."))


def export(
    run_folder: p.RunArgument,
    target: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier export.")
    ],
    link: Annotated[bool, typer.Option("--link", help="Link to pictures; do not copy.")] = False,
    moved: Moved = None,
) -> None:
    """Sort the pictures into a folder per cluster, or add the cluster to a table's rows."""
    from clust.cli.terminal import harmless, tell, terminal_progress
    from clust.io.export import export_run

    run = _load(run_folder)
    with terminal_progress() as progress:
        done = export_run(run, target, link, moved, progress)
    tell(done.messages)
    typer.echo(harmless(f"Exported {done.count:,} of {len(run.names):,} items to {target}."))


def report(run_folder: p.RunArgument, moved: Moved = None) -> None:
    """Write a run's report.html again."""
    from clust.cli.terminal import harmless, tell
    from clust.io.run import REPORT
    from clust.jobs.reporting import write_report

    tell(write_report(_load(run_folder), page := run_folder / REPORT, moved))
    typer.echo(harmless(f"Wrote {page}."))


def recut(
    run_folder: p.RunArgument,
    k: Annotated[str, typer.Option("-k", metavar="K", help="The number of clusters.")],
    out: p.RunOut = None,
    overwrite: p.Overwrite = False,
    device: p.Device = None,
    threads: p.Threads = None,
    as_json: p.Json = False,
) -> None:
    """Cut a run into another number of clusters, without encoding or searching again."""
    from clust.cli.summary import show_run
    from clust.cli.terminal import terminal_progress
    from clust.engine.config import Config
    from clust.io.run_folder import claim_run_folder
    from clust.jobs import recutting
    from clust.jobs.job import Job
    from clust.jobs.saving import save_run

    if not k.isdecimal() or not int(k):
        raise InputError(
            f"recut takes one number of clusters from 1, as in -k 3, not {k!r}. To search a "
            "range, use clust pipeline -k MIN:MAX."
        )
    overrides = Config.parse({"device": device, "threads": threads})
    run = _load(run_folder)
    with terminal_progress() as progress, claim_run_folder(out, overwrite) as folder:
        run = save_run(recutting.recut(Job(progress), run, int(k), overrides), folder)
    show_run(run, folder.path, as_json)


def _load(folder: Path, settings: list[str] | None = None) -> "Run":
    from clust.cli.terminal import tell
    from clust.engine.config import parse_settings
    from clust.io.model_files import load_model
    from clust.io.run_tables import unread_labels

    run = load_model(folder, parse_settings(settings or ()))
    tell(unread_labels(run, folder))
    return run
