"""The ``clust`` command. Its imports wait until `main` can catch a Ctrl-C."""

import atexit
import gc
import sys

_INTERRUPTED = 130


def main(arguments: list[str] | None = None) -> None:
    # The interpreter's last sweep over Numba's and torch's objects would take a tenth of a second.
    atexit.register(gc.freeze)
    # Imports make many objects and no garbage; sweeping after every 700 slows them by a tenth.
    gc.set_threshold(50_000)
    try:
        _run(arguments)
    except (KeyboardInterrupt, SystemExit) as ending:
        # Typer turns a Ctrl-C within a command into this exit status.
        if isinstance(ending, SystemExit) and ending.code != _INTERRUPTED:
            raise
        sys.stderr.write("Interrupted. The same command resumes.\n")
        sys.exit(_INTERRUPTED)


def _run(arguments: list[str] | None) -> None:
    from clust.cli.app import build_app
    from clust.errors import InputError

    try:
        build_app()(arguments, prog_name="clust")
    except (InputError, OSError, MemoryError) as error:
        from clust.cli.terminal import say

        say(f"Error: {str(error) or 'out of memory'}")
        sys.exit(2 if isinstance(error, InputError) else 1)
