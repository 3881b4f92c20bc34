"""One set of defaults, on every kind of image."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from demarcate import segment


def grain(rng, shape, sigma):
    smooth = ndimage.gaussian_filter(rng.normal(size=shape), sigma, mode="wrap")
    return smooth / smooth.std()


@pytest.mark.parametrize("diameter", [6, 10, 24, 40, 75, 200])
@pytest.mark.parametrize("sign", [1, -1])
def test_bright_and_dark_cells_of_any_size(ovals, photo, errors, diameter, sign):
    truth = ovals(diameter)
    image = sign * photo(truth, blur=max(0.5, diameter / 30))
    assert errors(truth, segment(image).labels) == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_background_that_varies_more_than_the_cells_stand_out(ovals, photo, errors, sign):
    truth = np.pad(ovals(), 40)
    y, x = np.indices(truth.shape)
    background = 1.5 * x + 200 * np.exp(-((y - 60) ** 2 + (x - 150) ** 2) / 20000)
    assert errors(truth, segment(sign * photo(truth) + background).labels) == 0


def test_dim_cells_beside_ones_twenty_times_as_bright(ovals, photo, errors):
    image = photo(ovals(), [2000, 400, 100, 2000, 100, 1000, 100, 2000, 150], noise=8)
    assert errors(ovals(), segment(image).labels) == 0


def test_nucleoli_neither_pierce_nor_divide_nuclei(ovals, photo, errors):
    truth = ovals(40)
    image = photo(truth)
    y, x = np.indices(truth.shape)
    for cy, cx in ndimage.center_of_mass(truth > 0, truth, range(1, 10)):
        image[np.hypot(y - cy, x - cx - 3) < 5] -= 75
    assert errors(truth, segment(image).labels, overlap=0.8) == 0


def test_a_cell_in_the_corner_is_not_background(photo, errors):
    y, x = np.mgrid[:120, :120]
    truth = (np.hypot(y - 4, x - 4) < 14) + 2 * (np.hypot(y - 70, x - 60) < 14)
    assert errors(truth, segment(photo(truth)).labels) == 0


@pytest.mark.parametrize("alpha", [False, True])
def test_haematoxylin_is_told_from_patches_of_eosin(ovals, photo, errors, alpha):
    truth = ovals()
    eosin = 0.5 + 0.25 * grain(np.random.default_rng(1), truth.shape, 5).clip(-2, 2)
    density = np.multiply.outer(photo(truth) / 100 - 0.2, (0.65, 0.70, 0.29))
    density += np.multiply.outer(eosin, (0.07, 0.99, 0.11))
    rgb = (240 * np.exp(-density)).clip(0, 255).astype(np.uint8)
    objects = segment(np.dstack([rgb, np.full(truth.shape, 255, np.uint8)]) if alpha else rgb)
    assert errors(truth, objects.labels) == 0
    assert list(objects.table.filter(like="mean_c")) == ["mean_c1", "mean_c2", "mean_c3"]


@pytest.mark.parametrize("diameter", [24, 60])
def test_cells_that_differ_from_the_background_only_in_variance(ovals, errors, diameter):
    truth = ovals(diameter)
    objects = segment(np.random.default_rng(0).normal(128, np.where(truth, 20, 2)))
    assert errors(truth, objects.labels) == 0


def test_naming_the_kind_decides_an_image_that_has_both(ovals, photo, errors):
    bright, dark = np.pad(ovals(), ((0, 0), (0, 230))), np.pad(ovals(), ((0, 0), (230, 0)))
    image = photo(bright) - photo(dark, noise=0)
    assert errors(dark, segment(image, kind="dark").labels) == 0
    assert errors(bright, segment(image, kind="bright").labels) == 0


@pytest.mark.parametrize("z_step", [1, 4])
def test_a_stack_with_one_cell_above_another(photo, errors, z_step):
    z, y, x = np.mgrid[:64:z_step, :64, :80]
    truth = np.zeros(z.shape, np.int32)
    for label, (a, b, c) in enumerate([(20, 20, 22), (42, 22, 22), (30, 44, 58)], 1):
        truth[(z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 < 12**2] = label
    image = photo(truth, [100, 100, 30], blur=(1.5 / z_step, 1, 1))
    objects = segment(image, spacing=(z_step / 2, 0.5, 0.5))
    assert errors(truth, objects.labels) == 0
    assert objects.table["volume"].to_numpy() == pytest.approx(4 / 3 * np.pi * 6**3, rel=0.3)


def _empty_images(seed=3):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:300, :340]
    noise, hot = rng.normal(size=y.shape), 4000 * (rng.random(y.shape) < 5e-4)
    vignette = 80 * np.exp(-((y - 140) ** 2 + (x - 180) ** 2) / 30000)
    return {
        "zeros": 0 * y,
        "constant": np.full(y.shape, 0.1),
        "noise": noise,
        "few photons": rng.poisson(0.1, y.shape),
        "blurred noise": ndimage.gaussian_filter(noise, 1),
        "slope": x + 0.3 * y,
        "8-bit slope": (x / 20).astype(np.uint8),
        "noisy slope": x / 3 + noise,
        "vignette": vignette + noise,
        "shadow": -vignette + noise,
        "clouds": 10 * grain(rng, y.shape, 40) + noise,
        "hot pixels": hot + 100,
        "hot pixels in noise": hot + 5 * noise,
        "blank slide": rng.normal(235, 3, (200, 200, 3)).astype(np.uint8),
        "stack": rng.poisson(20, (12, 80, 80)),
        "all NaN": np.full((50, 50), np.nan),
        "one pixel": np.ones((1, 1)),
        "one row": noise[:1],
    }


@pytest.mark.parametrize("name", list(_empty_images()))
def test_no_cells_give_no_objects(name):
    objects = segment(_empty_images()[name])
    assert len(objects) == len(objects.table) == objects.labels.max() == 0


@pytest.mark.parametrize("seed", [10, 11, 12])
@pytest.mark.parametrize("name", ["few photons", "clouds", "hot pixels", "hot pixels in noise"])
def test_noise_is_not_the_texture_of_cells(name, seed):
    assert len(segment(_empty_images(seed)[name])) == 0


def test_one_small_cell_in_a_wide_empty_field(photo, errors):
    y, x = np.mgrid[:1000, :1200]
    truth = (np.hypot(y - 777, x - 301) < 7).astype(int)
    assert errors(truth, segment(photo(truth, noise=8)).labels) == 0


@pytest.mark.parametrize("radius", [10, 24, 40])
def test_a_lone_cell_of_any_size(photo, errors, radius):
    y, x = np.mgrid[:256, :256]
    truth = (np.hypot(y - 128, x - 121) < radius).astype(int)
    assert errors(truth, segment(photo(truth, blur=0)).labels) == 0


def test_real_files_are_read_the_right_way(user_files):
    assert len(segment(tifffile.imread(user_files / "grey-touching-nuclei.tif"))) == 8
    assert 92 <= len(segment(tifffile.imread(user_files / "grey-grains.tif"))) <= 104
