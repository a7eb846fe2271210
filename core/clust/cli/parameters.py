"""The arguments and options that several commands share."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from clust.errors import InputError


def installed_names(what: str) -> list[str]:
    """Of a kind of component, or of each ``plugin`` or ``preset``."""
    from clust.api.registry import installed

    registry = installed()
    if what in ("plugin", "preset"):
        return sorted(registry.plugins if what == "plugin" else registry.presets)
    return sorted(entry.descriptor.name for entry in registry if entry.kind == what)


def _completing(*whats: str) -> Callable[[], list[str]]:
    return lambda: sorted({name for what in whats for name in installed_names(what)})


def _complete_setting(incomplete: str) -> list[str]:
    from clust.api.hooks import KINDS
    from clust.api.options import option_rows
    from clust.api.registry import installed

    name, dot, _ = incomplete.rpartition(".")
    if not dot:
        return [f"{name}." for name in _completing(*KINDS)()]
    try:
        return [f"{name}.{row[0]}=" for row in option_rows(installed().named(name))]
    except InputError:
        return []


class ListsNames(TyperCommand):
    """Ends its help with what its options can name. Plugins load only when that is shown."""

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        from clust.api.hooks import KINDS

        flags = {flag for parameter in self.params for flag in parameter.opts}
        whats = [what for what in (*KINDS, "preset") if f"--{what}" in flags]
        if whats:
            with formatter.section("Installed (see 'clust plugins show NAME')"):
                for what in whats:
                    line = f"  {what + 's':<12}{', '.join(installed_names(what))}"
                    lines = textwrap.wrap(
                        line, formatter.width, subsequent_indent=" " * 14, break_on_hyphens=False
                    )
                    formatter.write("\n".join(lines) + "\n")


def named(help: str, *names: str, metavar: str = "NAME", **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False, **more)


def one_of(what: str, help: str, *names: str) -> Any:
    """An option that takes one of `installed_names`, and completes it in the shell."""
    return named(help, *names, autocompletion=_completing(what))


def name_argument(help: str, *whats: str) -> Any:
    return typer.Argument(metavar="NAME", help=help, autocompletion=_completing(*whats))


Input = Annotated[str, typer.Argument(metavar="INPUT", help="Images, a table or an array.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Encoder = Annotated[
    list[str] | None,
    one_of("encoder", "Turns items into vectors; repeat for several views. Follows the input."),
]
Settings = Annotated[
    list[str] | None,
    named(
        "Fix a component's option, as in gat.heads=8.",
        "--set",
        metavar="NAME.OPTION=VALUE",
        autocompletion=_complete_setting,
    ),
]
Preset = Annotated[str | None, one_of("preset", "A plugin's recipe.")]
ConfigFile = Annotated[
    Path | None, named("Settings, which win over a preset.", "--config", metavar="FILE.toml")
]
Columns = Annotated[str | None, named("The columns of a table to use.", metavar="A,B")]
Exclude = Annotated[
    str | None, named("Columns of a table to profile, but not to cluster by.", metavar="A,B")
]
Id = Annotated[str | None, named("The column that names a table's rows.", "--id", metavar="COLUMN")]
ColumnTypes = Annotated[
    list[str] | None,
    named(
        "How to take a column: number, log, count, cycle:24, latitude, longitude, category, "
        "order:A,B,C, date:%d/%m/%Y, text or weight:2. Repeatable.",
        "--column",
        metavar="NAME=TYPE",
    ),
]
Seed = Annotated[
    int | None, named("The same seed gives the same result. [default: 0]", metavar="N")
]
Device = Annotated[str | None, named("Where to run. [default: auto]", metavar="auto|cpu|cuda")]
Threads = Annotated[int | None, named("By default, every core.", metavar="N")]
Scheduler = Annotated[
    str | None,
    named("Spread the work over a Dask cluster, or over processes here.", metavar="ADDRESS|local"),
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Do not use the embedding cache.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]
RunOut = Annotated[
    Path | None, named("The run folder. By default, a new one under clust-runs/.", metavar="DIR")
]
Clusters = Annotated[
    str | None, named("The number of clusters, or its range.", "-k", metavar="K|MIN:MAX")
]
Labels = Annotated[
    str | None,
    named("True labels, for scoring: folders, a column or an .npz key.", metavar="SPEC"),
]
Metrics = Annotated[list[str] | None, one_of("metric", "A further score to report; repeatable.")]
