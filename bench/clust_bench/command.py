"""``clust bench``. ``clust --help`` loads this module, so it imports next to nothing."""

from pathlib import Path
from typing import Annotated

import typer


def bench(
    suites: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SUITE]...",
            help="Suites, or components as in refiner:gat. By default, every suite.",
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run small cases only.")] = False,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Data to use instead of the built-in data.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where results.json and the plots go.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Threads for clust and the peers alike.")
    ] = None,
    compare: Annotated[
        Path | None,
        typer.Option(metavar="OLD.json", help="Flag regressions against these results."),
    ] = None,
) -> None:
    """Measure speed and quality beside other libraries."""
    from clust.threads import thread_count
    from clust_bench.measure import Settings
    from clust_bench.runner import run

    if not run(suites or [], Settings(quick, data, threads or thread_count()), out, compare):
        raise typer.Exit(1)
