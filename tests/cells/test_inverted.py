"""An inverted mask is refused, and a confluent sheet is not."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import demarcate
from demarcate import InputError
from demarcate.inputs.background import check_upright


def cells(seed, radius, step):
    """Discs near the points of a square grid. They form a sheet if `step` is under their width."""
    rng, points = np.random.default_rng(seed), slice(step // 2, 200, step)
    grid = np.mgrid[points, points].reshape(2, -1)
    outside = np.ones((200, 200), bool)
    outside[tuple(np.clip(grid + rng.integers(-2, 3, grid.shape), 0, 199))] = False
    return ndimage.distance_transform_edt(outside) <= radius


@pytest.mark.parametrize("seed", range(8))
def test_the_shape_of_the_holes_decides(seed):
    radius = 5 + 2 * seed
    apart, sheet = cells(seed, radius, 3 * radius), cells(seed, radius, round(1.6 * radius))
    for stacked in (lambda mask: mask, lambda mask: np.stack([mask] * 3) * np.uint8(255)):
        with pytest.raises(InputError, match="'invert'"):
            check_upright([stacked(np.ones_like(apart)), stacked(~apart)])
        assert check_upright([stacked(apart)]) == []
        assert "sheet" in check_upright([stacked(sheet)])[0]


@pytest.mark.parametrize("seed", range(4))
def test_large_cells_with_small_ones_against_them_are_told_from_gaps(seed):
    large = cells(seed, 24, 90)
    small = cells(seed, 5, 11) & ndimage.binary_dilation(large, iterations=10)
    with pytest.raises(InputError, match="'invert'"):
        check_upright([~(large | small)])


@pytest.mark.parametrize("name", ["axons", "bsst265", "superalloy"])
def test_real_objects_that_are_angular_or_lie_along_the_border_are_told_from_gaps(shared, name):
    for path in sorted((shared / "data/cells" / name / "train/labels").glob("*.tif"))[:3]:
        mask = tifffile.imread(path)[:520, :700] > 0
        check_upright([mask])
        with pytest.raises(InputError, match="'invert'"):
            check_upright([~mask])


@pytest.mark.parametrize("gap", [np.s_[:0], np.s_[40:55], np.s_[75:], np.s_[10:90:9, 10:90:9]])
def test_a_full_mask_a_scratch_a_free_edge_and_pinholes_are_split(gap):
    mask = np.ones((100, 100), bool)
    mask[gap] = False
    assert np.array_equal(demarcate.split(mask, count=1).labels > 0, mask)


def test_invert_or_a_threshold_says_which_pixels_are_objects():
    discs = cells(0, 9, 40)[:100, :100]
    inverted = np.uint8(255) * ~discs
    grey = inverted + np.random.default_rng(0).normal(50, 5, discs.shape)
    for refused in (
        lambda: demarcate.split(inverted),
        lambda: demarcate.split(grey, threshold=170),
        lambda: demarcate.track(np.stack([inverted] * 2)),
    ):
        with pytest.raises(InputError, match=r"'invert'.*'threshold'"):
            refused()
    assert np.array_equal(demarcate.split(inverted, invert=True).labels > 0, discs)
    as_it_is = demarcate.split(inverted, threshold=255, count=1)
    assert np.array_equal(as_it_is.labels > 0, ~discs)
    assert not as_it_is.notes
