import numpy as np
import pytest
from PIL import Image

from clust import Context, Images
from clust_plugins.gatbat.encoders.dinov2 import Dinov2
from tests.fixtures.tiny_weights import write_dinov2


class Pictures(Images):
    def __init__(self, pictures):
        super().__init__([str(row) for row in range(len(pictures))])
        self.pictures = pictures

    def open(self, row, min_side=None):
        return self.pictures[row]

    def digest(self, row):
        return self.pictures[row].tobytes()

    def take(self, rows):
        return Pictures([self.pictures[row] for row in rows])


@pytest.mark.parametrize("model", ["gelu", "swiglu", "real"])
def test_agrees_with_transformers(model, tmp_path):
    transformers = pytest.importorskip("transformers")
    from skimage import data

    pictures = [Image.fromarray(x) for x in (data.astronaut(), data.chelsea(), data.coffee())]
    folder = None if model == "real" else str(write_dinov2(tmp_path, swiglu=model == "swiglu"))
    ours = Dinov2(weights=folder).transform(Pictures(pictures), Context())
    prepare = transformers.BitImageProcessorPil.from_pretrained("facebook/dinov2-small")
    network = transformers.AutoModel.from_pretrained(folder or "facebook/dinov2-small")
    theirs = network(**prepare(pictures, return_tensors="pt")).pooler_output.detach().numpy()
    np.testing.assert_allclose(ours, theirs, atol=5e-3)
