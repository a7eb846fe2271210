"""``clust predict`` and ``clust recut``: the commands that use a saved model."""

from pathlib import Path
from typing import Annotated

import typer

from clust.cli import parameters as p


def predict(
    run_folder: p.RunArgument,
    source: p.Input,
    out: Annotated[Path, p.named("Gets the columns of labels.csv.", metavar="FILE.csv")],
    overwrite: p.Overwrite = False,
    device: p.Device = None,
    threads: p.Threads = None,
    no_cache: p.NoCache = False,
) -> None:
    """Sort new items into the clusters of a run."""
    from clust.cli.summary import show_written
    from clust.cli.terminal import terminal_progress
    from clust.config import Config
    from clust.io.inputs import read_input
    from clust.io.jobs import Job
    from clust.io.model_files import load_model
    from clust.io.new_files import new_file
    from clust.io.run_folder import write_labels

    overrides = Config.parse({"device": device, "threads": threads})
    run, dataset = load_model(run_folder), read_input(source)
    with terminal_progress() as progress, new_file(out, overwrite) as file:
        job = Job(progress, cache=not no_cache)
        labelling, encoded, context = job.predict(run, dataset, overrides)
        write_labels(file, encoded.names, labelling)
    show_written(f"{len(encoded.names):,} labels to {out}", encoded, context)


def recut(
    run_folder: p.RunArgument,
    k: Annotated[int, typer.Option("-k", metavar="K", min=1, help="The number of clusters.")],
    out: p.RunOut = None,
    overwrite: p.Overwrite = False,
    device: p.Device = None,
    threads: p.Threads = None,
    as_json: p.Json = False,
) -> None:
    """Cut a run into another number of clusters, without encoding or searching again."""
    from clust.cli.summary import show_run
    from clust.cli.terminal import terminal_progress
    from clust.config import Config
    from clust.io.jobs import Job
    from clust.io.model_files import load_model
    from clust.io.run_folder import claim_run_folder

    overrides = Config.parse({"device": device, "threads": threads})
    run = load_model(run_folder)
    with terminal_progress() as progress, claim_run_folder(out, overwrite) as folder:
        run = Job(progress).recut(run, k, overrides)
        folder.write(run)
    show_run(run, folder.path, as_json)
