"""How well the shipped networks count."""

from functools import partial

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import demarcate
from demarcate.demo import demo_scene
from demarcate.splitting import counting
from training.cells.datasets import pairs
from training.counting import simulate, train
from training.counting.examples import object_examples
from training.counting.fit import fit_network
from training.counting.scenes import simulated_families


def matched(truth, labels):
    """The share of the true objects that are found with an IoU above 0.7."""
    shared = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(shared, (truth, labels), 1)
    union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
    return (shared > 0.7 * union)[1:, 1:].any(axis=1).mean()


def disc(y, x, radius, shape=(120, 160)):
    return np.hypot(*(np.indices(shape) - np.array([y, x])[:, None, None])) < radius


@pytest.fixture(scope="module")
def field():
    return simulate.clumps("lumps", 12, np.random.default_rng(5), count=150, overlap=0.15)


@pytest.mark.parametrize("kind", simulate.KINDS)
def test_splits_objects_of_every_kind(kind):
    truth = simulate.clumps(kind, 11, np.random.default_rng(7), count=120)
    assert matched(truth, ndimage.label(truth)[0]) < 0.5
    assert matched(truth, demarcate.split(truth > 0).labels) > 0.9


@pytest.mark.parametrize("with_image", [False, True])
def test_the_demo_comes_out_right(with_image):
    mask, image, truth = demo_scene()
    guide = image.pixels.squeeze() if with_image else None
    objects = demarcate.split(mask.pixels.squeeze(), image=guide)
    assert (len(objects), matched(truth, objects.labels)) == (truth.max(), 1)


def test_small_objects_come_off_a_large_one():
    mask = disc(60, 60, 45) | disc(60, 110, 7) | disc(13, 80, 8) | disc(100, 140, 6)
    assert sorted(demarcate.split(mask).count) == [1, 3, 3, 3]


@pytest.mark.parametrize(("factor", "order"), [(0.5, 0), (0.5, 1), (2.5, 0), (3, 0), (3, 1)])
def test_the_count_does_not_depend_on_the_scale(field, factor, order):
    resized = ndimage.zoom(np.float32(field > 0), factor, order=order) > 0.5
    assert len(demarcate.split(resized)) == pytest.approx(len(demarcate.split(field > 0)), rel=0.03)


@pytest.mark.parametrize(("hexagonal", "pitch", "radius"), [(True, 1.9, 10), (False, 1.7, 7)])
def test_counts_a_confluent_sheet(hexagonal, pitch, radius):
    truth = simulate.sheet(45, radius, np.random.default_rng(0), hexagonal=hexagonal, pitch=pitch)
    objects = demarcate.split(truth > 0)
    assert objects.count.max() > 0.99 * len(objects)
    assert len(objects) == pytest.approx(45**2, rel=0.02)


def test_the_controls_move_the_count(field):
    pairs = np.vstack([disc(60, 50, 14) | disc(60, 50 + apart, 14) for apart in range(8, 24)])
    less, usual, more = (len(demarcate.split(pairs, splitting=s)) for s in (-1, 0, 1))
    assert less < usual < more
    large, right, small = (len(demarcate.split(field > 0, diameter=d)) for d in (70, 24, 12))
    assert large < right <= small
    assert right == pytest.approx(field.max(), rel=0.04)


@pytest.mark.parametrize("options", [{}, {"count": 2, "method": "pr"}])
def test_holes_inside_cells_do_not_move_the_cut(options):
    cells = disc(60, 50, 26) | disc(60, 95, 26)
    holed = cells & ~(disc(55, 42, 9) | disc(66, 103, 6) | disc(50, 90, 4) | disc(75, 55, 1))
    labels, clean = (demarcate.split(mask, **options).labels for mask in (holed, cells))
    assert labels.max() == 2
    assert (labels == clean)[holed].mean() > 0.98


def test_gaps_between_cells_still_count():
    truth = simulate.sheet(5, 12, np.random.default_rng(2), pitch=1.95, jitter=0.02)
    assert matched(truth, demarcate.split(truth > 0).labels) == 1
    assert matched(truth, demarcate.split(ndimage.binary_fill_holes(truth)).labels) < 0.8


def test_a_diameter_divides_a_sheet_without_gaps_evenly():
    sizes = demarcate.split(np.pad(np.ones((300, 400), bool), 5), diameter=20).table.pixels
    assert len(sizes) == pytest.approx(300 * 400 / (np.pi * 10**2), rel=0.05)
    assert sizes.std() < 0.25 * sizes.mean()


def test_confidence_falls_as_a_pair_becomes_ambiguous():
    pairs = [disc(60, 50, 14) | disc(60, 50 + apart, 14) for apart in range(0, 27, 1)]
    lowest = [demarcate.split(mask).confidence.min() for mask in pairs]
    assert min(lowest[0], lowest[-1]) > 0.98
    assert min(lowest) < 0.95


def test_the_least_confident_fifth_holds_most_of_the_wrong_objects():
    truth = simulate.clumps("lumps", 12, np.random.default_rng(3), count=600, overlap=0.4)
    objects = demarcate.split(truth > 0)
    shared = np.zeros((truth.max() + 1, len(objects) + 1))
    np.add.at(shared, (truth, objects.labels), 1)
    wrong = (shared.max(axis=0) < 0.7 * shared.sum(axis=0))[1:][np.argsort(objects.confidence)]
    assert wrong[: len(wrong) // 5].sum() > wrong.sum() / 2 > 5


def test_most_objects_of_a_few_pixels_come_apart():
    truth = simulate.clumps("ellipses", 2.7, np.random.default_rng(4), count=300, overlap=0.05)
    assert len(demarcate.split(truth > 0)) == pytest.approx(truth.max(), rel=0.1)


def test_training_learns_to_split(field, monkeypatch):
    examples = train.gather(simulated_families(2, 0.1), object_examples, share=0.03)
    examples = [(objects, weight) for (objects, _), weight in examples]
    found, shipped = [], counting.load_network

    def with_planes(network, path, features):
        return network if path.stem == "planes" else shipped(path, features)

    for steps in (1, 150):
        network = fit_network(examples, train.RECIPES["planes"]._replace(steps=steps))
        monkeypatch.setattr(counting, "load_network", partial(with_planes, network))
        found.append(matched(field, demarcate.split(field > 0).labels))
    assert found[0] < 0.8 < found[1]


def test_the_domes_of_a_fused_map_count_where_the_outline_shows_one_object():
    y, x = np.ogrid[-60:60, -80:80]
    cell, nuclei = np.hypot(y / 22, x / 46) < 1, disc(60, 60, 14) | disc(60, 100, 14)
    assert len(demarcate.split(cell)) == 1
    labels = demarcate.split(cell, channel_masks=[nuclei]).labels
    assert sorted([labels[60, 60], labels[60, 100], labels.max()]) == [1, 2, 2]


def test_pairs_with_smooth_waists_are_split(user_files):
    objects = demarcate.split(tifffile.imread(user_files / "mask-255-nuclei.tif"))
    assert objects.count.max() == 2
    assert np.sum(objects.count == 2) == 6


@pytest.mark.parametrize("name", ["bbbc039", "fluorescence", "histology"])
def test_real_masks_keep_their_count_at_half_the_size(shared, name):
    masks = [truth > 0 for _, truth in pairs(shared / "data" / "cells", name, "validation")]
    whole, half = (sum(len(demarcate.split(m[::step, ::step])) for m in masks) for step in (1, 2))
    assert half == pytest.approx(whole, rel=0.03)
