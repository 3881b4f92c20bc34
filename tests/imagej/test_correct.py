"""What each correction does to the objects. No ImageJ is needed for this."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi

from demarcate import InputError
from demarcate.catalogue import CORRECT, SPLIT
from demarcate.core.image import Calibration, Image
from demarcate.correction.options import CorrectOptions
from demarcate.inputs.request import Request
from demarcate.objects.edits import corrected_fields
from demarcate.objects.overlay import CORRECTIONS, read_objects
from demarcate.splitting.options import SplitOptions
from tests.imagej.scenes import balls, pair_and_single
from tests.support import as_saved, overlaid_labels, saved


def found(mask, **options):
    """The mask, with split's objects as its overlay."""
    pixels = mask.reshape(1, -1, 1, *mask.shape[-2:])
    image = Image(pixels, calibration=Calibration(0.5, 0.5, 0.5, "µm"))
    return saved("split", Request(image), **options)


def corrected(image, selection=None, marks=None, **options):
    request = Request(image, marks=marks or {}, selection=selection)
    return saved("correct", request, **options)


def labels_of(image):
    return overlaid_labels(image)[0]


def points(*xy):
    roi = ImagejRoi.frompoints(xy)
    roi.roitype = ROI_TYPE.POINT
    return roi


def box(left, top, right, bottom, **fields):
    return ImagejRoi(
        roitype=ROI_TYPE.RECT, left=left, top=top, right=right, bottom=bottom, **fields
    )


def test_points_split_where_they_are():
    image = corrected(found(pair_and_single()), points((100, 22), (100, 38)))
    upper, lower = labels_of(image)[0, [20, 40], 100]
    assert {upper, lower} == {3, 4}


def test_an_area_means_the_objects_mostly_inside_it():
    image = found(pair_and_single())
    assert labels_of(corrected(image, box(0, 0, 42, 70), action="delete")).max(1)[0, 49] > 0
    assert np.unique(labels_of(corrected(image, box(0, 0, 70, 70), action="merge"))).size == 3
    assert labels_of(corrected(image, box(99, 29, 101, 31), action="delete")).max() == 2


def line(*xy, width=0):
    roi = ImagejRoi.frompoints(xy)
    roi.roitype, roi.stroke_width = ROI_TYPE.FREELINE, width
    return roi


def test_a_drawn_object_takes_no_pixels_from_those_that_it_grazes():
    image = found(pair_and_single())
    before = labels_of(image)
    after = labels_of(corrected(image, box(108, 20, 125, 60), action="add"))
    assert np.array_equal(after[before > 0], before[before > 0])
    assert (after[0, 20:60, 108:125] > 0).all() and after.max() == 4
    with pytest.raises(InputError, match="no free pixels"):
        corrected(image, box(99, 29, 101, 31), action="add", objects="1")


@given(st.integers(9, 20), st.integers(-2, 2))
def test_a_drawing_replaces_the_outline_that_it_is_around_or_inside(reach, shift):
    drawn = box(100 + shift - reach, 30 - reach, 100 + shift + reach, 30 + reach)
    after = labels_of(corrected(found(pair_and_single()), drawn, action="add"))[0]
    assert after.max() == 3 and (after == 3).sum() == 4 * reach**2


def test_a_drawing_around_one_of_two_merged_cells_leaves_the_other():
    image = corrected(found(pair_and_single(), count=1), box(9, 14, 37, 46), action="add")
    assert labels_of(image)[0, 30, [25, 49, 100]].tolist() == [3, 1, 2]


def test_a_drawing_in_a_stack_replaces_one_section():
    image = found(balls((12, 30, 30), (5, 15, 15), radius=4))
    before = labels_of(image)
    after = labels_of(corrected(image, box(8, 8, 23, 23), action="add", slice=6))
    before[5, 8:23, 8:23] = 1
    assert np.array_equal(after, before)


@given(
    st.floats(0, np.pi), st.integers(-7, 7), st.integers(5, 20), st.sampled_from(["split", "line"])
)
def test_a_cut_follows_its_line_even_if_that_stops_short(angle, offset, reach, action):
    along, across = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    ends = [(100, 30) + offset * across + side * reach * along for side in (-1, 1)]
    before = labels_of(image := found(pair_and_single()))[0]
    after = labels_of(corrected(image, line(*ends), action=action))[0]
    assert np.array_equal(after > 0, before > 0)
    places = np.argwhere(before == 3)
    side = (places[:, ::-1] - (100, 30)) @ across - offset
    pieces = [set(after[*places[chosen].T]) for chosen in (side < -3, side > 3)]
    assert sorted(map(sorted, pieces)) == [[3], [4]]


def test_among_touching_cells_a_line_cuts_what_it_crosses_and_merges_its_ends():
    image = found(balls((70, 130), (30, 25), (30, 49), (30, 73)), count=3)
    ids = labels_of(image)[0, 30, [25, 49, 73]].tolist()
    merged = labels_of(corrected(image, line((25, 30), (49, 30)), action="line"))
    assert merged[0, 30, [25, 49, 73]].tolist() == [min(ids[:2])] * 2 + ids[2:]
    cut = labels_of(corrected(image, line((33, 30), (65, 30)), action="line"))
    assert set(cut[0, [22, 38], 49]) == {ids[1], 4} and cut.max() == 4


