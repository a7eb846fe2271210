"""The commands. Their modules import the heavy ones only when a command runs."""

from importlib import metadata
from typing import Annotated

import typer

from clust.cli import cache, compare, doctor, editing, naming, pipeline, plugins, runs, view
from clust.cli.parameters import ListsNames


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"clust {metadata.version('clust-framework')}")
        raise typer.Exit


def build_app() -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )

    @app.callback()
    def clust(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Show the version.")
        ] = False,
    ) -> None:
        """Find the groups in pictures, text, a table or an array."""

    changing = editing.edit, editing.update, naming.name
    on_runs = runs.predict, runs.export, runs.report, view.view, runs.recut, *changing
    for command in (pipeline.pipeline, pipeline.embed, *on_runs, compare.compare, doctor.doctor):
        app.command(cls=ListsNames)(command)
    app.add_typer(plugins.app, name="plugins")
    app.add_typer(cache.app, name="cache")
    for point in metadata.entry_points(group="clust.commands"):
        try:
            app.command(point.name)(point.load())
        except Exception as error:
            typer.echo(f"The command {point.name} failed to load: {error}", err=True)
    return app
