"""The approximate search: each row joins its nearest k-means cells, each searched exactly.

Two rows find each other if they share a cell. Cells need nothing of one another, so they are the
tasks that a cluster's workers get.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from clust.threads import map_blocks, map_ordered
from clust.workers import Run, current_workers

#: search(rows, queries or None, k) -> indices, distances; exact
Search = Callable[[np.ndarray, np.ndarray | None, int], tuple[np.ndarray, np.ndarray]]
#: The rows in a cell and the queries that look into it; None if the rows ask for themselves.
Cell = tuple[np.ndarray, np.ndarray | None]

# Aimed for on the tested rows. The margin over .95 is several times their error.
_RECALL, _TESTED = 0.975, 512
_ROWS_PER_CELL, _TRAINING_ROWS_PER_CELL, _TRAINING_STEPS = 256, 24, 3
#: Past this many cells a row, or this share of all pairs, the exact search is the quicker one.
_MOST_EFFORT, _MOST_PAIRS = 12, 1 / 4
# Up to this width the exact search prunes as well as cells do.
_NARROW = 16
#: With a fixed effort, a cell of more than this many times the mean size is cut up.
_LARGEST_CELL = 4
_TASK_ROWS = 1 << 17
#: A candidate is one number: the bits of its distance, then its index. This one sorts last.
_NOBODY = np.uint64(2**64 - 1)
_HALF = np.uint64(32)


@dataclass(frozen=True, eq=False)
class _Job:
    exact: Search
    x: np.ndarray
    queries: np.ndarray | None
    k: int
    centers: np.ndarray


def search(
    exact: Search,
    x: np.ndarray,
    queries: np.ndarray | None,
    k: int,
    cosine: bool,
    effort: int | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row joins `effort` cells; by default, as many as the recall needs on these rows."""
    n_cells = min(len(x) // max(_ROWS_PER_CELL, 4 * k), round(2.5 * len(x) ** 0.5))
    if n_cells < 4 * (effort or 3) or (not effort and x.shape[1] <= _NARROW):
        return exact(x, queries, k)
    shuffled = np.random.default_rng(0).permutation(len(x))
    centers = _centers(exact, x[shuffled[: n_cells * _TRAINING_ROWS_PER_CELL]], n_cells, cosine)
    job = _Job(exact, x, queries, k, centers)
    if not (each := effort or _needed_effort(job, shuffled[-_TESTED:])):
        return exact(x, queries, k)
    with current_workers().sharing(job) as run:
        joined = _joined(run, len(x), each, of_queries=False)
        members = _by_cell(joined, n_cells)
        if not effort and sum(len(rows) ** 2 for rows in members) > _MOST_PAIRS * len(x) ** 2:
            return exact(x, queries, k)
        cells: list[Cell]
        if queries is not None:
            askers = _by_cell(_joined(run, len(queries), each, of_queries=True), n_cells)
            cells = [cell for cell in zip(members, askers, strict=True) if all(map(len, cell))]
        else:
            most = _LARGEST_CELL * joined.size // n_cells if effort else len(x)
            pieces = (piece for rows in members for piece in _cut(rows, joined[:, 0], most))
            cells = [(piece, None) for piece in pieces if len(piece) > 1]
        best = np.full((len(x if queries is None else queries), k), _NOBODY)
        for rows, found in run(_search_cells, _bundles(cells)):
            _merge(best, rows, found)
    # Rows whose cells hold fewer than k others search everything.
    if len(lacking := np.flatnonzero(best[:, -1] == _NOBODY)):
        asked = (x if queries is None else queries)[lacking]
        indices, distances = exact(x, asked, k + (queries is None))
        is_itself = (indices == lacking[:, None]) & (queries is None)
        best[lacking] = np.sort(np.where(is_itself, _NOBODY, _keys(indices, distances)))[:, :k]
    return best.astype(np.int32), (best >> _HALF).astype(np.uint32).view(np.float32)


def _centers(exact: Search, sample: np.ndarray, count: int, cosine: bool) -> np.ndarray:
    centers = sample[:count].copy()
    for _ in range(_TRAINING_STEPS):
        for cell, members in enumerate(_by_cell(exact(centers, sample, 1)[0], count)):
            if len(rows := sample[members].astype(np.float64)):
                if cosine:
                    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None].clip(1e-300)
                centers[cell] = rows.mean(axis=0)
    return centers


