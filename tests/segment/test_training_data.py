from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from demarcate.teaching.batches import batch
from demarcate.teaching.example import Example
from training.cells.simulate import KINDS, crowds, simulated, volumes
from training.cells.variation import varied


@pytest.mark.parametrize("kind", KINDS)
def test_each_simulated_kind_makes_a_sound_batch(kind, ovals, photo):
    rng, real = np.random.default_rng(0), [Example.flat(photo(ovals()) / 130, ovals())]
    example = simulated(rng, dict.fromkeys(("nuclei", "cells", "sections"), real), kind)
    assert example.labels.any() == (kind != "blank")
    made = batch(rng, [example] * 4, [example], varied)
    assert all(np.isfinite(part).all() for part in made[:4])
    assert np.hypot(made.pixels[:, 1], made.pixels[:, 2]).max() <= 1.001


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0.3, 3))
def test_a_crops_labels_lie_on_its_cells(ovals, seed, scale):
    crop = Example.flat(ovals() > 0, ovals()).crop(np.random.default_rng(seed), scale, 64)
    assert np.mean((crop.planes[0, 0] > 0.5) == (crop.labels > 0)) > 0.95


def test_the_way_along_z_leads_to_the_plane_with_the_larger_section():
    rng = np.random.default_rng(1)
    stack = volumes.stack(rng)
    example = Example((stack.labels[:, None] > 0).astype("f4"), stack.labels, True, stack.z_step)
    crops = [example.crop(rng, 1, 64) for _ in range(20)]
    rise = np.concatenate([crop.rise[crop.labels][crop.labels > 0] for crop in crops])
    fuller = np.concatenate([(c.planes[2, 0] - c.planes[1, 0])[c.labels > 0] for c in crops])
    assert np.corrcoef(rise, fuller)[0, 1] > 0.3


def test_a_crowd_holds_more_cells_and_each_lies_on_its_picture(ovals):
    example = Example.flat(ovals() > 0, ovals())
    made = [crowds.crowded(np.random.default_rng(seed), example, 160) for seed in range(5)]
    assert np.mean([crowd.labels > 0 for crowd in made]) > 1.3 * np.mean(example.labels > 0)
    assert all(np.mean((c.image[:, 0] > 0.4) == (c.labels != 0)) > 0.9 for c in made)


@pytest.mark.parametrize("way", range(8))
def test_a_turned_batchs_flows_still_lead_into_its_cells(ovals, way, unavailable):
    if find_spec("torch") is None:
        unavailable("training needs PyTorch")
    import torch

    from training.cells.feeding import turned

    example = Example.flat(ovals() > 0, ovals())
    made = batch(np.random.default_rng(0), [example] * 2, [], varied)
    cell, *flow = turned([torch.tensor(part) for part in made], way)[1][0, :3].numpy()
    slopes = np.gradient(gaussian_filter(cell, 3))
    for along, slope in zip(flow, slopes, strict=True):
        assert np.corrcoef(along[cell > 0], slope[cell > 0])[0, 1] > 0.6
