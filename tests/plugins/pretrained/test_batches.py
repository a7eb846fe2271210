import itertools
import threading

import numpy as np
import pytest
import torch

from clust_plugins.pretrained.batches import run_in_batches


def encode(count, fits, error=torch.OutOfMemoryError):
    shapes = []

    def network(batch):
        if len(batch) > fits:
            raise error
        shapes.append(len(batch))
        return lambda: np.stack(batch) * 2

    vectors = np.concatenate([*run_in_batches(network, iter(np.arange(count)[:, None, None]))])
    return vectors[:, 0].tolist(), set(shapes)


@pytest.mark.parametrize(("fits", "size"), [(1000, 256), (50, 32), (1, 1)])
def test_batches_have_one_size_that_fits(fits, size):
    assert encode(300, fits) == ([*range(0, 600, 2)], {size})


@pytest.mark.parametrize(
    "text",
    [
        "CUDA error: out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate",
    ],
)
def test_a_card_that_others_have_filled_is_met_in_the_same_way(text):
    assert encode(300, 50, RuntimeError(text)) == ([*range(0, 600, 2)], {32})


def test_a_fault_of_another_kind_is_not_hidden():
    with pytest.raises(RuntimeError, match="shapes"):
        encode(300, 50, RuntimeError("shapes differ"))


def test_pieces_are_gathered_across_batches():
    pictures = [np.arange(number % 7 + 1)[:, None] + number for number in range(300)]
    vectors = run_in_batches(lambda batch: lambda: np.stack(batch), iter(pictures))
    assert np.concatenate([*vectors])[:, 0].tolist() == [picture.mean() for picture in pictures]


def test_a_model_that_cannot_take_one_picture_is_not_tried_for_ever():
    with pytest.raises(torch.OutOfMemoryError):
        encode(300, fits=0)


def test_later_batches_are_started_before_one_is_waited_for():
    third_started, starts = threading.Event(), itertools.count(1)

    def start(batch):
        if next(starts) == 3:
            third_started.set()
        return lambda: np.full(len(batch), third_started.wait(5))

    assert np.concatenate([*run_in_batches(start, iter(np.zeros((1000, 1, 1))))]).sum() == 1000
