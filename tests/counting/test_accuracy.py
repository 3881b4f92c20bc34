"""On the validation folders, `split` stays within a tenth of the figures in docs/figures.md."""

import pytest

import demarcate
from demarcate.evaluation.matching import Overlaps
from training.counting.scenes import labelled
from training.counting.thresholds import otsu_masks

TRUE_MASKS = {
    **{"bbbc039": 95, "fluorescence": 80, "histology": 50, "bbbc050": 59, "bsst265": 65},
    **{"bitdepth": 55, "deepflash": 32, "tnbc": 16, "usiigaci": 146, "qpi": 169},
    **{"ecoli_dapi": 15, "pebbles": 19},
}


@pytest.fixture
def validation(shared):
    return lambda name: labelled(shared / "data" / "cells", name, "validation")


def errors(scenes, use_image=False):
    total = 0
    for truth, mask, spacing, image in scenes:
        labels = demarcate.split(mask, spacing=spacing, image=image, use_image=use_image).labels
        total += Overlaps.of(truth, labels).counts(least=20)[1:].sum()
    return total


@pytest.mark.parametrize(("name", "documented"), TRUE_MASKS.items())
def test_true_masks(validation, name, documented):
    assert errors(validation(name)) <= 1.1 * documented


@pytest.mark.parametrize(
    ("name", "documented"), [("bbbc039", 117), ("fluorescence", 110), ("bsst265", 199)]
)
def test_thresholded_masks(validation, name, documented):
    assert errors(otsu_masks(validation(name))) <= 1.1 * documented


def test_the_image_helps_on_thresholded_masks(validation):
    assert errors(otsu_masks(validation("bsst265")), use_image=True) <= 1.1 * 132


def test_the_image_helps_on_drawn_masks(validation):
    assert errors(validation("bbbc039"), use_image=True) <= 1.1 * 82


@pytest.mark.parametrize("name", ["bbbc039", "fluorescence", "histology"])
def test_real_masks_keep_their_count_at_half_the_size(validation, name):
    masks = [scene.mask for scene in validation(name)]
    whole, half = (sum(len(demarcate.split(m[::step, ::step])) for m in masks) for step in (1, 2))
    assert half == pytest.approx(whole, rel=0.03)
