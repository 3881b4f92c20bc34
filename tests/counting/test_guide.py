"""How the image's cells guide `split`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

import demarcate
from demarcate.evaluation.matching import Overlaps
from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.distance import distance_map
from demarcate.splitting.counting.automatic import ClumpObjects
from demarcate.splitting.counting.guided import follow_cells
from demarcate.splitting.counting.overlay import FoundCells, overlay
from demarcate.splitting.counting.population import measure_shapes, summarise
from demarcate.splitting.settings import Settings
from training.counting import simulate

Y, X = np.ogrid[:24, :60]
OVAL = np.hypot((Y - 11.5) / 12, (X - 29.5) / 30) < 1


def bands(*widths):
    return np.repeat(np.arange(1, len(widths) + 1, dtype=np.int32), widths) * OVAL


def by_shape(objects, confidence):
    return ClumpObjects(objects if len(confidence) > 1 else None, np.array(confidence))


def followed(objects, shape, seen, image):
    clumps, found = find_clumps(np.pad(OVAL, 3)), by_shape(objects, shape)
    population = summarise(measure_shapes(clumps, (1.0, 1.0)), 2)
    cells = FoundCells(np.pad(seen, 3), np.array(image), OVAL.sum() / len(image))
    return follow_cells(clumps, {0: found}, cells, population, Settings((1.0, 1.0))).get(0, found)


def widths(found):
    return [60] if found.labels is None else sorted(np.bincount(found.labels[12])[1:])


@pytest.mark.parametrize(("shape", "image", "cells_win"), [(0.5, 0.97, True), (0.995, 0.4, False)])
def test_the_much_surer_of_shape_and_image_decides(shape, image, cells_win):
    divided = followed(bands(60), [shape], bands(27, 33), [image] * 2)
    assert widths(divided) == ([27, 33] if cells_win else [60])
    joined = followed(bands(27, 33), [shape] * 2, bands(60), [image])
    assert widths(joined) == ([60] if cells_win else [27, 33])


def test_an_object_in_which_no_cell_is_found_stays():
    result = followed(bands(40, 20), [0.6, 0.7], bands(22, 18, 20) % 3, [0.95, 0.95])
    assert result.labels[12, [0, 21, 22, 39, 40, 59]].tolist() == [1, 1, 2, 2, 3, 3]
    assert result.confidence[2] == pytest.approx(0.7)


def test_specks_within_an_object_and_slivers_of_a_neighbour_do_not_divide_it():
    specks = np.zeros(OVAL.shape, np.int32)
    specks[8:16, 8:18], specks[8:16, 40:50] = 1, 2
    assert overlay(by_shape(bands(60), [0.5]), OVAL, specks) is None
    both = overlay(by_shape(bands(30, 30), [0.5, 0.5]), OVAL, bands(29, 31))
    assert np.array_equal(both.labels, bands(30, 30))
    assert both.cells.tolist() == [1, 2]


@given(st.integers(0, 999))
def test_any_cells_leave_connected_objects_that_cover_the_clump(seed):
    rng = np.random.default_rng(seed)
    seen = rng.integers(0, 20, (4, 10), np.int32).repeat(6, 0).repeat(6, 1) % rng.integers(2, 20)
    result = followed(bands(20, 30, 10), rng.random(3), seen, rng.random(19))
    labels = OVAL * 1 if result.labels is None else result.labels
    assert np.array_equal(labels > 0, OVAL)
    assert label(labels).max() == labels.max() == len(result.confidence)
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()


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
