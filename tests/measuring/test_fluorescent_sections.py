"""In fluorescence, a density is of a section's tissue or a culture's frame, or it is withheld."""

import numpy as np
import pytest
import xarray
from scipy import ndimage
from skimage.segmentation import expand_labels, relabel_sequential

import demarcate
from tests.measuring.camera import photographed


@pytest.fixture(scope="module")
def field(nuclei):
    """Sixteen copies of a real field."""
    copies = np.kron(np.arange(16).reshape(4, 4), np.ones_like(nuclei)) * nuclei.max()
    tiled = np.tile(nuclei, (4, 4))
    return (tiled + copies) * (tiled > 0)


def piece(shape, share, rng):
    """A round piece with a wavy edge, or a strip, or both sides of a gap."""
    y, x = np.indices(shape) - rng.uniform(0.4, 0.6, (2, 1, 1)) * np.reshape(shape, (2, 1, 1))
    wavy = np.hypot(y, x) * (1 + 0.1 * np.sin(3 * np.arctan2(y, x)))
    depth = [wavy, x + 0.3 * y, -np.abs(x + 0.1 * y)][rng.integers(3)]
    return depth <= np.quantile(depth, share)


def within(labels, mask):
    return relabel_sequential(labels * ~np.isin(labels, labels[~mask]))[0]


def camera(signal, rng):
    return photographed(signal, rng, rng.choice([1, 0.8, 0.6]), rng.choice([0.3, 1, 10]))


@pytest.mark.parametrize("seed", range(16))
def test_a_section_that_glows_is_found_whatever_glass_lies_around_it(field, seed):
    rng = np.random.default_rng(seed)
    tissue = piece(field.shape, [0.25, 0.4, 0.6, 0.75, 1][seed % 5], rng)
    fibre = ndimage.gaussian_filter(rng.normal(size=field.shape), 40)
    labels = within(field, tissue & (fibre < np.quantile(fibre, 0.85)))
    count, glow = labels.max(), rng.choice([100, 300]) * tissue
    for number, (y, x) in enumerate(rng.permutation(np.argwhere(~tissue))[:3], count + 1):
        labels[y : y + 4, x : x + 4] = number
    found = demarcate.measure(labels, camera(1000 * (labels > 0) + glow, rng), shape=False)
    assert found.summary["density"] == pytest.approx(count / tissue.sum(), rel=0.1)


@pytest.mark.parametrize("seed", range(9))
def test_a_patch_that_does_not_glow_has_a_density_once_the_user_says_what_it_is(field, seed):
    rng = np.random.default_rng(seed)
    patch = piece(field.shape, [0.25, 0.4, 0.6][seed % 3], rng)
    labels = within(field, patch)
    cytoplasm = expand_labels(labels, 8) > 0
    image = [camera(each, rng) for each in (1000 * (labels > 0) + 15 * cytoplasm, 500 * cytoplasm)]
    unsure, frame, tissue = (
        demarcate.measure(labels, np.stack(image), channel_axis=0, shape=False, density_of=said)
        for said in ("auto", "frame", "tissue")
    )
    assert np.isnan(unsure.summary["density"])
    assert unsure.flags == ("section or colony",)
    assert unsure.summary["percent_covered"] == pytest.approx(100 * np.mean(labels > 0))
    assert unsure.summary["count"] == labels.max()
    assert frame.summary["density"] == labels.max() / labels.size
    assert tissue.summary["density"] == pytest.approx(labels.max() / patch.sum(), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("share", [0.02, 0.15, 0.3, 1])
def test_a_culture_is_counted_in_the_whole_frame_however_sparse(field, share, seed):
    rng = np.random.default_rng(seed)
    labels = relabel_sequential(field * (rng.random(field.max() + 1) < share)[field])[0]
    found = demarcate.measure(labels, camera(1000 * (labels > 0), rng), shape=False)
    assert found.summary["density"] == labels.max() / labels.size


def test_a_stack_is_judged_from_above_and_a_movie_is_a_culture(field):
    patch = piece(field.shape, 0.4, np.random.default_rng(0))
    planes = np.stack([labels := within(field, patch)] * 3)
    assert np.isnan(demarcate.measure(planes, shape=False).summary["density"])
    stack = demarcate.measure(planes, shape=False, density_of="tissue")
    assert stack.summary["tissue_volume"] == pytest.approx(3 * patch.sum(), rel=0.1)
    movie = demarcate.measure(xarray.DataArray(planes, dims=["t", "y", "x"]), shape=False)
    assert movie.summary["density"] == pytest.approx(labels.max() / labels.size)


@pytest.mark.parametrize("count", [1, 26, 40])
def test_a_few_objects_may_be_called_tissue(field, count):
    labels = field * np.isin(field, np.arange(1, count + 1))
    found = demarcate.measure(labels, 100 * (labels > 0), density_of="tissue")
    assert found.summary["count"] == count and found.summary["percent_covered"] <= 100


def test_the_sample_slide_has_a_fifth_of_glass(shared):
    """The share was judged by a model from the picture."""
    slide = demarcate.read(shared / "data/instrument-files/test3-DAPI-2-(387).ndpi")
    dapi = np.asarray(slide.pixels)[0, 0, 2, ::4, ::4]
    found = demarcate.segment(dapi, model="fast")
    assert found.summary["tissue_area"] / dapi.size == pytest.approx(0.8, abs=0.05)
