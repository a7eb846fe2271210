"""``clust plugins``"""

import json
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from clust.api.hooks import KINDS
from clust.cli import parameters as p
from clust.errors import InputError, unknown_name

app = typer.Typer(help="See the installed components, and write your own.", no_args_is_help=True)


@app.command("list")
def list_components(as_json: p.Json = False) -> None:
    """List every component and preset, and any plugin that failed to load."""
    from clust.api.registry import installed, missing_requirements

    registry = installed()
    faults = [*registry.faults, *missing_requirements()]
    rows = [
        {
            "kind": e.kind,
            "name": e.descriptor.name,
            "plugin": e.plugin,
            "summary": e.descriptor.summary,
        }
        for e in sorted(registry, key=lambda entry: entry.descriptor.name)
    ]
    presets = sorted(registry.presets)
    if as_json:
        listing = {"components": rows, "presets": presets, "faults": faults}
        typer.echo(json.dumps(listing, indent=2))
        return
    for kind in KINDS:
        typer.secho(f"{kind.capitalize()}s", bold=True)
        for row in rows:
            if row["kind"] == kind:
                typer.echo(f"  {row['name']:<12} {row['plugin']:<10} {row['summary']}")
    typer.secho("Presets", bold=True)
    typer.echo(f"  {', '.join(presets)}")
    for fault in faults:
        typer.echo(fault, err=True)


@app.command()
def show(
    name: Annotated[str, p.name_argument("A component or a preset.", *KINDS, "preset")],
) -> None:
    """Show a component's options, defaults, search ranges and source, or a preset's settings."""
    import inspect

    from clust.api.options import option_rows
    from clust.api.registry import installed

    registry = installed()
    entries = [entry for entry in registry if entry.descriptor.name == name]
    if not entries and name not in registry.presets:
        known = {entry.descriptor.name for entry in registry} | set(registry.presets)
        error = unknown_name("component or preset", name, known)
        raise InputError(" ".join([str(error), *registry.faults]))
    for entry in entries:
        component = registry.build(entry.kind, name)
        typer.secho(f"{name}: {entry.kind} of the plugin {entry.plugin}", bold=True)
        typer.echo(f"\n{inspect.getdoc(component)}\n")
        axes = component.search_space() if hasattr(component, "search_space") else {}
        headed = component.with_head() if hasattr(component, "with_head") else None
        ranges = {
            key: f"{axis} with the assigner head"
            for key, axis in (headed.search_space() if headed else {}).items()
        } | axes
        for option, default, allowed, meaning in option_rows(type(component)):
            searched = f"; searched over {ranges[option]}" if option in ranges else ""
            typer.echo(f"  {name}.{option} = {default}  ({allowed}{searched})\n      {meaning}")
        if citation := getattr(registry.plugins[entry.plugin], "CITATION", None):
            typer.echo("\n" + textwrap.fill(f"The plugin's source: {citation}", 100))
    if name in registry.presets:
        typer.secho(f"{name}: preset", bold=True)
        typer.echo(f"\n{registry.presets[name].read_text(encoding='utf-8')}")


@app.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Of the plugin and its component.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    kind: Annotated[
        str, typer.Option(metavar="|".join(KINDS), autocompletion=lambda: list(KINDS))
    ] = "refiner",
) -> None:
    """Write an installable plugin with one working component, a test and a README."""
    import shlex

    from clust.cli.scaffold import write_plugin

    component = write_plugin(name, kind, folder)
    typer.echo(f"Wrote the {kind} {name}; its code is in {folder / component}. Next:")
    typer.echo(f"  pip install -e {shlex.quote(str(folder.absolute()))}")
    typer.echo(f"  clust plugins check {name}")


@app.command()
def check(
    name: Annotated[str, p.name_argument("A plugin or one component.", *KINDS, "plugin")],
    settings: p.Settings = None,
    source: Annotated[
        str | None,
        p.named("A few dozen items for an encoder, not the samples.", "--input", metavar="INPUT"),
    ] = None,
) -> None:
    """Test a plugin or a component against the contract. Exits with 1 if it fails."""
    from itertools import groupby

    from clust.engine.config import parse_settings
    from clust.testing import ContractError, checks

    found, failed = checks(name, options=parse_settings(settings or ()), data=source), False
    for owner, group in groupby(found, lambda one: one.owner):
        own = list(group)
        try:
            # Later rules build on earlier ones, so only the first failure tells anything.
            for one in own:
                one()
            typer.echo(f"ok    {owner}: {len(own)} checks")
        except ContractError as error:
            failed = True
            typer.secho(f"FAIL  {error}".replace("\n", "\n      "), fg="red")
    raise typer.Exit(int(failed))
