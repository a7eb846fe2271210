"""Random changes to a whole batch of images at once, on its device.

Images are float (B, C, H, W) from 0 to 1, with one channel or three. Each gets its own draw.
"""

import math

import torch
from torch import Generator, Tensor
from torch.nn import functional

_LUMA = (0.299, 0.587, 0.114)


def as_images(pixels: Tensor) -> Tensor:
    """Bytes (B, H, W, C) as images. The channels stay last in memory, where layers are fastest."""
    return pixels.permute(0, 3, 1, 2) / 255


def random_affine(images: Tensor, generator: Generator, *, degrees: float, shift: float) -> Tensor:
    """Turn by up to `degrees`, and move by up to the share `shift` of each side."""
    turn, right, down = _uniform(images, generator, 3) * 2 - 1
    angle, aspect = turn * math.radians(degrees), images.shape[2] / images.shape[3]
    cos, sin = angle.cos(), angle.sin()
    rows = cos, -sin * aspect, 2 * shift * right, sin / aspect, cos, 2 * shift * down
    return _resample(images, torch.stack(rows, dim=1), images.shape[2], images.shape[3])


def random_crop(
    images: Tensor,
    generator: Generator,
    *,
    size: tuple[int, int],
    area: tuple[float, float],
    flip: float,
) -> Tensor:
    """Resize a box to `size`, and mirror it with the chance `flip`.

    The box covers a share in the range `area`, with 3/4 to 4/3 of the image's aspect ratio.
    """
    cover, stretch, right, down, mirror = _uniform(images, generator, 5)
    share = area[0] + cover * (area[1] - area[0])
    # A large box has less room to stretch before it leaves the image.
    ratio = share.reciprocal().clamp(max=4 / 3) ** (2 * stretch - 1)
    width, height, zero = (share * ratio).sqrt(), (share / ratio).sqrt(), torch.zeros_like(share)
    across = torch.where(mirror < flip, -width, width), zero, (1 - width) * (2 * right - 1)
    along = zero, height, (1 - height) * (2 * down - 1)
    return _resample(images, torch.stack((*across, *along), dim=1), *size)


def random_colours(
    images: Tensor, generator: Generator, *, strength: float, chance: float, grey: float
) -> Tensor:
    """With `chance`, jitter the colours; with the chance `grey`, drop them.

    Brightness, contrast and saturation are scaled by up to 1 +- `strength`, and the hue moves by
    up to `strength` / 4 of a turn about the grey axis.
    """
    draws = _uniform(images, generator, 6)[..., None, None, None]
    brightness, contrast, saturation, hue = (2 * draws[:4] - 1) * strength * (draws[4] < chance)
    images = (images * (1 + brightness)).clamp(0, 1)
    level = _luma(images).mean(dim=(2, 3), keepdim=True)
    images = torch.lerp(level, images, 1 + contrast).clamp(0, 1)
    if images.shape[1] == 1:
        return images
    images = torch.lerp(_luma(images), images, 1 + saturation).clamp(0, 1)
    angle, axis = hue * (math.pi / 2), images.mean(dim=1, keepdim=True)
    across = (images.roll(1, dims=1) - images.roll(-1, dims=1)) / math.sqrt(3)
    images = (torch.lerp(axis, images, angle.cos()) + across * angle.sin()).clamp(0, 1)
    return torch.where(draws[5] < grey, _luma(images), images)


def _uniform(images: Tensor, generator: Generator, count: int) -> Tensor:
    return torch.rand(count, len(images), generator=generator, device=images.device)


def _luma(images: Tensor) -> Tensor:
    if images.shape[1] == 1:
        return images
    red, green, blue = images.split(1, dim=1)
    return _LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue


def _resample(images: Tensor, maps: Tensor, height: int, width: int) -> Tensor:
    """Read each image, bilinearly, where its affine map (6,) sends the output's pixels."""
    x, y = ((2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in (width, height))
    points = torch.stack([x.repeat(height), y.repeat_interleave(width), x.new_ones(height * width)])
    # One matrix product for the batch; `affine_grid` takes one for each image.
    grid = (maps.view(-1, 3) @ points).view(-1, 2, height, width).permute(0, 2, 3, 1)
    return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
