"""``clust pipeline`` and ``clust embed``"""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clust.cli import parameters as p
from clust.errors import InputError

if TYPE_CHECKING:
    from clust.engine.config import Config


def pipeline(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[INPUT]",
            help="A folder of images, a table or an array. Without it, a built-in sample.",
            show_default=False,
        ),
    ] = None,
    encoder: p.Encoder = None,
    refiner: Annotated[
        list[str] | None, p.one_of("refiner", "Improves the vectors; repeat to chain.")
    ] = None,
    assigner: Annotated[str | None, p.one_of("assigner", "Turns vectors into labels.")] = None,
    optimizer: Annotated[
        str | None, p.one_of("optimizer", "Searches for K and the other settings.")
    ] = None,
    fitness: Annotated[str | None, p.one_of("metric", "The metric that steers the search.")] = None,
    metric: p.Metrics = None,
    k: p.Clusters = None,
    min_size: Annotated[int | None, p.named("The fewest items in a cluster.", metavar="N")] = None,
    sample: Annotated[
        str | None, p.named("The items that the search sees, of a large input.", metavar="N|all")
    ] = None,
    distance: Annotated[
        str | None, p.named("How vectors are compared.", metavar="auto|cosine|euclidean")
    ] = None,
    columns: p.Columns = None,
    exclude: p.Exclude = None,
    id_column: p.Id = None,
    column: p.ColumnTypes = None,
    examples: Annotated[
        str | None,
        p.named(
            "A few items for each group that you want: a folder of sub-folders, 'folders' for the "
            "input's own, a column, or a CSV of item,name.",
            metavar="SPEC",
        ),
    ] = None,
    labels: p.Labels = None,
    settings: p.Settings = None,
    preset: p.Preset = None,
    config_file: p.ConfigFile = None,
    out: p.RunOut = None,
    overwrite: p.Overwrite = False,
    seed: p.Seed = None,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
    no_cache: p.NoCache = False,
    as_json: p.Json = False,
) -> None:
    """Cluster the items and write a run folder."""
    config = merged_config(
        preset,
        config_file,
        settings,
        encoder=encoder,
        refiner=refiner,
        assigner=assigner,
        optimizer=optimizer,
        fitness=fitness,
        metric=metric,
        k=k,
        min_size=min_size,
        sample=sample,
        distance=distance,
        columns=columns,
        exclude=exclude,
        id=id_column,
        column=column,
        labels=labels,
        seed=seed,
        device=device,
        threads=threads,
    )
    from clust.cli.summary import show_run
    from clust.cli.terminal import say, terminal_progress
    from clust.engine.config import parse_settings
    from clust.io.run_folder import claim_run_folder
    from clust.jobs.job import Job
    from clust.jobs.pipeline import run_pipeline

    items: Any = source
    if source is None:
        from clust.inputs.images.sample import sample_dataset

        if any((config.reading() | {"labels": config.labels not in (None, "folders")}).values()):
            raise InputError("The built-in sample has no columns. Name an INPUT.")
        say("No INPUT was given, so this run clusters the built-in sample.")
        items = sample_dataset()
    with terminal_progress() as progress, claim_run_folder(out, overwrite) as folder:
        job = Job(progress, cache=not no_cache, scheduler=scheduler)
        run = run_pipeline(job, items, config, folder, parse_settings(settings or ()), examples)
    show_run(run, folder.path, as_json)


def embed(
    source: p.Input,
    out: Annotated[Path, p.named("The array. Its items go to FILE.items.csv.", metavar="FILE.npy")],
    encoder: p.Encoder = None,
    k: Annotated[
        str | None, p.named("For an encoder that trains for K.", "-k", metavar="K")
    ] = None,
    columns: p.Columns = None,
    exclude: p.Exclude = None,
    id_column: p.Id = None,
    column: p.ColumnTypes = None,
    settings: p.Settings = None,
    preset: p.Preset = None,
    config_file: p.ConfigFile = None,
    overwrite: p.Overwrite = False,
    seed: p.Seed = None,
    device: p.Device = None,
    threads: p.Threads = None,
    scheduler: p.Scheduler = None,
    no_cache: p.NoCache = False,
) -> None:
    """Turn the items into vectors and save them."""
    flags: dict[str, Any] = {"encoder": encoder, "k": k, "columns": columns, "seed": seed}
    flags |= {"exclude": exclude, "id": id_column, "column": column}
    config = merged_config(preset, config_file, settings, device=device, threads=threads, **flags)
    if out.suffix != ".npy":
        raise InputError(f"--out must end in .npy, which {out} does not.")
    from clust.cli.terminal import harmless, tell, terminal_progress
    from clust.escaping import item_cell
    from clust.inputs.vectors import Vectors
    from clust.io.new_files import new_file, write_csv
    from clust.jobs import embedding
    from clust.jobs.job import Job

    dataset = Job().read(source, config)
    listing = out.with_suffix(".items.csv")
    with (
        terminal_progress() as progress,
        new_file(listing, overwrite, dataset.path) as listing_file,
        new_file(out, overwrite, dataset.path) as array_file,
    ):
        job = Job(progress, cache=not no_cache, scheduler=scheduler)
        encoded, messages = embedding.embed(job, dataset, config)
        Vectors(encoded.values).export(array_file)
        write_csv(listing_file, ["item"], ([item_cell(name)] for name in encoded.names))
    rows, width = encoded.values.shape
    tell(messages)
    typer.echo(
        harmless(f"Wrote {rows:,} x {width} vectors to {out}, and their items to {listing}.")
    )


def merged_config(
    preset: str | None, file: Path | None, settings: list[str] | None, **flags: Any
) -> "Config":
    """Flags over the config file over the preset."""
    from clust.api.registry import installed
    from clust.engine.config import Config, parse_settings

    for key in ("columns", "exclude"):
        if flags.get(key) is not None:
            flags[key] = [name.strip() for name in flags[key].split(",")]
    flags["column"] = _column_types(flags.get("column") or ())
    config = Config.parse({**flags, "options": parse_settings(settings or ())})
    if file:
        config = config.over(Config.read(file))
    return config.over(Config.preset(preset, installed())) if preset else config


def _column_types(assignments: Iterable[str]) -> dict[str, list[str]] | None:
    types: dict[str, list[str]] = {}
    for assignment in assignments:
        name, equals, kind = assignment.partition("=")
        if not (equals and name.strip()):
            raise InputError(f"--column takes NAME=TYPE, as in zip=category, not {assignment!r}.")
        types.setdefault(name.strip(), []).append(kind)
    return types or None
