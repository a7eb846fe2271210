"""Each item's patch of neighbours, and the sparse Laplacian that their penalties add up to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import helmert

from clust.threads import map_blocks, serial_blas

_VALUES_AT_ONCE = 1 << 19


@dataclass(frozen=True, eq=False)
class Patches:
    """One eigen-decomposition of every patch's centred Gram matrix, which serves every method.

    It leaves out the constant direction, so a tiny regulariser has no large term to cancel.
    """

    #: (N, k): the item itself, then its nearest others.
    members: np.ndarray
    #: (N, k - 1): the scatter along each direction.
    spreads: np.ndarray
    #: (N, k, k - 1)
    directions: np.ndarray

    @classmethod
    def fit(cls, vectors: np.ndarray, neighbors: np.ndarray) -> Patches:
        members = np.column_stack([np.arange(len(neighbors), dtype=np.int32), neighbors])
        contrasts = helmert(members.shape[1])

        def decompose(start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
            # Offsets from the item keep their digits, and are exactly zero for equal points.
            offsets = vectors[neighbors[start:stop]] - vectors[start:stop, None]
            gram = offsets @ offsets.transpose(0, 2, 1)
            spreads, turn = np.linalg.eigh(contrasts[:, 1:] @ gram @ contrasts[:, 1:].T)
            return np.maximum(spreads, 0), contrasts.T @ turn

        block = max(1, _VALUES_AT_ONCE // (members.shape[1] * max(vectors.shape[1], 64)))
        with serial_blas:
            parts = map_blocks(decompose, len(members), block)
        return cls(members, *map(np.concatenate, zip(*parts, strict=True)))

    @property
    def mean_spread(self) -> float:
        return float(self.spreads.mean()) or 1.0

    def exponential_gains(self, ridge: float) -> np.ndarray:
        """For ``H expm(-A / |A|) H`` with ``A = M + ridge I``: LERDC."""
        shifted = self.spreads + ridge
        norms = np.sqrt((shifted**2).sum(axis=1, keepdims=True) + ridge**2)
        return np.exp(-shifted / np.where(norms > 0, norms, 1))

    def inverse_gains(self, ridge: float) -> np.ndarray:
        """For ``ridge H (M + ridge I)^-1 H``: LDMGI and SEC."""
        return ridge / (self.spreads + ridge)

    def penalties(self, gains: np.ndarray) -> np.ndarray:
        """The local Laplacians (N, k, k), which weigh each direction by its gain."""
        with serial_blas:
            return (self.directions * gains[:, None]) @ self.directions.transpose(0, 2, 1)

    def laplacian(self, gains: np.ndarray) -> sparse.csr_array:
        """Positive semi-definite with zero row sums, but no affinity: entries take either sign."""
        count, size = self.members.shape
        places = np.repeat(self.members, size, axis=1).ravel(), np.tile(self.members, size).ravel()
        return sparse.csr_array((self.penalties(gains).ravel(), places), shape=(count, count))
