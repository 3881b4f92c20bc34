import imagecodecs
import numpy as np
import pytest
from scipy import ndimage

from demarcate import InputError, split
from demarcate.inputs.masks import as_regions, is_mask
from training.cells.datasets import pairs


@pytest.mark.parametrize("name", ["bbbc039", "fluorescence", "histology", "bbbc050"])
def test_real_labels_are_masks_and_real_images_are_not(shared, name):
    images, truths = zip(*pairs(shared / "data" / "cells", name, "validation"), strict=True)
    assert all(map(is_mask, truths))
    assert not any(is_mask(image[..., 0] if name == "histology" else image) for image in images)


def test_a_mask_that_was_blurred_or_saved_as_jpeg_is_grey(pair_mask):
    assert not is_mask(ndimage.gaussian_filter(pair_mask, 0.7))
    assert not is_mask(imagecodecs.jpeg_decode(imagecodecs.jpeg_encode(pair_mask, 90)))


def test_a_sheet_of_small_labels_is_a_label_image():
    assert is_mask(np.arange(1, 401).reshape(20, 20).repeat(3, 0).repeat(3, 1))


def test_labels_past_32_bits_stay_apart():
    labels = np.array([[0, 2**40, 2**40 + 1, 2**41]], np.uint64)
    assert as_regions(labels).tolist() == [[0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: split([[0, np.nan]]), "NaN"),
        (lambda: split([0, 1]), "2 or 3 axes"),
        (lambda: split([[0, 1, 2]], invert=True), "cannot be inverted"),
        (lambda: split(np.eye(3), spacing=(1, 0)), "positive"),
        (lambda: split(np.ones((3, 5, 5)), spacing=(1, 1, 1, 1)), "3 positive"),
        (lambda: split(np.ones((4, 6)), image=np.zeros((4, 5))), "6 x 4.*5 x 4"),
        (lambda: split(np.eye(2), image=np.zeros((2, 2, 2))), "channel_axis"),
    ],
)
def test_bad_arrays_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
