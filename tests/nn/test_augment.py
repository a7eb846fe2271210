import colorsys

import pytest
import torch

from clust.nn import augment
from clust.nn.seeding import torch_generator


def noise(*shape):
    return torch.rand(shape, generator=torch_generator(0))


def ramps(count, height, width):
    """Channel 0 holds each pixel's column, and channel 1 its row."""
    rows, columns = torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij")
    return torch.stack([columns, rows]).float().repeat(count, 1, 1, 1)


def test_no_change_gives_the_images_back():
    images, generator = noise(4, 3, 9, 14), torch_generator(1)
    for same in (
        augment.random_affine(images, generator, degrees=0, shift=0),
        augment.random_crop(images, generator, size=(9, 14), area=(1, 1), flip=0),
        augment.random_crop(images, generator, size=(9, 14), area=(1, 1), flip=1).flip(3),
        augment.random_colours(images, generator, strength=0.4, chance=0, grey=0),
    ):
        torch.testing.assert_close(same, images)


def test_a_turn_is_rigid_on_an_oblong_image_and_within_its_bound():
    turned = augment.random_affine(ramps(300, 21, 41), torch_generator(0), degrees=10, shift=0)
    right, down = (turned[:, :, y, x] - turned[:, :, 10, 20] for y, x in ((10, 21), (11, 20)))
    for step in (right, down):
        torch.testing.assert_close(step.norm(dim=1), torch.ones(300), atol=1e-4, rtol=0)
    assert 9.5 < right[:, 1].asin().rad2deg().abs().max() <= 10.01


def test_a_shift_is_a_share_of_each_side():
    moved = augment.random_affine(ramps(300, 21, 41), torch_generator(0), degrees=0, shift=0.1)
    largest = (moved[:, :, 10, 20] - torch.tensor([20, 10])).abs().amax(dim=0)
    assert largest.tolist() == pytest.approx([4.1, 2.1], abs=0.1)


def test_crops_stay_inside_and_cover_the_asked_area():
    crops = augment.random_crop(
        ramps(500, 64, 64), torch_generator(0), size=(8, 8), area=(0.2, 1), flip=0.5
    )
    width = (crops[:, 0, 0, -1] - crops[:, 0, 0, 0]) / 56
    height = (crops[:, 1, -1, 0] - crops[:, 1, 0, 0]) / 56
    area, ratio = width.abs() * height, width.abs() / height
    assert (area.min().item(), area.max().item()) == pytest.approx((0.2, 1), abs=0.02)
    assert (ratio.min().item(), ratio.max().item()) == pytest.approx((3 / 4, 4 / 3), abs=0.02)
    assert 0.4 < (width < 0).float().mean() < 0.6
    assert crops.min() > 0
    assert crops.max() < 63


def test_colours_change_within_their_bounds():
    images = torch.tensor([0.4, 0.55, 0.4]).view(1, 3, 1, 1).repeat(400, 1, 2, 2)
    changed = augment.random_colours(images, torch_generator(0), strength=0.4, chance=1, grey=0.25)
    colours = torch.tensor([colorsys.rgb_to_hsv(*rgb) for rgb in changed[:, :, 0, 0].tolist()])
    is_grey = colours[:, 1] == 0
    assert 0.18 < is_grey.float().mean() < 0.32
    assert 0.09 < (colours[~is_grey, 0] - 1 / 3).abs().max() < 0.11
