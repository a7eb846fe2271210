import numpy as np
import pytest
from PIL import Image

from clust import Context
from clust.inputs.images.in_memory import ImageArray
from clust.inputs.reading import read_input
from clust_plugins.standard.encoders.pixels import Pixels

PICTURES = np.random.default_rng(0).integers(100, size=(5, 12, 16), dtype=np.uint8)


def encoded(pictures, **options):
    return Pixels(**options).fit_transform(ImageArray(pictures), Context())


def test_small_pictures_keep_every_pixel():
    np.testing.assert_allclose(encoded(PICTURES), PICTURES.reshape(5, -1) / 255, rtol=1e-6)


def test_size_and_colour_set_the_width():
    assert encoded(PICTURES, size=14, color=True).shape == (5, 12 * 14 * 3)


def test_a_folder_of_mixed_sizes_with_a_broken_file(tmp_path):
    for name, sides in {"a": (8, 6), "b": (200, 20)}.items():
        Image.new("L", sides, 51).save(tmp_path / f"{name}.png")
    (tmp_path / "c.png").write_bytes(b"\x89PNG\r\n\x1a\nbroken")
    pixels = Pixels()
    rows = pixels.fit_transform(read_input(tmp_path).items, Context())
    np.testing.assert_allclose(rows, np.full((2, 32 * 20), 0.2))
    assert pixels.transform(ImageArray(PICTURES), Context()).shape == (5, 32 * 20)


@pytest.mark.parametrize("lighting", ["global", "local"])
def test_lighting_evens_out_brightness_and_contrast(lighting):
    brighter = encoded(2 * PICTURES + 30, lighting=lighting)
    np.testing.assert_allclose(brighter, encoded(PICTURES, lighting=lighting), atol=2e-3)
    assert np.isfinite(encoded(0 * PICTURES, lighting=lighting)).all()
