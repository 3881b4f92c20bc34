import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demarcate.models.network import INPUTS
from demarcate.teaching.batches import batch
from training.cells.curriculum import SCENES
from training.cells.example import Example
from training.cells.prompts import prompted
from training.cells.simulate import crowds, volumes
from training.cells.simulate.kinds import KINDS, simulated


@pytest.mark.parametrize("kind", KINDS)
def test_each_simulated_kind_makes_a_sound_batch(kind, ovals, photo):
    rng, real = np.random.default_rng(0), [Example.flat(photo(ovals()) / 130, ovals())]
    example = simulated(rng, dict.fromkeys(("nuclei", "cells", "sections"), real), kind)
    assert example.labels.any() == (kind != "blank")
    made = batch(rng, [example] * 4, [example], prompted)
    assert all(np.isfinite(part).all() for part in (made.inputs, made.pixels[:, :3], *made[2:4]))
    assert np.hypot(made.pixels[:, 1], made.pixels[:, 2]).max() <= 1.001


@settings(max_examples=10)
@given(st.integers(0, 999), st.floats(0.3, 3))
def test_a_crops_labels_lie_on_its_cells(ovals, seed, scale):
    crop = Example.flat(ovals() > 0, ovals()).crop(np.random.default_rng(seed), scale, 64)
    assert np.mean((crop.planes[0, 0] > 0.5) == (crop.labels > 0)) > 0.95


def test_the_way_along_z_leads_to_the_plane_with_the_larger_section():
    rng = np.random.default_rng(1)
    (stack,) = volumes.nuclei(rng, {})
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


@pytest.mark.parametrize("simulate", SCENES, ids=lambda simulate: simulate.__name__)
def test_each_further_scene_makes_a_sound_batch(simulate, ovals, photo):
    rng, real = np.random.default_rng(0), [Example.flat(photo(ovals()) / 130, ovals())]
    examples = simulate(rng, dict.fromkeys(("nuclei", "whole cells", "stained sections"), real))
    assert examples[0].labels.any() == ("blank" not in simulate.__name__)
    assert all(np.isfinite(part).all() for part in batch(rng, examples * 3, examples, prompted)[:1])


def test_prompts_agree_with_the_answers(ovals, photo):
    example = Example.flat(photo(ovals()) / 130, ovals(), nuclei=True, asked=True)
    made = batch(np.random.default_rng(0), [example] * 40, [], prompted)
    find, clicks, mask = (made.inputs[:, INPUTS.index(name)] for name in INPUTS[-3:])
    cell, known = made.pixels[:, 0] > 0, made.pixels[:, -1] > 0
    assert cell[(clicks > 0) & known].mean() > 0.9 > 0.2 > cell[(mask < 0) & known].mean()
    assert cell[(mask > 0) & known].mean() > 0.95
    assert (find[~mask.any(axis=(1, 2))] == 1).all()
