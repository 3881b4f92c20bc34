import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from demarcate.models.depth import cell_depth
from demarcate.models.stacking import cells_of_stack
from demarcate.teaching.targets import flows
from tests.drawn import ellipsoids


def recorded(labels):
    stain = ndimage.gaussian_filter((labels > 0) * 1.0, (0.6, 1, 1))
    return np.random.default_rng(0).normal(stain + 0.2, 0.06).astype(np.float32)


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
