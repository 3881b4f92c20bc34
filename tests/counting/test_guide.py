"""How the image's cells guide `split`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

import demarcate
from demarcate.geometry.distance import distance_map
from demarcate.geometry.overlaps import Overlaps
from demarcate.splitting import guide
from demarcate.splitting.counting.automatic import ClumpObjects
from demarcate.splitting.guide import FieldView, Guide
from training.counting import simulate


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


@pytest.mark.parametrize(
    ("irregular", "shape", "model", "winner"),
    [
        (False, [0.6], [0.6], "model"),
        (False, [0.97], [0.3], "shape"),
        (False, [0.9, 0.9], [0.85], "shape"),
        (False, [0.9], [0.85, 0.85], "model"),
        (False, [0.99], [0.999], "shape"),
        (True, [0.97], [0.3], "model"),
    ],
)
def test_with_an_image_the_likelier_answer_holds(monkeypatch, irregular, shape, model, winner):
    found = {"shape": ClumpObjects(None, np.array(shape))}
    found["model"] = ClumpObjects(None, np.array(model))
    monkeypatch.setattr(Guide, "_divided", lambda *_: found["model"])
    asking, view = Guide(None, None, None), FieldView(None, None, irregular, 0.98)
    assert asking.revised(view, found["shape"], None, None) is found[winner]


def test_the_model_is_not_loaded_for_a_lone_clump_that_shape_explains(monkeypatch):
    y, x = np.ogrid[-30:30, -40:40]
    monkeypatch.setattr(guide, "as_model", lambda _: pytest.fail("The model was asked."))
    assert len(demarcate.split(np.hypot(y, abs(x) - 13) < 15)) == 2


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


@settings(max_examples=8)
@given(st.integers(0, 999), st.booleans())
def test_any_picture_leaves_connected_objects_that_cover_the_mask(seed, with_image):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(2, 60, 70)), (0, 3, 3))
    mask = noise[0] > 0.02
    objects = demarcate.split(
        mask, image=noise[1] if with_image else None, model="fast", threshold=1
    )
    assert np.array_equal(objects.labels > 0, mask)
    assert label(objects.labels).max() == objects.labels.max() == len(objects)
    assert ((objects.confidence >= 0) & (objects.confidence <= 1)).all()