def _needed_effort(job: _Job, tested: np.ndarray) -> int | None:
    """Measured on rows whose true neighbours are known, so that the recall holds on any data."""
    most = min(_MOST_EFFORT, len(job.centers) // 4)
    truth = job.exact(job.x, job.x[tested], job.k + 1)[0][:, 1:]
    rows, at = np.unique(np.column_stack([tested, truth]), return_inverse=True)
    cells = job.exact(job.centers, job.x[rows], most)[0][at]
    for effort in range(1, most + 1):
        shared = cells[:, :1, :effort, None] == cells[:, 1:, None, :effort]
        if shared.any(axis=(2, 3)).mean() >= _RECALL:
            return effort
    return None


def _joined(run: Run, count: int, effort: int, *, of_queries: bool) -> np.ndarray:
    """(count, effort): the cells of each row, nearest first."""
    work = partial(_nearest_cells, effort=effort, of_queries=of_queries)
    return np.concatenate(list(run(work, range(0, max(count, 1), _TASK_ROWS))))


def _nearest_cells(job: _Job, start: int, *, effort: int, of_queries: bool) -> np.ndarray:
    rows = job.queries if of_queries and job.queries is not None else job.x
    return job.exact(job.centers, rows[start : start + _TASK_ROWS], effort)[0]


def _by_cell(joined: np.ndarray, n_cells: int) -> list[np.ndarray]:
    cells = joined.ravel().astype(np.min_scalar_type(n_cells))
    rows = (np.argsort(cells, kind="stable") // joined.shape[1]).astype(np.int32)
    return np.split(rows, np.bincount(cells, minlength=n_cells).cumsum()[:-1])


def _cut(rows: np.ndarray, own_cell: np.ndarray, most: int) -> list[np.ndarray]:
    """Where rows have no structure, the cells in the middle draw nearly all of them."""
    if len(rows) <= most:
        return [rows]
    grouped = rows[np.argsort(own_cell[rows], kind="stable")]
    return [np.sort(piece) for piece in np.array_split(grouped, -(-len(rows) // most))]


def _bundles(cells: list[Cell]) -> Iterator[list[Cell]]:
    sizes = np.cumsum([len(rows if askers is None else askers) for rows, askers in cells])
    starts = np.unique(sizes // _TASK_ROWS, return_index=True)[1].tolist()
    return (cells[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=False))


def _search_cells(job: _Job, cells: list[Cell]) -> tuple[np.ndarray, np.ndarray]:
    """The rows or queries that asked, some more than once, and the k candidates of each."""

    def in_cell(cell: Cell) -> tuple[np.ndarray, np.ndarray]:
        rows, askers = cell
        k = min(job.k, len(rows) - (askers is None))
        asked = None if job.queries is None else job.queries[askers]
        indices, distances = job.exact(job.x[rows], asked, k)
        found = np.full((len(indices), job.k), _NOBODY)
        found[:, :k] = _keys(rows[indices], distances)
        return rows if askers is None else askers, found

    asking, found = zip(*map_ordered(in_cell, cells, ahead=len(cells)), strict=True)
    return np.concatenate(asking), np.concatenate(found)


def _keys(indices: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return distances.view(np.uint32).astype(np.uint64) << _HALF | indices.astype(np.uint64)


def _merge(best: np.ndarray, rows: np.ndarray, found: np.ndarray) -> None:
    """Keep in `best` the nearest of both lists, each index once."""

    def block(places: np.ndarray, start: int, stop: int) -> None:
        at = places[start:stop]
        both = _swapped(np.concatenate([best[rows[at]], found[at]], axis=1))
        both.sort(axis=1)
        both[:, 1:][(both[:, 1:] ^ both[:, :-1]) >> _HALF == 0] = _NOBODY
        best[rows[at]] = np.sort(_swapped(both), axis=1)[:, : best.shape[1]]

    waiting = np.arange(len(rows))
    while len(waiting):  # No two threads may hold the same row.
        first = np.unique(rows[waiting], return_index=True)[1]
        map_blocks(partial(block, waiting[first]), len(first), 2048)
        waiting = np.delete(waiting, first)


def _swapped(keys: np.ndarray) -> np.ndarray:
    return keys << _HALF | keys >> _HALF
