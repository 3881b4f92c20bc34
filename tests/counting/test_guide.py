"""How the image's cells guide `split`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

import demarcate
from demarcate.evaluation.matching import Overlaps
from demarcate.learn.counting import simulate
from demarcate.objects.distance import distance_map
from demarcate.splitting.counting.automatic import Pieces
from demarcate.splitting.guide import Cells, follow

BAR = np.ones((10, 60), bool)


def bands(*widths):
    return np.repeat(np.arange(1, len(widths) + 1, dtype=np.int32), widths) * BAR


def followed(objects, shape, seen, image):
    found = Pieces(objects if len(shape) > 1 else None, np.array(shape))
    return follow(found, BAR, seen, Cells(seen, np.array(image), 200.0))


def widths(pieces):
    return [60] if pieces.labels is None else sorted(np.bincount(pieces.labels[0])[1:])


@pytest.mark.parametrize(
    ("shape", "image", "expected"),
    [(0.9, 0.9, [25, 35]), (0.99, 0.5, [60]), (0.5, 0.5, [25, 35])],
)
def test_the_surer_of_shape_and_image_decides(shape, image, expected):
    assert widths(followed(bands(60), [shape], bands(25, 35), [image] * 2)) == expected
    joined = followed(bands(25, 35), [shape] * 2, bands(60), [image])
    assert (widths(joined) == [60]) == (expected != [60])


def test_an_object_in_which_no_cell_is_found_stays():
    seen = bands(20, 15, 25) % 3
    result = followed(bands(40, 20), [0.6, 0.7], seen, [0.9, 0.8])
    assert result.labels[0, [0, 19, 20, 36, 40, 59]].tolist() == [1, 1, 2, 2, 3, 3]
    assert result.confidence.tolist() == [0.9, 0.8, 0.7]


def test_specks_within_an_object_and_slivers_of_a_neighbour_do_not_divide_it():
    specks = np.zeros(BAR.shape, np.int32)
    specks[2:8, 5:15], specks[2:8, 40:50] = 1, 2
    assert widths(followed(bands(60), [0.5], specks, [0.99, 0.99])) == [60]
    assert widths(followed(bands(60), [0.5], bands(59, 1), [0.99, 0.99])) == [60]


@given(st.integers(0, 999))
def test_any_cells_leave_connected_objects_that_cover_the_clump(seed):
    rng = np.random.default_rng(seed)
    seen = rng.integers(0, 6, (2, 12), np.int32).repeat(5, 0).repeat(5, 1)
    result = followed(bands(20, 30, 10), rng.random(3), seen, rng.random(5))
    labels = BAR * 1 if result.labels is None else result.labels
    assert labels.all()
    assert label(labels).max() == len(np.unique(labels)) == len(result.confidence)


@pytest.fixture(scope="module")
def sheet():
    truth = simulate.sheet(6, 12, np.random.default_rng(2), pitch=1.6)
    image = ndimage.gaussian_filter(np.tanh(distance_map(truth) / 4), 1)
    image += np.random.default_rng(0).normal(0, 0.03, image.shape)
    return truth, ndimage.binary_fill_holes(truth), image


def found_share(truth, objects):
    return Overlaps.of(truth, objects.labels).matched(0.7)[0].mean()


def test_the_image_shows_cells_that_the_mask_hides(sheet):
    truth, mask, image = sheet
    assert found_share(truth, demarcate.split(mask)) < 0.6
    for picture in (image, np.stack([np.full_like(image, np.nan), 7 + 90 * image], axis=-1)):
        objects = demarcate.split(mask, image=picture)
        assert np.array_equal(objects.labels > 0, mask)
        assert found_share(truth, objects) > 0.9


def test_a_count_overrules_the_image(sheet):
    _, mask, image = sheet
    assert len(demarcate.split(mask, image=image, count=4)) == 4


def test_an_image_that_says_nothing_or_is_only_measured_changes_nothing(sheet):
    _, mask, image = sheet
    alone = demarcate.split(mask).labels
    assert np.array_equal(demarcate.split(mask, image=np.ones(mask.shape)).labels, alone)
    measured = demarcate.split(mask, image=image, use_image=False)
    assert np.array_equal(measured.labels, alone)
    assert "mean_c1" in measured.table


def test_the_unit_leaves_no_trace(sheet):
    _, mask, image = sheet
    plain = demarcate.split(mask, image=image, diameter=22).labels
    scaled = demarcate.split(mask[None], image=image[None], diameter=2.2, spacing=(1, 0.1, 0.1))
    assert np.array_equal(scaled.labels[0], plain)


def test_a_missing_model_is_named(sheet, tmp_path):
    with pytest.raises(demarcate.InputError, match="no model at"):
        demarcate.split(sheet[1], image=sheet[2], model=tmp_path / "mine.safetensors")
