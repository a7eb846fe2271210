"""Writes a run folder whole or not at all, and never over anything unasked."""

from __future__ import annotations

import csv
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from clust.errors import InputError
from clust.io.model_files import ARRAYS, STRUCTURE, save_model
from clust.io.run import Run
from clust.io.text import item_cell, printable
from clust.model import Labelling

RUNS = Path("clust-runs")
_RECORD, _LOCK = "run.json", ".lock"
_OWN_FILES = (_RECORD, "labels.csv", "trials.csv", "report.html", STRUCTURE, ARRAYS)


class RunFolder:
    """A claimed place for a run. Its files gather in ``OUT.partial`` and appear at once."""

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = path
        self._target = path.resolve()
        self._partial = self._target.with_name(f"{self._target.name}.partial")
        self._overwrite = overwrite
        #: For checkpoints. Whoever needs it creates it; it stays until the run is written.
        self.workspace = self._partial / "checkpoints"

    def write(self, run: Run) -> None:
        save_model(run, self._partial)
        write_labels(self._partial / "labels.csv", run.names, run.labelling)
        columns = list(dict.fromkeys(key for row in reversed(run.trials) for key in row))
        rows = ([_cell(row.get(column, "")) for column in columns] for row in run.trials)
        write_csv(self._partial / "trials.csv", columns, rows)
        record = json.dumps(run.record(), indent=2, ensure_ascii=False)
        (self._partial / _RECORD).write_text(printable(record) + "\n", encoding="utf-8")
        self._publish()

    def _publish(self) -> None:
        self._check_free()
        shutil.rmtree(self.workspace, ignore_errors=True)
        if not self._target.exists():
            self._partial.rename(self._target)
            (self._target / _LOCK).unlink(missing_ok=True)
            return
        # File by file, so that whatever the user keeps in the folder stays. The record goes first
        # and comes last: a folder caught half-way does not pass for finished.
        (self._target / _RECORD).unlink(missing_ok=True)
        for name in reversed(_OWN_FILES):
            if (self._partial / name).exists():
                shutil.move(self._partial / name, self._target / name)
            else:
                (self._target / name).unlink(missing_ok=True)

    def _check_free(self) -> None:
        if not self._target.exists():
            return
        if not self._target.is_dir():
            raise InputError(f"{self.path} is a file. Give --out a new folder.")
        if (self._target / STRUCTURE).exists() and (self._target / ARRAYS).exists():
            if not self._overwrite:
                raise InputError(f"{self.path} already holds a run. Add --overwrite to replace it.")
        elif any(self._target.iterdir()):
            raise InputError(f"{self.path} holds other files. Give --out a new or empty folder.")

    @contextmanager
    def _claimed(self) -> Iterator[RunFolder]:
        try:
            self._check_free()
            self._partial.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._partial / _LOCK).acquire(blocking=False)
        except Timeout:
            raise _BusyError(f"Another run is writing to {self.path}.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        with lock:
            try:
                yield self
            finally:
                with suppress(OSError):
                    for name in (*_OWN_FILES, _LOCK):
                        (self._partial / name).unlink(missing_ok=True)
                    self._partial.rmdir()


class _BusyError(InputError):
    pass


@contextmanager
def claim_run_folder(out: str | os.PathLike[str] | None, overwrite: bool) -> Iterator[RunFolder]:
    """Make sure now that `out`, or the next numbered folder, can be written when the work ends."""
    with ExitStack() as stack:
        if out is not None:
            yield stack.enter_context(RunFolder(Path(out), overwrite)._claimed())
            return
        if not RUNS.exists():
            stack.callback(_remove_if_empty, RUNS)
        taken = [int(path.name) for path in RUNS.glob("[0-9]*") if path.name.isdecimal()]
        for number in itertools.count(max(taken, default=0) + 1):
            with suppress(_BusyError):
                folder = stack.enter_context(RunFolder(RUNS / f"{number:03}", False)._claimed())
                break
        yield folder


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def write_labels(path: Path, names: Sequence[str], labelling: Labelling) -> None:
    cells = [item_cell(name) for name in names]
    columns = (
        cells,
        labelling.cluster.tolist(),
        map("{:.4f}".format, labelling.confidence.tolist()),
        map("{:.4f}".format, labelling.outlier.tolist()),
        (cells[at] if at >= 0 else "" for at in labelling.duplicate_of.tolist()),
    )
    header = ("item", "cluster", "confidence", "outlier", "duplicate_of")
    write_csv(path, header, zip(*columns, strict=True))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}" if value == value else ""
    return printable(value) if isinstance(value, str) else value
