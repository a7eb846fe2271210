"""A page gets passed on, so it names no folder above the input."""

import os
import re
from pathlib import Path, PurePath

from clust.escaping import printable
from clust.io.run import Run

_ROOT = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
#: The folders of an absolute path: up to its last separator, and with spaces only inside quotes.
_FOLDERS = re.compile(
    rf"""(?<=['"]){_ROOT}[^'"\n]*[\\/]|(?<![^\s(=]){_ROOT}[^\s'"]*[\\/](?=[^\s\\/])"""
)


def without_folders(text: str, run: Run) -> str:
    """`text` with only the last part of each absolute path."""
    if "/" in text or "\\" in text:
        # Those that are known may have spaces in them.
        for folder in sorted(_known_folders(run), key=len, reverse=True):
            text = re.sub(rf"(?<![\w.]){re.escape(folder + os.sep)}", "", text)
    return printable(_FOLDERS.sub("", text))


def _known_folders(run: Run) -> set[str]:
    config = run.model.plan.config
    given = [value for options in config.options.values() for value in options.values()]
    given += [run.input_path, config.labels, os.environ.get("CLUST_CACHE_DIR")]
    paths = [Path(path) for path in given if isinstance(path, str | PurePath)]
    folders = (folder for path in paths if path.is_absolute() for folder in path.parents[:-1])
    return set(map(str, folders))
