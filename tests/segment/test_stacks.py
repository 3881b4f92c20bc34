import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from demarcate import segment
from demarcate.models.depth import cell_depth
from demarcate.models.stacking import cells_of_stack
from demarcate.teaching.targets import flows


def ellipsoids(depth, planes):
    """Eighteen cells, 24 pixels wide and `depth` planes deep, in two layers that touch."""
    z, y, x = np.ogrid[:planes, :110, :110]
    labels = np.zeros((planes, 110, 110), np.int32)
    for number, (k, i, j) in enumerate(np.ndindex(2, 3, 3), 1):
        along = (z - (planes - 1) / 2 - (k - 0.5) * depth) / (depth / 2)
        across = np.hypot(y - 20 - 33 * i - 5 * k, x - 20 - 33 * j) / 12
        labels[np.hypot(along, across) < 1] = number
    return labels


def recorded(labels):
    stain = ndimage.gaussian_filter((labels > 0) * 1.0, (0.6, 1, 1))
    return np.random.default_rng(0).normal(stain + 0.2, 0.06).astype(np.float32)


@pytest.mark.parametrize("spacing", [None, (1, 1, 1), (4, 1, 1)])
def test_flat_cells_are_found_whatever_the_voxel_size_says(errors, spacing):
    truth = ellipsoids(6, 24)
    assert errors(truth, segment(recorded(truth), spacing=spacing).labels) == 0


@pytest.mark.parametrize("depth", [4, 8, 16, 32])
def test_the_depth_is_read_from_the_image(depth):
    labels = ellipsoids(depth, 3 * depth)
    planes = recorded(labels * (labels <= 9))[:, None]  # cells that touch along z read as deeper
    assert cell_depth(planes, 24, sphere=24) == pytest.approx(depth + 2, rel=0.3)  # with the blur


def test_in_noise_the_voxel_size_gives_the_depth():
    noise = np.random.default_rng(0).normal(0, 0.3, (12, 1, 200, 200)).astype(np.float32)
    assert cell_depth(noise, 26, sphere=7) == 7


@settings(max_examples=10)
@given(st.integers(4, 20))
def test_true_flows_give_back_cells_above_one_another(errors, depth):
    truth = ellipsoids(depth, 2 * depth + 2)
    middles = np.r_[0, np.array(ndimage.center_of_mass(truth > 0, truth, range(1, 19)))[:, 0]]
    outputs = [
        [plane - 0.5, *flows(plane), (middles[plane] - z) / (depth / 2)]
        for z, plane in enumerate(truth)
    ]
    found = cells_of_stack(np.array(outputs, np.float32), 0.0, depth)
    assert errors(truth, found, overlap=0.97) == 0
