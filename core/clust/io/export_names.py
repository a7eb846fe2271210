"""Names for an export's folders and files that every system takes."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import PurePath

from clust.io.run import Run

#: For the items that `update` could not place.
UNSURE = "unsure"
#: Starts the folder of a cluster that the user has not named.
BY_ID = re.compile(r"cluster_(\d+)(?: |$)")
#: Windows keeps these for devices, whatever follows a dot.
_DEVICE = re.compile(r"(con|prn|aux|nul|com\w|lpt\w) *(\..*)?", re.IGNORECASE)
#: Leaves room for a number within the 255 bytes that file systems allow.
_LONGEST_STEM, _LONGEST_NAME = 200, 80


def folder_names(run: Run) -> dict[int, str]:
    """The user's name for each cluster; else its id, and then any name that was suggested."""
    clusters, names = run.clusters, {}
    # By the fit, so that a tenth cluster does not rename the other nine.
    digits, taken = len(str(run.model.n_clusters - 1)), {"", UNSURE, "run.json", "items.csv"}
    for cluster in clusters.ids.tolist():
        name = file_name(clusters.names.get(cluster, ""))
        is_free = folded(name) not in taken and not (BY_ID.match(name) or _DEVICE.fullmatch(name))
        if not (is_free and cluster in clusters.given):
            name = f"cluster_{cluster:0{digits}} {name}".strip()
        taken.add(folded(name))
        names[cluster] = name
    return names


def file_name(text: str) -> str:
    """Without what a system forbids, hides, or takes for an option."""
    kept = (c if c in ",-_()&'+." or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    start = " ".join("".join(kept).split()).encode()[:_LONGEST_NAME]
    return start.decode(errors="ignore").strip(" ,.-")


def numbered_names(file: str) -> Iterator[str]:
    """`file`, and then ``x_2.jpg`` and so on."""
    yield file
    path = PurePath(file)
    stem = os.fsdecode(os.fsencode(path.stem)[:_LONGEST_STEM])
    for number in itertools.count(2):
        yield path.with_name(f"{stem}_{number}{path.suffix}").as_posix()


def folded(name: str) -> str:
    """As a disk sees it that ignores letter case and the form of accents."""
    return unicodedata.normalize("NFD", name.casefold())
