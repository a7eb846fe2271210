"""Reads what the user meant by moving an export's files, and by renaming its folders."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from clust.corrections.edits import Cluster, Sort
from clust.io.export_folder import ExportFolder, folder_of
from clust.io.export_names import BY_ID, UNSURE
from clust.io.run import Run


def rearrangement(run: Run, export: ExportFolder, teach: bool = False) -> Sort:
    """Only a file that has left its folder counts, so corrections since the export stand."""
    #: For each folder, its items by the folder that they were put in.
    held: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    put: dict[str, list[int]] = defaultdict(list)
    for item, key in enumerate(export.keys):
        if found := export.found.get(key):
            origin = folder_of(export.written[key].file)
            held[folder_of(found.file)][origin].append(item)
            put[origin].append(item)
    last_parts = Counter(folder.rpartition("/")[2] for folder in held)
    destinations: dict[Cluster, list[int]] = defaultdict(list)
    names: dict[int, str] = {}
    for folder, by_origin in held.items():
        if folder in ("", UNSURE):
            continue
        home, last = folder, folder.rpartition("/")[2]
        by_id = BY_ID.match(last)
        name = last[by_id.end() :] if by_id else last if last_parts[last] == 1 else folder
        to: Cluster = int(by_id[1]) if by_id and not name else name
        if folder not in put:
            origins = set(by_origin) - {"", UNSURE} - held.keys()
            renamed = [o for o in sorted(origins) if 2 * len(by_origin[o]) > len(put[o])]
            home = max(renamed, key=lambda origin: len(by_origin[origin]), default=folder)
        if home in put:
            own = _cluster_of(run, export, by_origin.get(home) or put[home])
            if home == folder or not name or run.clusters.named(name) in (None, own):
                to = own
                names |= {own: name} if name and last != home.rpartition("/")[2] else {}
            else:
                home = folder
        destinations[to] += [
            i for origin, items in by_origin.items() if origin != home for i in items
        ]
    arrays = {to: np.array(items) for to, items in destinations.items() if items}
    return Sort(arrays, export.path.name, names, teach, confirms=True)


def _cluster_of(run: Run, export: ExportFolder, items: list[int]) -> int:
    """The cluster that these were exported as, or what has become of it."""
    now, then = run.clusters.of_item[items], export.written[export.keys[items[0]]].cluster
    return then if then in now else int(np.bincount(now).argmax())
