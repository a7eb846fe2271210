"""``clust edit`` and ``clust update``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from clust.cli import parameters as p
from clust.cli.runs import MovedPaths
from clust.errors import InputError

if TYPE_CHECKING:
    from clust.io.run import Run

Texts = list[str] | None
#: As the destination of a move, a cluster of its own with no name.
_NEW = "new"


def edit(
    run_folder: p.RunArgument,
    source: Annotated[
        Path | None,
        p.named("An edited labels.csv, or a rearranged export.", "--from", metavar="FILE|FOLDER"),
    ] = None,
    merge: Annotated[Texts, p.named("Merge clusters into the first.", metavar="A,B")] = None,
    split: Annotated[Texts, p.named("Split a cluster in two.", metavar="A")] = None,
    move: Annotated[
        Texts, p.named(f"Move an item. A new name, or '{_NEW}', makes a cluster.", metavar="ITEM=A")
    ] = None,
    rename: Annotated[Texts, p.named("Name a cluster.", metavar="A=NAME")] = None,
    teach: Annotated[bool, typer.Option("--teach", help="Like items follow the moved.")] = False,
    preview: Annotated[
        bool, typer.Option("--preview", help="List what would move; change nothing.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last edit.")] = False,
    redo: Annotated[bool, typer.Option("--redo", help="Bring back what was undone.")] = False,
) -> None:
    """Correct a run. A cluster is an id or a name. With no option, list the clusters and edits."""
    from clust.cli.terminal import harmless, tell
    from clust.io.assignments import as_cluster, as_clusters
    from clust.jobs.editing import Editor
    from clust.jobs.requests import Request

    moves = (_parted(text, "--move", "ITEM=A", text.rpartition("=")) for text in move or ())
    names = (_parted(text, "--rename", "A=NAME", text.partition("=")) for text in rename or ())
    editor = Editor(run_folder)
    request = Request(
        source,
        [as_clusters(text, editor.run.clusters) for text in merge or ()],
        [as_cluster(text) for text in split or ()],
        {item: None if to == _NEW else as_cluster(to) for item, to in moves},
        {as_cluster(cluster): name for cluster, name in names},
        teach,
        undo,
        redo,
    )
    change = request.put_to(editor, preview)
    if change is None:
        tell(editor.catch_up())
        lines = _state(editor.run)
    elif preview:
        before, after = change.before.title, change.after.title
        lines = [f"{item}: {before(old)} > {after(new)}" for item, old, new in change.moves]
        lines.append(f"Only a preview: {change.summary}.")
    else:
        tell(editor.publish(report=True))
        lines = [f"{change.summary}."]
    typer.echo("\n".join(map(harmless, lines)))


def update(
    run_folder: p.RunArgument,
    source: Annotated[
        str,
        typer.Argument(metavar="INPUT", help="New items, or the run's input after it has grown."),
    ],
    settings: MovedPaths = None,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
    no_cache: p.NoCache = False,
) -> None:
    """Add items to a run. Its items, ids, names and corrections stay."""
    from clust.cli.terminal import harmless, tell, terminal_progress
    from clust.engine.config import Config, parse_settings
    from clust.jobs.job import Job
    from clust.jobs.updating import update_folder

    options = parse_settings(settings or ())
    overrides = Config.parse({"device": device, "threads": threads, "options": options})
    with terminal_progress() as progress:
        job = Job(progress, cache=not no_cache, scheduler=scheduler)
        done = update_folder(job, run_folder, source, overrides)
    tell(done.messages)
    typer.echo(harmless(f"{done.summary}."))


def _parted(text: str, flag: str, form: str, parts: tuple[str, str, str]) -> tuple[str, str]:
    if not (parts[0] and parts[1]):
        raise InputError(f"{flag} takes {form}, not {text!r}.")
    return parts[0], parts[2]


def _state(run: "Run") -> list[str]:
    clusters, lines = run.clusters, ["Cluster      Items  Name"]
    proposed = dict.fromkeys(clusters.proposed, " (proposed)")
    for cluster, size in zip(clusters.ids.tolist(), clusters.sizes.tolist(), strict=True):
        name = (clusters.names.get(cluster, "") + proposed.get(cluster, "")).strip()
        lines.append(f"{cluster:>7}{size:>11,}  {name}".rstrip())
    edits = [f"{number}. {step.summary}" for number, step in enumerate(run.log.done, 1)]
    return [*lines, "", *(edits or ["No edits."])]
