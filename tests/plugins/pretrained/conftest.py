from importlib import resources

import pytest
from PIL import Image
from tests.fixtures.tiny_weights import tiny_dinov2  # noqa: F401

from clust.inputs.images.files import ImageFiles


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Photographs of several shapes, one of them grey and one 32 pixels wide."""
    shipped = resources.files("clust.inputs.images") / "photographs"
    folder = tmp_path_factory.mktemp("photos")
    pictures = [Image.open(shipped / f"{name}.jpg") for name in ("astronaut", "cat", "coins")]
    pictures[2] = pictures[2].convert("L")
    pictures += [
        Image.open(shipped / "coffee.jpg").rotate(90, expand=True),
        pictures[1].resize((32, 32)),
    ]
    for number, picture in enumerate(pictures):
        picture.save(folder / f"{number}.png", compress_level=1)
    return ImageFiles(folder, [f"{number}.png" for number in range(len(pictures))])
