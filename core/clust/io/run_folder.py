"""Writes a run folder whole or not at all, and never over anything unasked."""

from __future__ import annotations

import csv
import io
import itertools
import os
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import Timeout

from clust.api.messages import Message
from clust.engine.model import Labelling
from clust.errors import InputError
from clust.escaping import item_cell, text_cell
from clust.inputs.dataset import RowNumbers
from clust.inputs.folders import WORKSPACE
from clust.io import edit_log
from clust.io.cluster_table import cluster_table
from clust.io.model_files import save_model
from clust.io.new_files import (
    ARRIVING,
    cannot_write,
    finish_moving_in,
    move_in,
    new_file,
    numbered,
    write_csv,
)
from clust.io.run import (
    ARRAYS,
    CLUSTERS,
    EDITS,
    FILES,
    LABELS,
    RECORD,
    REPORT,
    STRUCTURE,
    TRIALS,
    Run,
)
from clust.runtime.locks import locked

RUNS = Path("clust-runs")
_LOCK, _STAGING = ".lock", ".run"
_COLUMNS = ("item", "cluster", "confidence", "outlier", "duplicate_of")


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
        for name, write in _table_writers(run).items():
            write(staging / name)
        log = edit_log.log_text(run) + edit_log.labels_line(staging / LABELS)
        (staging / EDITS).write_text(log, encoding="ascii")
        columns = list(dict.fromkeys(key for row in reversed(run.trials) for key in row))
        rows = ([_cell(row.get(column, "")) for column in columns] for row in run.trials)
        write_csv(staging / TRIALS, columns, rows)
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
            return _keep_edited_labels(run, self._target) if (self._target / EDITS).exists() else []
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


def write_labels(
    path: Path,
    names: Sequence[str],
    labelling: Labelling,
    duplicate_of: np.ndarray,
    near_copy_of: np.ndarray | None = None,
    **more: Iterable[Any],
) -> None:
    cells = range(len(names)) if isinstance(names, RowNumbers) else list(map(item_cell, names))

    def named(links: np.ndarray) -> Iterable[Any]:
        return (cells[at] if at >= 0 else "" for at in links.tolist())

    if near_copy_of is not None:
        more = {"near_copy_of": named(near_copy_of), **more}
    columns = (
        cells,
        labelling.cluster.tolist(),
        map("{:.4f}".format, labelling.confidence.tolist()),
        map("{:.4f}".format, labelling.outlier.tolist()),
        named(duplicate_of),
    )
    write_csv(path, [*_COLUMNS, *more], zip(*columns, *more.values(), strict=True))


def flag_cells(flags: np.ndarray) -> list[str]:
    return ["true" if flag else "false" for flag in flags.tolist()]


def _table_writers(run: Run) -> dict[str, Callable[[Path], object]]:
    """For each file that a correction changes, but for the report."""
    more = {"unsure": flag_cells(run.clusters.unsure)} if run.batches else {}
    return {
        LABELS: lambda path: write_labels(
            path, run.names, run.labelling, run.duplicate_of, run.near_copy_of, **more
        ),
        CLUSTERS: lambda path: _write_columns(path, cluster_table(run)),
        RECORD: lambda path: path.write_text(run.record_text(), encoding="utf-8"),
    }


def publish(run: Run, folder: Path) -> list[Message]:
    """Rewrite the tables and the record of a saved run. The caller holds its `EditLock`."""
    messages = _keep_edited_labels(run, folder)
    # All are written before the first takes its place, so that a kill leaves them in step.
    with ExitStack() as stack:
        files = {}
        for name, write in reversed(_table_writers(run).items()):
            files[name] = stack.enter_context(new_file(folder / name, overwrite=True))
            write(files[name])
        edit_log.append(folder, run, edit_log.labels_line(files[LABELS]))
    return messages


def unread_labels(run: Run, folder: Path) -> list[Message]:
    """A warning for whoever opens a run whose labels.csv the user has changed."""
    if not _has_edited_labels(run, folder):
        return []
    command = shlex.join(["clust", "edit", str(folder), "--from", str(folder / LABELS)])
    text = f"{folder / LABELS} has been edited. The edits count only once you run: {command}"
    return [Message("warning", text)]


def _has_edited_labels(run: Run, folder: Path) -> bool:
    """Whether the folder's labels.csv holds anything that clust did not write."""
    try:
        if edit_log.wrote_labels(folder, content := (folder / LABELS).read_bytes()):
            return False
        header, *rows = csv.reader(io.StringIO(content.decode(), newline=""))
    except OSError:
        return False
    except (ValueError, csv.Error):
        return True
    # Format 1 has no log to ask.
    own = zip(map(item_cell, run.names), map(str, run.clusters.fitted.tolist()), strict=True)
    return header != list(_COLUMNS) or [tuple(row[:2]) for row in rows] != list(own)


def _keep_edited_labels(run: Run, folder: Path) -> list[Message]:
    if not _has_edited_labels(run, folder):
        return []
    kept = shutil.copy(folder / LABELS, numbered(folder / LABELS))
    return [Message("note", f"Your version of {LABELS} is kept as {kept}.")]


def _write_columns(path: Path, columns: dict[str, list[Any]]) -> None:
    rows = zip(*columns.values(), strict=True)
    write_csv(path, list(map(_cell, columns)), (map(_cell, row) for row in rows))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}" if value == value else ""
    return text_cell(value) if isinstance(value, str) else value
