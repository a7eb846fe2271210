"""``clust plugins``"""

import json
from typing import Annotated

import typer

from clust.cli import parameters as p
from clust.errors import unknown_name

app = typer.Typer(help="See the installed components.", no_args_is_help=True)


@app.command("list")
def list_components(as_json: p.Json = False) -> None:
    """List every component and preset, and any plugin that failed to load."""
    from clust.hooks import KINDS
    from clust.registry import installed

    registry = installed()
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
        listing = {"components": rows, "presets": presets, "faults": registry.faults}
        typer.echo(json.dumps(listing, indent=2))
        return
    for kind in KINDS:
        typer.secho(f"{kind.capitalize()}s", bold=True)
        for row in rows:
            if row["kind"] == kind:
                typer.echo(f"  {row['name']:<12} {row['plugin']:<10} {row['summary']}")
    typer.secho("Presets", bold=True)
    typer.echo(f"  {', '.join(presets)}")
    for fault in registry.faults:
        typer.echo(fault, err=True)


@app.command()
def show(name: Annotated[str, typer.Argument(help="A component or a preset.")]) -> None:
    """Show a component's options, defaults and search ranges, or a preset's settings."""
    import inspect

    from clust.options import option_rows
    from clust.registry import installed

    registry = installed()
    entries = [entry for entry in registry if entry.descriptor.name == name]
    if not entries and name not in registry.presets:
        known = {entry.descriptor.name for entry in registry} | set(registry.presets)
        raise unknown_name("component or preset", name, known)
    for entry in entries:
        component = registry.build(entry.kind, name)
        typer.secho(f"{name}: {entry.kind} of the plugin {entry.plugin}", bold=True)
        typer.echo(f"\n{inspect.getdoc(component)}\n")
        axes = component.search_space() if hasattr(component, "search_space") else {}
        for option, default, allowed, meaning in option_rows(type(component)):
            searched = f"; searched over {axes[option]}" if option in axes else ""
            typer.echo(f"  {name}.{option} = {default}  ({allowed}{searched})\n      {meaning}")
    if name in registry.presets:
        typer.secho(f"{name}: preset", bold=True)
        typer.echo(f"\n{registry.presets[name].read_text(encoding='utf-8')}")
