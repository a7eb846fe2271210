"""``clust view``"""

import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from clust.cli import parameters as p
from clust.cli.runs import Moved


def view(
    run_folder: p.RunArgument,
    moved: Moved = None,
    port: Annotated[int, typer.Option(metavar="N", help="0 takes any free one.")] = 0,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Look at a run in the browser, and correct it."""
    from clust.cli.terminal import say, tell
    from clust.server.serving import View

    with View(run_folder, moved, port, tell) as served, suppress(KeyboardInterrupt):
        # A kill or a closed terminal ends it as Ctrl-C does.
        for name in {"SIGTERM", "SIGHUP"} & set(signal.Signals.__members__):
            if signal.getsignal(signal.Signals[name]) == signal.SIG_DFL:
                signal.signal(signal.Signals[name], signal.default_int_handler)
        typer.echo(served.url)
        say("Every edit is saved at once. Press Ctrl-C to stop.")
        if not no_browser:
            served.open()
        # Windows cannot interrupt a wait that has no end.
        while not threading.Event().wait(1):
            pass
