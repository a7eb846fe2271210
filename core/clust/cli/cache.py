"""``clust cache``"""

import typer

app = typer.Typer(help="Inspect or clear the embedding cache.", no_args_is_help=True)


@app.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from clust.io.cache_store import cache_entries, cache_folder

    entries = cache_entries()
    typer.echo(f"Folder: {typer.format_filename(cache_folder())}")
    for entry in entries:
        typer.echo(f"{entry.items:>10,} items {entry.size / 1e6:>9.1f} MB  {entry.settings}")
    if not entries:
        typer.echo("The cache is empty.")


@app.command()
def clear() -> None:
    """Delete every cached embedding and preview. Downloaded weights stay."""
    from clust.io.cache_store import clear_cache

    typer.echo(f"Freed {clear_cache() / 1e6:.1f} MB.")
