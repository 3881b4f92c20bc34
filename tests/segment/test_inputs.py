from functools import partial

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from skimage.measure import label
from skimage.segmentation import expand_labels, find_boundaries

import demarcate
from demarcate import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.inputs.arrays import as_image
from demarcate.io.lazy import lazy_pixels
from demarcate.segmentation.segmenter import Segmenter
from tests.predictor import Thresholder

segment = partial(demarcate.segment, model=Thresholder())


@pytest.fixture(scope="module")
def image(ovals, photo):
    return photo(ovals()).round()


@pytest.fixture(scope="module")
def plain(image):
    return segment(image)


@settings(max_examples=8)
@given(power=st.floats(-30, 30), offset=st.floats(-1e6, 1e6))
def test_gain_and_offset_change_nothing(image, plain, power, offset):
    assert np.array_equal(segment((image + offset) * 10**power).labels, plain.labels)


@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "u8", "f2", "f4"])
def test_any_type_and_layout(image, plain, dtype):
    stored = np.asfortranarray(image.astype(dtype))
    stored.flags.writeable = False
    assert np.array_equal(segment(stored).labels, plain.labels)


def test_touching_cells_share_a_clump(plain, ovals):
    pair = [np.bincount(plain.labels[ovals() == n]).argmax() - 1 for n in (1, 2)]
    assert plain.clump[pair[0]] == plain.clump[pair[1]]
    assert sorted(plain.count) == [1] * 7 + [2] * 2
    assert (np.diff(plain.clump) >= 0).all()


@pytest.mark.parametrize("missing", [np.nan, np.inf])
def test_missing_values_are_background(image, ovals, errors, missing):
    bordered = np.pad(image, 20, constant_values=missing)
    bordered[::17, ::19] = missing
    objects = segment(bordered)
    assert errors(np.pad(ovals(), 20), objects.labels) == 0
    assert np.isfinite(objects.table["mean_c1"]).all()


def test_one_channel_is_segmented_and_all_are_measured(image, plain):
    channels = np.stack([np.full(image.shape, 7.0), image])
    objects = segment(channels, channel_axis=0, channel=1)
    assert np.array_equal(objects.labels, plain.labels)
    assert (objects.table["mean_c1"] == 7).all()
    assert objects.table["mean_c2"].equals(plain.table["mean_c1"])
    assert not len(segment(channels, channel_axis=0, channel=0))


def test_of_several_channels_the_nuclei_are_taken_and_named(image, ovals, photo):
    walls = photo(find_boundaries(expand_labels(ovals(), 99)))
    for axis in (0, -1):
        objects = demarcate.segment(np.stack([walls, 0 * image, image], axis), channel_axis=axis)
        assert np.array_equal(objects.labels, demarcate.segment(image).labels)
        assert objects.channel == 2
        assert "channel 3 of 3" in objects.notes[0]


def test_the_diameter_that_was_found_gives_the_same_labels_again(image, plain):
    assert plain.diameter == pytest.approx(24.6, rel=0.15)
    assert np.array_equal(segment(image, diameter=plain.diameter).labels, plain.labels)


def test_a_path_is_read_with_its_calibration(image, plain, tmp_path):
    path = tmp_path / "cells.tif"
    tifffile.imwrite(
        path, image.astype("f4"), imagej=True, resolution=(2, 2), metadata={"unit": "um"}
    )
    objects = segment(path)
    assert len(objects) == 9
    assert objects.table["area"].sum() == pytest.approx(plain.table["area"].sum() / 4, rel=0.01)


@settings(max_examples=15)
@given(low=st.integers(25, 125), width=st.integers(0, 100))
def test_a_threshold_is_respected_exactly(image, low, width):
    labels = segment(image, threshold=(low, low + width)).labels
    assert np.array_equal(labels > 0, (image >= low) & (image <= low + width))


def test_one_threshold_opens_towards_the_cells(image):
    assert np.array_equal(segment(image, threshold=70).labels > 0, image >= 70)
    assert np.array_equal(segment(-image, threshold=-70, kind="dark").labels > 0, image >= 70)


def test_filters_and_counts(image, plain):
    assert len(segment(image[:, 22:], exclude_border=True)) < len(segment(image[:, 22:]))
    assert len(segment(image, spacing=(0.5, 0.5), min_size=200)) == 0
    assert len(segment(image, count=2)) == 16
    replicated = segment(image, method="pr")
    assert len(replicated) == 9
    assert np.array_equal(replicated.labels > 0, plain.labels > 0)


