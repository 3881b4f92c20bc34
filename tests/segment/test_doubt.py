"""Pictures in which the network's first answer is wrong, and a second look has to mend it."""

import numpy as np
import tifffile
from scipy import ndimage

from demarcate import segment
from demarcate.models.model import Model
from training.cells.datasets import labelled_in


def test_clouds_of_light_are_seldom_cells():
    found = 0
    for seed in range(200, 224):
        rng, grain = np.random.default_rng(seed), (25, 40, 60)[seed % 3]
        light = ndimage.gaussian_filter(rng.normal(size=(300, 340)), grain, mode="wrap")
        found += len(segment(10 * light / light.std() + rng.normal(size=light.shape))) > 0
    assert found <= 3


def test_a_wide_blurred_cell_is_no_cloud(photo, errors):
    y, x = np.mgrid[:300, :300]
    truth = (np.hypot(y - 140, x - 160) < 50) * 1
    assert errors(truth, segment(photo(truth, blur=10)).labels) == 0


def test_vacuoles_in_a_stained_section_are_not_whole_cells(shared):
    sections = labelled_in(shared / "data/unseen/cpm15")
    assert {segment(image, model="fast").find for image, _ in sections} == {"nuclei"}


def test_cells_are_not_dropped_for_being_as_unsure_as_all_the_others(shared):
    folder = shared / "data/cells/murphy_codex/validation"
    stains = map(tifffile.imread, sorted(folder.glob("nuclei/*.tif")))
    for (image, truth), stain in zip(labelled_in(folder), stains, strict=True):
        cells = segment(np.stack([stain, image]), channel_axis=0, channel=1, nuclei=0)
        assert len(cells) > 0.5 * len(np.unique(truth))
        assert any("probably poor" in note for note in cells.notes)


def test_a_taught_model_in_doubt_keeps_to_its_size(shared):
    *_, (image, _) = labelled_in(shared / "data/unseen/goat_organoids")
    general, taught = Model.load(), {"diameter": 55.0, "doubtful_size": 1.0, "find": "cells"}
    cells = segment(
        image, model=Model(general.weights, general.description.model_copy(update=taught))
    )
    assert cells.diameter > 45 and len(cells) < 50
