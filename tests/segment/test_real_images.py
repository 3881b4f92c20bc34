"""Ordinary pictures that once went wrong, and guards on the documented accuracy."""

import numpy as np
import pytest
from scipy import ndimage
from skimage.io import imread

from demarcate import read, segment, track
from demarcate.evaluation.matching import Overlaps, f1
from demarcate.teaching.example import typical_diameter
from training.cells.datasets import DATASETS, pairs


@pytest.fixture(scope="module")
def cases(shared):
    return shared / "data" / "cases"


def counts(cases, name):
    """Matched, false and missed cells."""
    path = cases / name
    truth = imread(next((path.parent / "truth").glob(path.stem + ".*")))
    return Overlaps.of(truth, segment(path).labels).counts()


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("jpeg-one-colour/rgb_bluejpg.jpg", 31),
        ("jpeg-one-colour/b3_bluejpg92.jpg", 22),
        ("jpeg-one-colour/b3_greenjpg85.jpg", 22),
        ("merged-rgb-marker/merged_png.png", 31),
        ("merged-rgb-marker/b3_merged.png", 22),
        ("nuclei-in-second-channel/bf_first.tif", 31),
    ],
)
def test_nuclei_in_any_colour_or_channel(cases, name, cells):
    matched, false, _ = counts(cases, name)
    assert abs(matched + false - cells) <= 2
    assert matched >= 0.9 * cells


def test_nuclei_beside_a_membrane_channel(cases):
    objects = segment(cases / "nuclei-in-second-channel/memb.tif")
    assert objects.channel == 1
    assert abs(len(objects) - 13) <= 2


@pytest.mark.parametrize("name", ["he_eyepiece", "he_rot_black", "he_transparent"])
def test_a_section_in_a_black_surround(cases, name):
    matched, _, missed = counts(cases, f"he-black-surround/{name}.png")
    assert matched >= 0.7 * (matched + missed)


@pytest.mark.parametrize("name", ["pad", "rot", "strip"])
def test_padding_with_zeros(cases, name):
    _, false, missed = counts(cases, f"fluorescence-zero-padding/{name}_zero_highbg.tif")
    assert max(false, missed) <= 2


@pytest.mark.parametrize(("name", "cells"), [("r60", 27), ("r25", 31)])
def test_bright_debris(cases, name, cells):
    assert counts(cases, f"bright-artefact/artefact_{name}.tif")[0] >= cells - 3


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("scale-bar-and-text/bar_grey.png", 28, 34),
        ("scale-bar-and-text/rgb_blue_bar.png", 28, 34),
        ("scale-bar-and-text/white_margin.png", 28, 34),
        ("scale-bar-and-text/well_edge.tif", 18, 24),
        ("blank-fields/dark_frame.tif", 0, 0),
        ("blank-fields/empty_jpg.jpg", 0, 0),
        ("blank-fields/he_glass.jpg", 0, 0),
        ("rim-and-membrane-stains/nup.png", 5, 7),
        ("rim-and-membrane-stains/membrane2d.tif", 16, 40),
        ("ihc-glands/ihc_crop.png", 41, 200),
        ("yeast-colonies/yeast_crop.png", 250, 330),
    ],
)
def test_the_count(cases, name, least, most):
    assert least <= len(segment(cases / name)) <= most


@pytest.mark.xfail(reason="takes speckles for nuclei, though it calls the result poor")
def test_two_nuclei_in_a_speckled_movie(cases):
    paths = sorted((cases / "drosophila-movie/droso5").iterdir())
    assert len(track([read(path).pixels.squeeze() for path in paths]).tracks) <= 4


def test_large_nuclei_in_heavy_noise_are_not_taken_for_uneven_light(shared):
    image, truth = next(pairs(shared / "data/cells", "bbbc039", "validation"))
    image, truth = (
        ndimage.zoom(array[:160, :160], 8, order=order) for array, order in ((image, 1), (truth, 0))
    )
    noisy = np.random.default_rng(0).normal(image, image.std())
    assert segment(noisy).diameter == pytest.approx(typical_diameter([truth]), rel=0.15)


def test_a_picture_of_no_known_kind_says_that_it_is_poor(shared):
    gravel, _ = next(pairs(shared / "data/cells", "pebbles", "validation"))
    nuclei, _ = next(pairs(shared / "data/cells", "bbbc039", "validation"))
    scrambled = np.fft.irfft2(
        np.abs(np.fft.rfft2(nuclei[:512, :512]))
        * np.exp(1j * np.angle(np.fft.rfft2(gravel[..., 0])))
    )
    good, lost = segment(nuclei), segment(scrambled)
    assert good.quality > 0.85
    assert not good.notes
    assert lost.quality < 0.65
    assert "Train on My Cells" in lost.notes[0]


DOCUMENTED = {
    "bbbc039": 0.972,
    "tnbc": 0.848,
    "usiigaci": 0.791,
    "ecoli_dapi": 0.834,
    "fly_sheets": 0.965,
    "ovule3d": 0.846,
}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_errors_stay_within_a_tenth_of_those_documented(shared, name):
    total = sum(
        Overlaps.of(truth, segment(image, spacing=DATASETS[name].spacing).labels).counts(least=20)
        for image, truth in pairs(shared / "data/cells", name, "validation")
    )
    assert 1 - f1(total) <= 1.1 * (1 - DOCUMENTED[name])
