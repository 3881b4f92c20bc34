"""What `split` promises for any mask, whatever the count."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

import demarcate
from demarcate import InputError
from demarcate.core.errors import Cancelled
from demarcate.core.progress import listening
from training.counting import simulate


def discs(shape, centres, radius, spacing=1.0):
    grid = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.any([np.linalg.norm(grid - c, axis=-1) < radius for c in centres], axis=0)


SCENE = discs((90, 110), [(18, 18), (18, 39), (20, 85), (65, 20), (65, 41), (65, 62)], 12)
"""In scan order: a pair, a single, and a chain of three."""


def counts(objects):
    return np.bincount(objects.clump)[1:].tolist()


def assert_valid(objects, mask):
    labels = objects.labels
    assert labels.dtype == np.int32
    assert np.array_equal(labels > 0, mask > 0)
    assert np.array_equal(np.unique(labels[labels > 0]), np.arange(1, len(objects) + 1))
    assert label(labels).max() == len(objects)
    assert np.array_equal(np.append(0, objects.clump)[labels], label(mask))
    assert ((objects.confidence >= 0) & (objects.confidence <= 1)).all()


@given(
    shape=st.lists(st.integers(1, 90), min_size=2, max_size=2)
    | st.lists(st.integers(1, 22), min_size=3, max_size=3),
    grain=st.sampled_from([0, 1, 2, 5]),
    share=st.sampled_from([0.2, 0.5, 0.8, 0.97]),
    stretch=st.sampled_from([1, 0.3, 4]),
    zoom=st.sampled_from([1, 1, 3]),
    with_image=st.booleans(),
    seed=st.integers(0, 99),
)
def test_any_mask_becomes_connected_objects(shape, grain, share, stretch, zoom, with_image, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).random(shape), grain)
    noise = noise.repeat(zoom, -1).repeat(zoom, -2)
    mask, spacing = noise <= np.quantile(noise, share), (stretch, 1, 1)[: len(shape)]
    image = noise if with_image else None
    # Some of these look inverted, and the threshold says that they are not.
    assert_valid(demarcate.split(mask, spacing=spacing, image=image, threshold=1), mask)


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "pr"}, {"rule": "aic"}, {"holes": "background"}, {"channel_masks": [SCENE]}],
)
def test_finds_the_count(options):
    objects = demarcate.split(SCENE, **options)
    assert_valid(objects, SCENE)
    assert counts(objects) == [2, 1, 3]
    assert objects.table.k.tolist() == [2, 2, 1, 3, 3, 3]
    assert objects.table.pixels.max() < 1.15 * objects.table.pixels.min()


@pytest.mark.parametrize(
    ("count", "expected"),
    [(2, [2, 2, 2]), (np.int64(1), [1, 1, 1]), ([1, 4, 2], [1, 4, 2]), ({2: 3}, [2, 3, 3])],
)
def test_takes_the_count_in_every_form(count, expected):
    objects = demarcate.split(SCENE, count=count)
    assert_valid(objects, SCENE)
    assert counts(objects) == expected


def test_each_seed_gets_an_object_and_other_clumps_stay_automatic():
    seeds = np.array([(65, 25), (20, 79), (65, 57), (20, 91)])
    objects = demarcate.split(SCENE, seeds=seeds, count={3: 5})
    assert counts(objects) == [2, 2, 2]
    assert objects.labels[tuple(seeds.T)].tolist() == [5, 3, 6, 4]


def test_fitted_ellipses_reach_under_the_neighbour():
    mask = discs((60, 80), [(30, 30), (30, 46)], 14)
    ellipses = demarcate.split(mask, count=2, spacing=(0.5, 0.5)).ellipses
    assert ellipses.centres == pytest.approx(np.array([(15, 15), (15, 23)]), abs=0.3)
    assert ellipses.axes()[0] == pytest.approx(7, abs=0.4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"count": 0}, "whole number"),
        ({"count": 2.5}, "whole number"),
        ({"count": np.nan}, "whole number"),
        ({"count": True}, "whole number"),
        ({"count": "2"}, "whole number"),
        ({"count": 600}, "Clump 2 has 437 pixels"),
        ({"count": 10**400}, "limit"),
        ({"count": [1, 2]}, "2 numbers, but the mask has 3"),
        ({"count": {4: 1}}, "names clump 4"),
        ({"seeds": [(0, 0)]}, "background"),
        ({"seeds": [(18, 18), (-1, 5)]}, "Seed 2 lies outside"),
        ({"seeds": [(18, np.nan)]}, "outside"),
        ({"seeds": [(18, 18), (18.2, 18)]}, "same pixel"),
        ({"seeds": [(1, 18, 18)]}, "rows of 2"),
        ({"method": "watershed"}, "method cannot be"),
        ({"rule": "mdl"}, "rule cannot be"),
        ({"sampling": "all"}, "sampling cannot be"),
        ({"fusion": "all"}, "fusion cannot be"),
        ({"diameter": 0}, "diameter"),
        ({"splitting": 2}, "splitting"),
        ({"min_size": np.nan}, "min_size"),
        ({"seed": -1}, "seed"),
        ({"image": np.zeros((4, 4))}, "'image' is 4 x 4"),
    ],
)
def test_refuses_with_the_cause(options, message):
    with pytest.raises(InputError, match=message):
        demarcate.split(SCENE, **options)


def test_a_label_image_is_split_within_its_labels():
    labels = SCENE * np.where(np.indices(SCENE.shape)[1] < 85, 70_000, 3)
    objects = demarcate.split(labels)
    assert_valid(objects, labels)
    assert counts(objects) == [2, 1, 1, 3]


@pytest.mark.parametrize("shape", [(1, 1), (40, 300), (1, 20, 20), (9, 30, 30)])
def test_empty_and_full_masks(shape):
    empty = demarcate.split(np.zeros(shape), count=2, image=np.ones(shape))
    assert len(empty) == len(empty.table) == empty.labels.max() == 0
    full = demarcate.split(np.ones(shape), spacing=(0.5,) * len(shape))
    assert (full.labels == 1).all()
    assert not full.notes
    assert len(demarcate.split(np.ones(shape), count=min(2, shape[-1]))) == min(2, shape[-1])


def test_more_objects_than_16_bits_hold():
    mask = np.tile(np.pad(np.ones((2, 2), bool), (0, 1)), (260, 260))
    mask[:100, :120] = np.pad(SCENE, 5)
    objects = demarcate.split(mask)
    assert objects.labels.max() == len(objects) == label(mask).max() + 3 > 65_535


def test_filters_act_only_when_asked_and_in_physical_units():
    mask = SCENE[8:].copy()
    mask[-5, -5:-3] = True
    assert len(demarcate.split(mask)) == 7
    assert len(demarcate.split(mask, spacing=(0.1, 0.1), min_size=0.02)) == 7
    assert len(demarcate.split(mask, spacing=(0.1, 0.1), min_size=0.03)) == 6
    inner = demarcate.split(mask, exclude_border=True, count={1: 2})
    assert inner.table.clump.tolist() == [2, 3, 3, 3, 4]
    assert inner.labels.max() == len(inner.ellipses.centres) == 5


def test_an_inverted_mask_is_refused():
    with pytest.raises(InputError, match="'invert'"):
        demarcate.split(~SCENE)
    upright = demarcate.split(~SCENE, invert=True)
    assert not upright.notes
    assert np.array_equal(upright.labels, demarcate.split(SCENE).labels)


def test_an_anisotropic_stack_is_split_in_physical_space():
    spacing = (3.0, 1.0, 1.0)
    mask = discs((22, 40, 60), [(18, 20, 18), (37, 20, 20), (30, 20, 38)], 11.5, spacing)
    objects = demarcate.split(mask, spacing=spacing)
    assert_valid(objects, mask)
    assert len(objects) == 3
    assert objects.table.volume.tolist() == pytest.approx([6200] * 3, rel=0.1)


def test_a_volume_of_one_slice_is_split_as_a_plane():
    objects = demarcate.split(SCENE[None], exclude_border=True, seeds=[(0, 20, 85)])
    assert np.array_equal(objects.labels[0], demarcate.split(SCENE).labels)


@pytest.mark.parametrize("options", [{}, {"method": "pr"}, {"count": {1: 2}}])
def test_labels_depend_neither_on_the_unit_nor_on_the_threads(options, monkeypatch):
    mask = simulate.clumps("lumps", 12, np.random.default_rng(1), spacing=(1.3, 1.0), count=60) > 0
    results = []
    for unit, threads in ((1, 1), (1e-7, 2), (2540 / 3, 5)):
        monkeypatch.setenv("DEMARCATE_THREADS", str(threads))
        objects = demarcate.split(mask, spacing=(1.3 * unit, unit), diameter=24 * unit, **options)
        results.append(objects.labels)
    assert np.array_equal(results[0], results[1])
    assert np.array_equal(results[0], results[2])


def test_inputs_are_left_alone_and_may_be_read_only_views():
    mask, image = SCENE.copy()[:, ::-1], np.broadcast_to(np.float32(1), SCENE.shape)
    mask.flags.writeable = False
    assert len(demarcate.split(mask, image=image)) == 6
    assert np.array_equal(mask[:, ::-1], SCENE)


def test_a_listener_can_cancel():
    def cancel(task, done, total):
        raise Cancelled

    with listening(cancel), pytest.raises(Cancelled):
        demarcate.split(SCENE)
