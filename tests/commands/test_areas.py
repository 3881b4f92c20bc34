"""An area means the same to every command, in every frame and slice."""

import numpy as np
import pytest
from roifile import ROI_TYPE, ImagejRoi, roiwrite

import demarcate
from demarcate.core.image import Image

_Y, _X = np.mgrid[:40, :80]
CELLS = (np.hypot(_Y - 20, _X - 20) < 9) + 2 * (np.hypot(_Y - 20, _X - 60) < 9)
"""One in each half."""


def half(side, position):
    ends = {"left": 40 * side, "right": 40 * side + 40, "top": 0, "bottom": 40}
    return ImagejRoi(roitype=ROI_TYPE.RECT, name="half", position=position, **ends)


def planes(axis):
    return Image(np.expand_dims(np.uint8([CELLS] * 3), (1 - axis, 2)))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_region_that_was_drawn_in_one_plane_holds_for_all(tmp_path, axis):
    roiwrite(path := tmp_path / "regions.zip", [half(0, position=1)])
    cells = demarcate.measure(planes(axis), by_region=path)
    assert cells.regions["count"].tolist() == [1]
    assert (cells.table["region"] == "half").tolist() == (cells.table["id"] == 1).tolist()


def test_regions_in_several_frames_hold_where_they_were_drawn(tmp_path):
    roiwrite(path := tmp_path / "regions.zip", [half(0, 1), half(1, 2)], name=["a", "b"])
    table = demarcate.measure(planes(0), by_region=path).table
    assert table[table["region"] == "half"][["frame", "id"]].values.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("as_rois", [False, True])
def test_each_frame_or_slice_is_searched_within_its_own_area(tmp_path, axis, as_rois):
    masks = np.uint8([_X < 40, _X >= 40, _X < 0])
    within = Image(np.expand_dims(masks, (1 - axis, 2)))
    if as_rois:
        roiwrite(within := tmp_path / "within.zip", [half(0, 1), half(1, 2)], name=["a", "b"])
    noise = np.random.default_rng(0).normal(0, 3, planes(axis).pixels.shape)
    image = Image(100 * (planes(axis).pixels > 0) + noise)
    for how in ({"threshold": 50}, {"model": "fast"}):
        cells = demarcate.segment(image, within=within, stack="slices", **how)
        assert cells.table["x"].round(-1).tolist() == [20, 60]
        assert cells.table[["frame", "slice"][axis]].tolist() == [0, 1]
        assert cells.summary["percent_covered"] == pytest.approx(100 * np.mean(CELLS > 0), rel=0.1)
