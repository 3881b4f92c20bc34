import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from demarcate import InputError, classify
from demarcate.tissue.scribbles import _opened


@pytest.fixture
def strokes(truth):
    marks = np.zeros_like(truth)
    marks[10:30, [5, 35, 60]] = truth[10:30, [5, 35, 60]]
    return marks


@pytest.mark.parametrize("method", ["auto", "ekm-l0", "ekm-nmu"])
def test_classes_keep_the_scribbled_numbers(image, truth, strokes, method):
    numbers = np.array([0, 9, 2, 200])
    result = classify(image, scribbles=numbers[strokes], method=method)
    assert np.mean(result.labels == numbers[truth]) > 0.995
    assert result.table["id"].tolist() == [2, 9, 200]


def test_one_class_may_have_two_colours(image, truth, strokes):
    numbers = np.array([0, 1, 2, 1])
    assert np.mean(classify(image, scribbles=numbers[strokes]).labels == numbers[truth]) > 0.995


def test_texture_parts_tissues_of_one_mean_colour(truth, strokes):
    rough = truth == 3
    image = 100 + np.random.default_rng(0).normal(size=truth.shape) * np.where(rough, 20, 4)
    labels = classify(image, scribbles=np.array([0, 1, 1, 2])[strokes]).labels
    assert np.mean((labels == 2) == rough) > 0.93


def test_single_pixels_of_an_unmistakable_colour_keep_their_class(image, truth, strokes):
    specks = np.s_[34:46:4, 48:70:4]
    image[specks], truth[specks] = image[10, 35], 1
    assert np.array_equal(classify(image, scribbles=strokes).labels, truth)


@given(st.integers(0, 1000), st.integers(1, 20), st.integers(1, 20), st.integers(0, 13))
def test_the_opening_is_scipys_among_the_usable_pixels(seed, height, width, radius):
    rng, size = np.random.default_rng(seed), (1, 2 * radius + 1, 2 * radius + 1)
    planes, usable = rng.random((2, height, width), np.float32), rng.random((height, width)) < 0.8
    eroded = ndimage.minimum_filter(np.where(usable, planes, np.inf), size)
    opened = ndimage.maximum_filter(np.where(usable, eroded, -np.inf), size)
    assert np.array_equal(_opened(planes, usable, radius), np.where(usable, opened, 0))


def test_a_model_of_version_1_gives_its_result_and_is_saved_as_it_was(shared):
    stored = shared / "data" / "stored" / "f96e2a3"
    result = classify(stored / "in" / "tissue.tif", model=stored / "model-scribbles.json")
    assert result.model.text() == (stored / "model-scribbles.json").read_text(encoding="utf-8")
    assert np.bincount(result.labels.ravel()).tolist() == [0, 288, 288, 288]


def test_classes_without_scribbles_are_found(image, truth, strokes):
    labels = classify(image, classes=3, scribbles=strokes == 3).labels
    assert np.mean(labels == np.array([0, 2, 3, 1])[truth]) > 0.995


def test_a_scribbled_speck_that_the_sample_misses_is_a_class():
    image = np.full((600, 600), 10, np.uint8)
    image[300:303, 300:303] = image[100:103, 500:503] = 200
    marks = np.zeros_like(image)
    marks[10, 10:30], marks[301, 301] = 1, 2
    assert np.array_equal(classify(image, scribbles=marks).labels == 2, image == 200)


def test_scribbles_on_one_slice_serve_the_stack(image, truth, strokes):
    labels = classify([image[:, ::-1], image], scribbles=[0 * strokes, strokes]).labels
    assert np.mean(labels[0] == truth[:, ::-1]) > 0.995


def test_scribbles_that_cannot_be_used_are_refused(image, truth, strokes):
    for arguments, message in [
        ({"scribbles": 0 * strokes}, "no pixel"),
        ({"scribbles": strokes == 1}, "only one class"),
        ({"scribbles": strokes, "classes": 2}, "mark 3 classes"),
        ({"scribbles": strokes / 2}, "whole class numbers"),
        ({"scribbles": strokes, "mask": truth < 3}, "class 3 lie wholly outside"),
        ({"scribbles": image[..., 1]}, "limit is 32"),
        ({"scribbles": strokes, "model": classify(image).model}, "either"),
    ]:
        with pytest.raises(InputError, match=message):
            classify(image, **arguments)
