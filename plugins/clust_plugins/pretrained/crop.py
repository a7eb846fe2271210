"""The ImageNet preprocessing that the pretrained networks expect."""

import numpy as np
from PIL import Image

RESIZE, CROP = 256, 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
STD = np.array([0.229, 0.224, 0.225], np.float32) * 255


def central_crop(picture: Image.Image, *, exact: bool = False) -> np.ndarray:
    """The central CROP pixels of the picture, once its short side is scaled to RESIZE.

    Scaling only the part that is kept is faster, and rounds differently from the `exact` way.
    """
    width, height = (RESIZE * side // min(picture.size) for side in picture.size)
    left, top = (width - CROP) // 2, (height - CROP) // 2
    # A sliver, scaled whole, could fill the memory.
    if exact and max(width, height) <= 200 * RESIZE:
        scaled = picture.resize((width, height), Image.Resampling.BICUBIC)
        return np.asarray(scaled.crop((left, top, left + CROP, top + CROP)))
    box = (
        left * picture.width / width,
        top * picture.height / height,
        (left + CROP) * picture.width / width,
        (top + CROP) * picture.height / height,
    )
    return np.asarray(picture.resize((CROP, CROP), Image.Resampling.BICUBIC, box))
