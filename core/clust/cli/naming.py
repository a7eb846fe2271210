"""``clust name``."""

from pathlib import Path
from typing import Annotated

from clust.cli import parameters as p
from clust.cli.runs import Moved
from clust.errors import InputError, UnreadableItemError

_MOST_BYTES = 8 << 20


def name(
    run_folder: p.RunArgument,
    words: Annotated[
        Path | None, p.named("Your own names, one a line.", "--from", metavar="WORDS.txt")
    ] = None,
    moved: Moved = None,
    settings: Annotated[
        list[str] | None,
        p.named("Where weights are, as in siglip.weights.", "--set", metavar="NAME.OPTION=PATH"),
    ] = None,
    device: p.Device = None,
    threads: p.Threads = None,
) -> None:
    """Name the clusters of pictures, or match any clusters of pictures or text to your words."""
    from clust.cli.summary import show_names
    from clust.cli.terminal import tell, terminal_progress
    from clust.engine.config import Config, parse_settings
    from clust.inputs.text_files import read_text
    from clust.io.model_files import load_model
    from clust.io.run_folder import claim_run_folder
    from clust.jobs.job import Job
    from clust.jobs.naming import named_anew
    from clust.jobs.saving import save_run

    try:
        own = read_text(words, _MOST_BYTES).splitlines() if words else None
    except UnreadableItemError as error:
        raise InputError(f"{words}: {error}.") from error
    overrides = Config.parse(
        {"device": device, "threads": threads, "options": parse_settings(settings or ())}
    )
    used = {step.name for step in load_model(run_folder).model.plan.steps}
    with (
        terminal_progress() as progress,
        claim_run_folder(run_folder, overwrite=True) as folder,
        folder.edit_lock.held(),
    ):
        run = load_model(run_folder, {n: o for n, o in overrides.options.items() if n in used})
        run, said = named_anew(Job(progress), run, overrides, own, moved)
        saved = save_run(run, folder)
    tell([*said, *saved.messages[len(run.messages) :]])
    show_names(saved)
