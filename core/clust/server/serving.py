"""Starts and stops the server."""

from __future__ import annotations

import atexit
import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Self

from clust.api.messages import Message
from clust.errors import InputError, tell

_LOOPBACK = "127.0.0.1"


class View:
    """A run's page, served in the background until `close` or the end of a ``with`` block.

    Attributes
    ----------
    url : str
        Its address. Whoever has it, on this machine, can see and edit the run.
    """

    def __init__(
        self, folder: Path, moved: str | None, port: int, tell: Callable[[list[Message]], None]
    ) -> None:
        import uvicorn

        from clust.server.guard import Guard
        from clust.server.routes import build_app
        from clust.server.session import Session

        self._session, token = Session(folder, moved, tell), secrets.token_urlsafe(24)
        listener = _listening(port)
        self._origin = f"http://{_LOOPBACK}:{listener.getsockname()[1]}"
        self.url = f"{self._origin}/{token}/"
        self._guard = Guard(build_app(self._session, token), token)
        config = uvicorn.Config(
            self._guard,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            # A line of the log would hold the token.
            access_log=False,
            log_config=None,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def open(self) -> None:
        """Show the page in the default browser, if there is one."""
        url = f"{self._origin}/{self._guard.new_ticket()}"
        # Some browsers keep the caller waiting until they are closed.
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    def close(self) -> None:
        """Stop. After edits, this brings the run's tables and report.html up to date."""
        atexit.unregister(self.close)
        self._server.should_exit = True
        self._thread.join()
        self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<View at {self.url}>"


def view(
    folder: str | os.PathLike[str],
    *,
    input: str | os.PathLike[str] | None = None,
    port: int = 0,
    browser: bool = True,
) -> View:
    """Serve a run folder's page on this machine, to look at the run and correct it.

    It returns at once. Each edit is saved in the folder as it is made; `clust.load` gives the
    corrected run.

    Parameters
    ----------
    input : path, optional
        Where the run's input is now, if it has moved.
    port : int, optional
        By default, any free one.
    browser : bool, default=True
        Whether to open the page.
    """
    moved = None if input is None else os.fspath(input)
    served = View(Path(folder).expanduser(), moved, port, tell)
    if browser:
        served.open()
    return served


def _listening(port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port <= 65_535:
        raise InputError(f"A port is a whole number from 0 to 65535, unlike {port!r}.")
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use port {port}: {cause}. Give another, or none.") from error
    # Connections inherit this. Without it, each small answer waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
