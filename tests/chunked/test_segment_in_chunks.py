import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from demarcate.core.image import Calibration, Image
from demarcate.inputs.request import Request


def photograph(labels, seed=0):
    """Noisy cells that dim towards their rims."""
    cells = sum(
        ndimage.gaussian_filter(1.0 * (labels == n), 1.2) ** 2 for n in np.unique(labels)[1:]
    )
    return np.random.default_rng(seed).normal(100 + 400 * cells, 8).astype(np.uint16)


def request(pixels, **keywords):
    calibration = Calibration(1.0, 0.5, 0.5, "µm")
    return Request(Image(pixels[(None,) * (5 - pixels.ndim)], "a", calibration, **keywords))


@settings(max_examples=4)
@given(st.integers(0, 999), st.integers(24, 60), st.booleans())
def test_cells_come_out_as_in_a_whole_run(same_objects, balls, seed, side, filtered):
    pixels = photograph(balls((90, 110), 18, seed, (8, 12)), seed)
    filters = {"min_size": 40, "exclude_border": True} if filtered else {}
    assert len(same_objects("segment", request(pixels), side, cut_mask=True, **filters)) > 2


def test_an_image_of_several_tiles_of_the_network(same_objects, balls):
    pixels = photograph(balls((48, 1500), 70, 0, (8, 12)))
    assert same_objects("segment", request(pixels), 128, diameter=10)["k"].max() > 1


@pytest.mark.parametrize("stack", ["volume", "slices"])
def test_stacks(same_objects, balls, stack):
    pixels = photograph(balls((5, 50, 60), 6, 3, (8, 11)))[:, None]
    assert len(same_objects("segment", request(pixels), 32, stack=stack, kind="bright")) > 2


@pytest.mark.parametrize(
    "values",
    [
        {"channel": 2, "method": "pr"},
        {"fusion": "channels", "splitting": 1},
        {"fusion": "channels", "threshold": 250},
        {"fusion": "gradient", "threshold": 250},
    ],
)
def test_channels_and_fusion(same_objects, balls, values):
    pixels = np.stack([photograph(balls((70, 90), 9, 4, radii)) for radii in ((10, 13), (6, 8))])
    assert len(same_objects("segment", request(pixels), 32, kind="bright", **values)) > 4


def test_stained_colours(same_objects, balls):
    density = photograph(balls((70, 90), 9, 4, (8, 12))) / 500
    pixels = (250 * np.exp(-density * np.reshape([1.2, 1.3, 0.5], (3, 1, 1)))).astype(np.uint8)
    assert len(same_objects("segment", request(pixels, rgb=True), 48, fusion="hough")) > 4


def test_an_image_without_cells(same_objects):
    assert same_objects("segment", request(np.full((40, 50), 7, np.uint8)), 32).empty
