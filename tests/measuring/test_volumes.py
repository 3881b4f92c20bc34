"""A volume is right whatever the lens and the step between the planes, or it is withheld."""

import numpy as np
import pytest
from scipy import ndimage

import demarcate
from demarcate.models.depth import without_glow
from tests.measuring.stacks import blurred_nuclei


@pytest.mark.parametrize("step", [1, 2, 3])
@pytest.mark.parametrize("blur", [0.1, 0.2, 0.3, 0.45, 0.7])
def test_volumes_are_right_or_under_heavy_blur_withheld(blur, step):
    image, truth = blurred_nuclei([round(100 * blur), step], blur, step)
    found = demarcate.segment(image, spacing=(step, 1, 1))
    if found.flags == ("blurred along z",):
        assert blur >= 0.3 and found.table[["volume", "major"]].isna().all(axis=None)
        assert np.isnan(found.summary["percent_covered"]) and found.table["z"].notna().all()
    else:
        true = step * np.bincount(truth.ravel())[1:]
        assert found.table["volume"].median() == pytest.approx(np.median(true), rel=0.1)


def test_outlines_that_are_given_keep_their_volume_in_any_blur():
    image, _ = blurred_nuclei(0, 0.7, 2)
    found = demarcate.segment(image, spacing=(2, 1, 1))
    given = demarcate.measure(found.labels, image, spacing=(2, 1, 1), shape=False)
    assert found.table["volume"].isna().all()
    assert given.table["volume"].tolist() == (2 * found.table["pixels"]).tolist()


def test_only_cells_that_are_filled_with_stain_are_cut_back():
    image, truth = blurred_nuclei(0, 0.15, 1)
    swollen = ndimage.grey_dilation(truth, (5, 1, 1))
    assert (without_glow(swollen, image) > 0).sum() == pytest.approx((truth > 0).sum(), rel=0.1)
    walls = ndimage.gaussian_filter(100.0 * ndimage.morphological_gradient(truth.clip(0, 1), 3), 1)
    for stain in (image.max() - image, walls, np.full(image.shape, np.nan), 0 * image):
        assert np.array_equal(without_glow(swollen, stain), swollen)