@pytest.mark.parametrize(
    ("array", "keywords", "cause"),
    [
        (np.zeros(9), {}, "2 or 3 axes"),
        (np.zeros((0, 9)), {}, "some pixels"),
        (np.zeros((2, 5, 9, 9)), {}, "channel_axis"),
        (np.zeros((9, 9), complex), {}, "real numbers"),
        (np.zeros((9, 9)), {"channel_axis": 5}, "channel_axis"),
        (np.zeros((9, 9)), {"channel": 1}, "channel"),
        (np.zeros((9, 9)), {"kind": "green"}, "kind"),
        (np.zeros((9, 9)), {"kind": "stained"}, "RGB"),
        (np.zeros((9, 9)), {"threshold": (5, 1)}, "threshold"),
        (np.zeros((9, 9)), {"threshold": "otsu"}, "threshold"),
        (np.zeros((9, 9)), {"diameter": -1}, "diameter"),
        (np.zeros((9, 9)), {"diameter": 1e300}, "diameter"),
        (np.zeros((9, 9)), {"model": 7}, "model"),
        (np.zeros((9, 9)), {"spacing": (1, 1, 1)}, "spacing"),
        (np.zeros((9, 9)), {"within": np.ones((3, 3))}, "within"),
        (np.zeros((9, 9)), {"fusion": "channels"}, "two channels"),
        (np.broadcast_to(0, (10**5, 10**5)), {}, "chunks"),
    ],
)
def test_bad_input_names_its_cause(array, keywords, cause):
    with pytest.raises(InputError, match=cause):
        segment(array, **keywords)


@given(arrays(np.float32, array_shapes(min_dims=2, max_dims=3, max_side=12)))
def test_any_small_array_gives_labels_of_its_shape(array):
    objects = segment(array[None], channel_axis=0)
    assert objects.labels.shape == array.shape
    assert not objects.labels[~np.isfinite(array)].any()


@settings(max_examples=6)
@given(st.floats(-1, 1), st.integers(0, 99))
def test_every_object_is_one_piece(image, splitting, seed):
    noisy = image + np.random.default_rng(seed).normal(0, 60, image.shape)
    objects = segment(noisy, splitting=splitting)
    assert label(objects.labels, connectivity=2).max() == objects.labels.max() == len(objects)


@pytest.fixture(scope="module")
def wide(ovals):
    truth = np.hstack([np.where(ovals(), ovals() + 9 * n, 0) for n in range(9)])
    return truth[:, 8:]


def test_cells_on_the_seams_between_tiles_are_whole(wide, photo, errors):
    segmenter = Segmenter(as_image(photo(wide)), [Field(0, 0, 0)], Thresholder())
    seam = segmenter.predictors(Field(0, 0, 0))[0].tiles()[1].core[2, 0]
    assert wide[:, seam].any()
    assert errors(wide, segment(photo(wide)).labels, overlap=0.8) == 0


def test_the_number_of_threads_changes_nothing(wide, photo, monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("DEMARCATE_THREADS", threads)
        results.append(demarcate.segment(photo(wide, noise=30)))
    assert np.array_equal(results[0].labels, results[1].labels)
    assert np.array_equal(results[0].confidence, results[1].confidence)


def test_the_size_is_found_in_a_bounded_sample(image):
    class Endless:
        shape, dtype, chunks, pixels_read = (10**5, 10**5), np.dtype("u1"), (4096, 4096), 0

        def __getitem__(self, box):
            rows, columns = (np.arange(side.start, side.stop) for side in box)
            self.pixels_read += len(rows) * len(columns)
            return image.astype("u1")[np.ix_(rows % image.shape[0], columns % image.shape[1])]

    endless = Endless()
    picture = Image(lazy_pixels(endless, "endless", "YX"))
    found = Segmenter(picture, [Field(0, 0, 0)], Thresholder()).appearance
    assert found.diameter == pytest.approx(24.6, rel=0.15)
    assert endless.pixels_read < 4e7


@pytest.mark.parametrize("flat", [np.zeros((50, 50)), np.full((50, 50), np.nan), np.ones((1, 1))])
def test_a_flat_image_has_no_cells(flat):
    objects = demarcate.segment(flat)
    assert len(objects) == len(objects.table) == objects.labels.max() == 0


def test_naming_the_kind_decides_an_image_that_has_both(ovals, photo):
    bright, dark = np.pad(ovals(), ((0, 0), (0, 230))), np.pad(ovals(), ((0, 0), (230, 0)))
    image = photo(bright) - photo(dark, noise=0)
    for kind, wanted, other in (("dark", dark, bright), ("bright", bright, dark)):
        found = demarcate.segment(image, kind=kind, model="fast").labels > 0
        assert found[wanted > 0].mean() > 0.5 and not found[other > 0].any()


def test_alpha_is_not_measured(image):
    opaque = np.dstack([image.astype("u1")] * 3 + [np.full(image.shape, 255, "u1")])
    assert list(segment(opaque).table.filter(like="mean_c")) == ["mean_c1", "mean_c2", "mean_c3"]
