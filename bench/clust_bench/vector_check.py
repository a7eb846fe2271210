"""The check of an encoder's vectors."""

from pathlib import Path

import numpy as np

from clust_bench.measure import Quality, require

MIN_COSINE = 0.99
_FEWEST_SCORED = 21


class VectorCheck:
    """Holds each contender's vectors against those of the first."""

    def __init__(self, path: Path, truth: np.ndarray) -> None:
        self._path, self._truth = path, truth
        self.reference: np.ndarray | None = None

    def __call__(self, _printed: str) -> Quality:
        vectors = np.load(self._path)
        self._path.unlink()
        return self.judge(vectors)

    def judge(self, vectors: np.ndarray) -> Quality:
        require(len(vectors) == len(self._truth), f"{len(vectors)} vectors")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        if self.reference is None:
            self.reference = vectors
        cosine = float((vectors * self.reference).sum(axis=1).mean())
        require(cosine >= MIN_COSINE, f"its mean cosine, {cosine:.4f}, is under {MIN_COSINE}")
        is_scored = len(vectors) >= _FEWEST_SCORED and self._truth.max() > 0
        return {"cosine": cosine, "ARI": self._mean_ari(vectors) if is_scored else float("nan")}

    def _mean_ari(self, vectors: np.ndarray) -> float:
        from sklearn.cluster import KMeans
        from sklearn.metrics import adjusted_rand_score

        # A random start picks the same rows for every contender, which halves the noise.
        count = self._truth.max() + 1
        models = (KMeans(count, init="random", n_init=1, random_state=n) for n in range(300))
        return float(
            np.mean([adjusted_rand_score(self._truth, m.fit_predict(vectors)) for m in models])
        )
