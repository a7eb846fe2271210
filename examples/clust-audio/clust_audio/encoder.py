"""The `spectrum` encoder."""

import numpy as np

from clust import Context, Encoder, option
from clust_audio.clips import Clips


class Spectrum(Encoder):
    """The mean energy in each band of pitch, on a log scale."""

    accepts = ("audio",)

    bands: int = option(64, "Bands of pitch", low=2, high=512)

    def cache_key(self, context: Context) -> str:
        return f"spectrum, {self.bands} bands"

    def transform(self, items: Clips, context: Context) -> np.ndarray:
        rows = items.read(lambda energy: np.log(energy.mean(axis=0) + 1e-4), self.bands)
        return np.array(list(rows), np.float32)
