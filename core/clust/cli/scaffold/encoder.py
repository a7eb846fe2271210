import numpy as np
from PIL.Image import Image

from clust import Context, Encoder, Images, option


class Example(Encoder):
    """Describes a picture by how much of each colour it has."""

    accepts = ("images",)  # "table" gives items.frame, and "vectors" items.values.
    distance = "cosine"

    bins: int = option(4, "Steps of red, of green and of blue", low=2, high=16)

    def transform(self, items: Images, context: Context) -> np.ndarray:
        return np.array(list(items.read(self._histogram, min_side=64)), np.float32)

    def cache_key(self, context: Context) -> str:
        # Vectors are kept on disk under this key: change it whenever you change the code.
        return f"Example 1 {self.options()}"

    def _histogram(self, picture: Image) -> np.ndarray:
        pixels = np.asarray(picture.resize((64, 64))).reshape(-1, 3)
        counts, _ = np.histogramdd(pixels, self.bins, [(0, 256)] * 3)
        return np.sqrt(counts.ravel() / len(pixels))