def test_the_brush_and_the_eraser_move_outlines():
    image = found(pair_and_single())
    before = labels_of(image)[0]
    after = labels_of(corrected(image, line((25, 30), (45, 30), width=5), action="brush"))[0]
    assert (after[29:32, 26:45] == before[30, 25]).all() and np.array_equal(after > 0, before > 0)
    after = labels_of(corrected(image, box(0, 0, 130, 25), action="erase"))[0]
    assert not after[:25].any() and np.array_equal(after[25:], before[25:])


def test_a_corrected_outline_looks_different():
    image = corrected(found(pair_and_single()), action="merge", objects="1,2")
    merged, untouched = sorted(image.overlay, key=lambda roi: roi.name)
    assert merged.stroke_width > untouched.stroke_width
    assert merged.stroke_color != untouched.stroke_color


def test_areas_in_several_slices_make_or_extend_one_object():
    image = found(balls((12, 30, 30), (4, 8, 8), radius=3))
    drawn = {"drawn": [box(20, 20, 25, 25, position=z) for z in (2, 3)]}
    image = corrected(image, marks=drawn, action="add")
    image = corrected(image, box(20, 20, 25, 25), action="add", objects="2", slice=4)
    assert labels_of(image)[:5, 22, 22].tolist() == [0, 2, 2, 2, 0]


def test_objects_found_slice_by_slice_are_corrected_so():
    image = found(np.stack([pair_and_single()] * 2), stack="slices")
    result = CORRECT.run(Request(image, selection=points((100, 30))), CorrectOptions(slice=2))
    assert np.array_equal(labels_of(as_saved(result.result))[0], labels_of(image)[0])
    assert result.table().query("id > 5")[["id", "slice"]].to_numpy().tolist() == [[6, 2], [7, 2]]


def test_the_table_of_untouched_objects_is_splits_own():
    image = found(pair_and_single())
    ours = CORRECT.run(Request(image), CorrectOptions(action="delete", objects="1")).table()
    theirs = SPLIT.run(Request(image), SplitOptions()).table().iloc[1:]
    assert list(ours.columns) == list(theirs.columns)
    sizes = ["id", "area", "x", "y", "major", "minor", "clump", "k"]
    assert ours[sizes].to_numpy() == pytest.approx(theirs[sizes].to_numpy())


def test_ellipses_follow():
    image = corrected(found(pair_and_single(), ellipses=True), action="merge", objects="1,2")
    assert sorted(roi.name for roi in image.overlay) == ["1", "1 ellipse", "3", "3 ellipse"]


def test_what_tracking_is_told():
    image = found(pair_and_single())
    before = labels_of(image)[0]
    image = corrected(corrected(image, action="delete", objects="3"), action="split", objects="1")
    ((region, labels),) = corrected_fields(read_objects(Request(image))).values()
    assert np.array_equal(region, np.isin(before, [1, 3]))
    assert not labels[before == 3].any() and len(np.unique(labels[before == 1])) == 2
    assert not read_objects(Request(replace(image, overlay=[]))).edits, (
        "removing the overlay starts afresh"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "No object is selected"),
        ({"objects": "9"}, "no object 9"),
        ({"action": "merge", "objects": "1"}, "needs two"),
        ({"action": "add"}, "area tool"),
        ({"objects": "1", "count": 9999}, "cannot be split"),
        ({"objects": "1", "frame": 2}, "'frame'"),
    ],
)
def test_a_correction_that_cannot_be_made_says_why(options, message):
    with pytest.raises(InputError, match=message):
        corrected(found(pair_and_single()), **options)


def test_a_record_of_another_version_is_refused():
    image = corrected(found(pair_and_single()), action="delete", objects="1")
    newer = image.properties[CORRECTIONS].replace('"version":2', '"version":3')
    with pytest.raises(InputError, match="newer Demarcate"):
        corrected(replace(image, properties={CORRECTIONS: newer}), action="undo")


steps = st.tuples(
    st.sampled_from(["split", "merge", "delete"]), st.integers(0, 9), st.integers(2, 3)
)


@given(st.booleans(), st.lists(steps, max_size=4))
def test_only_the_named_objects_change_and_undo_restores_all(deep, steps):
    volume = balls((9, 14, 40), (4, 6, 5), (4, 6, 12), (4, 6, 30), radius=4)
    image = found(volume if deep else pair_and_single(), count=2, ellipses=True)
    first, history = image, []
    for action, pick, count in steps:
        before = labels_of(image)
        ids = np.roll(np.unique(before)[1:], pick)[: 2 if action == "merge" else 1]
        if len(ids) < (2 if action == "merge" else 1):
            continue
        image = corrected(image, action=action, objects=",".join(map(str, ids)), count=count)
        after, named = labels_of(image), np.isin(before, ids)
        assert np.array_equal(after[~named], before[~named])
        made = set(np.unique(after[named]))
        assert len(made - {0}) == {"split": count, "merge": 1, "delete": 0}[action]
        assert made == {0} or not made & set(np.unique(after[~named]))
        history.append(before)
    for before in reversed(history):
        image = corrected(image, action="undo")
        assert np.array_equal(labels_of(image), before)
    assert sorted(roi.name for roi in image.overlay) == sorted(roi.name for roi in first.overlay)
