"""The plain versions."""

import numpy as np

from clust.kernels.merging import Linkage

_BLOCK = 1 << 14


def coarsen(x: np.ndarray, neighbors: np.ndarray, *, count: int) -> tuple[np.ndarray]:
    labels, centers, sizes = np.arange(len(x)), x.copy(), np.ones(len(x), np.float32)
    while (left := len(sizes)) > count:
        partners, costs = _cheapest_partners(labels, neighbors, centers, sizes)
        home, members = np.arange(left), np.ones(left, int)
        for group in np.argsort(costs, kind="stable")[: max(1, left * 2 // 3)].tolist():
            other = partners[group]
            if other < 0 or left == count:
                break
            if members[group] == 1 and 0 < members[other] < 3:
                home[group], members[group] = other, 0
                members[other] += 1
                sizes[other] += sizes[group]
                centers[other] += (centers[group] - centers[other]) * (sizes[group] / sizes[other])
                left -= 1
        if left == len(sizes):
            break
        labels = (np.cumsum(members > 0) - 1)[home[labels]]
        centers, sizes = centers[members > 0], sizes[members > 0]
    return (labels.astype(np.int32),)


def _cheapest_partners(
    labels: np.ndarray, neighbors: np.ndarray, centers: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    a, b = np.divmod(np.unique(labels[:, None] * len(sizes) + labels[neighbors]), len(sizes))
    a, b = a[a != b], b[a != b]
    edges = sizes[a] * sizes[b] / (sizes[a] + sizes[b])
    for at in range(0, len(a), _BLOCK):
        part = slice(at, at + _BLOCK)
        edges[part] *= np.square(centers[a[part]] - centers[b[part]]).sum(axis=1)
    a, b, edges = np.r_[a, b], np.r_[b, a], np.r_[edges, edges]
    order = np.lexsort((b, edges, a))
    best = order[np.unique(a[order], return_index=True)[1]]
    partners, costs = np.full(len(sizes), -1), np.full(len(sizes), np.inf)
    partners[a[best]], costs[a[best]] = b[best], edges[best]
    return partners, costs


def agglomerate(*arrays: np.ndarray, linkage: Linkage) -> tuple[np.ndarray]:
    gaps, links, lengths, sizes, volumes = (array.astype(np.float64) for array in arrays)
    ward, graph, spanning, balance, _, least = linkage
    count = len(sizes)
    branches, is_live = np.arange(count), np.ones(count, bool)

    def costs_of(group: int) -> np.ndarray:
        gap, smaller = np.log(gaps[group] + 1e-30), np.minimum(sizes, sizes[group])
        even = balance * np.log(sizes * sizes[group] / (sizes + sizes[group]))
        pull = balance * np.log(volumes * volumes[group]) - np.log(links[group] + 1e-30)
        linked = graph * pull + spanning * (lengths[group] + even)
        costs = np.where(links[group] > 0, linked, (graph + spanning) * (100 + gap))
        costs += ward * (gap + even) - np.log(linkage.favour(smaller))
        costs -= 1000 * (smaller < least)
        return np.where(is_live & (np.arange(count) != group), costs, np.inf)

    costs = np.array([costs_of(group) for group in range(count)])
    partners, merges = costs.argmin(axis=1), np.empty((count - 1, 2), np.int32)
    for step in range(count - 1):
        kept = int(costs[np.arange(count), partners].argmin())
        gone = partners[kept]
        merges[step] = branches[[kept, gone] if sizes[kept] >= sizes[gone] else [gone, kept]]
        branches[kept], is_live[gone] = count + step, False
        share = sizes[gone] / (sizes[kept] + sizes[gone])
        merged = (1 - share) * (gaps[kept] - share * gaps[kept, gone]) + share * gaps[gone]
        gaps[kept] = gaps[:, kept] = np.maximum(merged, 0)
        links[kept] = links[:, kept] = links[kept] + links[gone]
        lengths[kept] = lengths[:, kept] = np.minimum(lengths[kept], lengths[gone])
        sizes[kept] += sizes[gone]
        volumes[kept] += volumes[gone]
        costs[kept] = costs[:, kept] = costs_of(kept)
        costs[gone] = costs[:, gone] = np.inf
        is_stale = is_live & ((partners == kept) | (partners == gone))
        partners[costs[kept] < costs[np.arange(count), partners]] = kept
        partners[is_stale] = costs[is_stale].argmin(axis=1)
    return (merges,)
