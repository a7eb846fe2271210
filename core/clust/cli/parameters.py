"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def named(help: str, *names: str, metavar: str = "NAME") -> Any:
    return typer.Option(*names, metavar=metavar, help=help, show_default=False)


Input = Annotated[str, typer.Argument(metavar="INPUT", help="Images, a table or an array.")]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
Encoder = Annotated[str | None, named("Turns items into vectors. By default it follows the input.")]
Settings = Annotated[
    list[str] | None,
    named("Fix a component's option, as in gat.heads=8.", "--set", metavar="NAME.OPTION=VALUE"),
]
Preset = Annotated[str | None, named("A plugin's recipe; see 'clust plugins list'.")]
ConfigFile = Annotated[
    Path | None, named("Settings, which win over a preset.", "--config", metavar="FILE.toml")
]
Columns = Annotated[str | None, named("The columns of a table to use.", metavar="A,B")]
Seed = Annotated[
    int | None, named("The same seed gives the same result. [default: 0]", metavar="N")
]
Device = Annotated[str | None, named("Where to run. [default: auto]", metavar="auto|cpu|cuda")]
Threads = Annotated[int | None, named("By default, every core.", metavar="N")]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Do not use the embedding cache.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of the summary.")]
RunOut = Annotated[
    Path | None, named("The run folder. By default, a new one under clust-runs/.", metavar="DIR")
]
