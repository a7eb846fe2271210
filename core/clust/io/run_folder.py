"""Writes a run folder whole or not at all, and never over anything unasked."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import Timeout

from clust.api.messages import Message
from clust.errors import InputError
from clust.inputs.folders import WORKSPACE
from clust.io import edit_log
from clust.io.model_files import save_model
from clust.io.new_files import (
    ARRIVING,
    cannot_write,
    finish_moving_in,
    move_in,
    numbered,
)
from clust.io.run import (
    ARRAYS,
    CLUSTERS,
    EDITS,
    FILES,
    LABELS,
    REPORT,
    STRUCTURE,
    Run,
)
from clust.io.run_tables import keep_edited_labels, write_tables
from clust.runtime.locks import locked

RUNS = Path("clust-runs")
_LOCK, _STAGING = ".lock", ".run"


class RunFolder:
    """A claimed place for a run. Its files gather under ``OUT.partial`` and appear at once."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self._target = path.resolve()
        self._partial = Path(f"{self._target}.partial")
        self._staging = self._partial / _STAGING
        #: For checkpoints. Whoever needs it creates it; it stays until the run is written.
        self.workspace = self._partial / WORKSPACE
        self._overwrite = overwrite
        self.edit_lock = edit_log.EditLock(self._target)

    def write(self, run: Run, page: str) -> list[Message]:
        """Returns where it kept the user's work on the run that it replaced, if anywhere."""
        staging = self._staging
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        save_model(run, staging)
        write_tables(run, staging)
        log = edit_log.log_text(run) + edit_log.tables_line(staging / LABELS, staging / CLUSTERS)
        (staging / EDITS).write_text(log, encoding="ascii")
        (staging / REPORT).write_text(page, encoding="utf-8")
        self._check_free()
        with self.edit_lock.held() if holds_run(self._target) else nullcontext():
            messages = self._keep_corrections(run)
            move_in(staging, self._target, FILES)
        shutil.rmtree(self.workspace, ignore_errors=True)
        return messages

    def _keep_corrections(self, run: Run) -> list[Message]:
        """A fit can be had again, but not the hours that went into correcting it."""
        if edit_log.is_carried_on(self._target, run):
            return keep_edited_labels(run, self._target) if (self._target / EDITS).exists() else []
        kept = numbered(self.path / "corrected")
        kept.mkdir()
        for name in FILES:
            with suppress(FileNotFoundError):
                shutil.copy(self._target / name, kept)
        text = (
            f"The run that was replaced had corrections, so it is kept as {kept}. To bring its "
            f"clusters over, use clust edit with --from {kept / LABELS}, and then for their names "
            f"--from {kept / CLUSTERS}."
        )
        return [Message("warning", text)]

    def _check_free(self) -> None:
        if not self._target.exists():
            return
        if not self._target.is_dir():
            raise _TakenError(f"{self.path} is a file. Choose a new folder.")
        finish_moving_in(self._target, FILES)
        if holds_run(self._target):
            if not self._overwrite:
                raise _TakenError(
                    f"{self.path} already holds a run. Add --overwrite to replace it "
                    "(in Python, overwrite=True)."
                )
        elif any(entry.name != ARRIVING for entry in self._target.iterdir()):
            raise _TakenError(f"{self.path} holds other files. Choose a new or empty folder.")

    @contextmanager
    def _claimed(self) -> Iterator[RunFolder]:
        with ExitStack() as stack:
            try:
                self._check_free()
                self._partial.mkdir(parents=True, exist_ok=True)
                stack.callback(_remove_if_empty, self._partial)
                stack.enter_context(locked(self._partial / _LOCK))
                stack.callback(self._tidy)
                # Another run may have finished between the first look and the lock.
                self._check_free()
            except Timeout:
                raise _TakenError(f"Another run is writing to {self.path}.") from None
            except OSError as error:
                raise cannot_write(self.path, error) from error
            yield self

    def _tidy(self) -> None:
        """Only what is ours: a folder of that name may have been there before."""
        shutil.rmtree(self._staging, ignore_errors=True)
        with suppress(OSError):
            (self._partial / _LOCK).unlink()


class _TakenError(Exception):
    pass


def holds_run(folder: Path) -> bool:
    """One file of such a name may be another program's; a damaged run still has several."""
    found = {name for name in FILES if os.path.lexists(folder / name)}
    return len(found) >= 3 or found >= {STRUCTURE, ARRAYS}


@contextmanager
def claim_run_folder(out: str | os.PathLike[str] | None, overwrite: bool) -> Iterator[RunFolder]:
    """Make sure now that `out`, or the next numbered folder, can be written when the work ends."""
    try:
        with (
            _next_numbered()
            if out is None
            else RunFolder(Path(out).expanduser(), overwrite)._claimed()
        ) as folder:
            yield folder
    except _TakenError as error:
        raise InputError(str(error)) from None


@contextmanager
def _next_numbered() -> Iterator[RunFolder]:
    with ExitStack() as stack:
        if not RUNS.exists():
            stack.callback(_remove_if_empty, RUNS)
        taken = [int(path.name) for path in RUNS.glob("[0-9]*") if path.name.isdecimal()]
        for number in itertools.count(max(taken, default=0) + 1):
            with suppress(_TakenError):
                folder = stack.enter_context(RunFolder(RUNS / f"{number:03}", False)._claimed())
                break
        yield folder


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
