from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.measure import label

import demarcate
from demarcate.geometry.ellipses import Ellipses
from demarcate.splitting.options import Method, Sampling
from demarcate.splitting.partition import partition
from demarcate.splitting.simulate import balanced_error, overlapping_ellipses

METHODS, SAMPLINGS = get_args(Method), get_args(Sampling)


def run(inside, count, spacing=None, **options):
    spacing = spacing or (1.0,) * inside.ndim
    distance = ndimage.distance_transform_edt(inside, spacing).astype(np.float32)
    return partition(inside, distance, spacing, count, **options)


def through_split(inside, count, spacing, **options):
    objects = demarcate.split(inside, count=count, spacing=spacing, **options)
    return objects.labels, objects.ellipses


def assert_partition(labels, inside, count):
    assert labels.dtype == np.int32
    assert np.array_equal(labels > 0, inside)
    assert np.array_equal(np.unique(labels[inside]), np.arange(1, count + 1))
    assert label(labels, connectivity=labels.ndim).max() == count


def ragged_clump(shape, seed):
    pieces = label(np.random.default_rng(seed).random(shape) < 0.55, connectivity=len(shape))
    if not pieces.any():
        return np.ones(shape, bool)
    return pieces == np.bincount(pieces.ravel())[1:].argmax() + 1


shapes = st.lists(st.integers(1, 24), min_size=2, max_size=2) | st.lists(
    st.integers(1, 8), min_size=3, max_size=3
)


@pytest.mark.parametrize("method", METHODS)
@given(shapes, st.integers(0, 99), st.floats(0, 1), st.sampled_from(SAMPLINGS))
def test_any_clump_gives_exactly_k_connected_objects(method, shape, seed, share, sampling):
    inside = ragged_clump(shape, seed)
    count = max(1, round(share**2 * inside.sum()))
    labels, ellipses = run(inside, count, method=method, sampling=sampling)
    assert_partition(labels, inside, count)
    assert ellipses.centres.shape == (count, inside.ndim)
    assert np.isfinite(ellipses.centres).all()
    assert (np.linalg.eigvalsh(ellipses.shapes) > 0).all()


@pytest.mark.parametrize("method", METHODS)
@given(shapes, st.integers(0, 99), st.floats(0, 1))
def test_each_object_holds_its_seed(method, shape, seed, share):
    inside = ragged_clump(shape, seed)
    count = max(1, round(share**2 * inside.sum()))
    seeds = np.random.default_rng(seed).permutation(np.argwhere(inside))[:count]
    labels, _ = run(inside, count, method=method, seeds=seeds)
    assert_partition(labels, inside, count)
    assert np.array_equal(labels[tuple(seeds.T)], np.arange(1, count + 1))


def discs(shape, centres, radius, spacing=None):
    spacing = np.array(spacing or (1,) * len(shape))
    grid = np.moveaxis(np.indices(shape), 0, -1) * spacing
    return np.array([np.linalg.norm(grid - centre, axis=-1) < radius for centre in centres])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (1, 400), (400, 1), (300, 1, 1)])
@pytest.mark.parametrize("share", [0.01, 0.5, 1])
def test_lines_and_single_pixels(method, shape, share):
    inside = np.ones(shape, bool)
    count = max(1, int(share * inside.size))
    labels, _ = partition(inside, inside, (1,) * inside.ndim, count, method=method)
    assert_partition(labels, inside, count)


@pytest.mark.parametrize("method", METHODS)
def test_a_diagonal_that_slips_through_the_stride(method):
    inside = np.eye(1500, k=1, dtype=bool)
    labels, _ = partition(inside, inside, (1, 1), 2, method=method)
    assert_partition(labels, inside, 2)
    assert np.bincount(labels[inside])[1:].min() > 400


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("ndim", [2, 3])
@pytest.mark.parametrize("unit", [1e-6, 0.325, 1000.0])
def test_the_unit_of_length_does_not_matter(method, ndim, unit):
    inside = overlapping_ellipses(4, ndim, radii=(5, 12), seed=3).mask
    spacing = np.array([2.5, 1.0, 1.0])[-ndim:]
    labels, ellipses = through_split(inside, 4, tuple(spacing), method=method)
    scaled_labels, scaled = through_split(inside, 4, tuple(spacing * unit), method=method)
    assert np.array_equal(labels, scaled_labels)
    np.testing.assert_allclose(scaled.centres, ellipses.centres * unit)
    np.testing.assert_allclose(scaled.axes()[0], ellipses.axes()[0] * unit)


@pytest.mark.parametrize(("method", "tolerance"), [("pr", 0.12), ("auto", 0.03)])
@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_balls_in_an_anisotropic_stack_come_out_round(method, tolerance, sampling):
    spacing, centres = (1.5, 0.5, 0.5), [(12, 12, 12), (27, 14, 18)]
    inside = discs((28, 52, 60), centres, 9, spacing).any(axis=0)
    _, ellipses = through_split(inside, 2, spacing, method=method, sampling=sampling)
    np.testing.assert_allclose(ellipses.centres, centres, atol=0.6)
    np.testing.assert_allclose(ellipses.axes()[0], 9, rtol=tolerance)


@pytest.mark.parametrize(("ndim", "clumps", "limit"), [(2, 40, 0.03), (3, 5, 0.02)])
def test_the_default_makes_under_half_of_the_errors_of_pr(ndim, clumps, limit):
    errors = {"auto": [], "pr": []}
    for seed in range(4 * clumps):
        mask, members, _ = overlapping_ellipses(2 + seed % 4, ndim, seed=seed)
        for method, found in errors.items():
            labels = demarcate.split(mask, count=len(members), method=method).labels
            found.append(balanced_error(members, labels))
    assert np.mean(errors["pr"]) < 0.07
    assert np.mean(errors["auto"]) < min(limit, np.mean(errors["pr"]) / 2)


def test_a_small_cell_beside_a_large_one_is_found():
    members = np.concatenate([discs((70, 80), [(35, 32)], 28), discs((70, 80), [(35, 64)], 6)])
    assert balanced_error(members, run(members.any(axis=0), 2)[0]) < 0.01


def test_the_image_border_is_not_outline():
    centres = [(4, 25), (8, 50)]
    inside = discs((30, 75), centres, 16).any(axis=0)
    thin_at_border = ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    cut = np.array([[True, False], [False, False]])
    _, ellipses = partition(inside, thin_at_border, (1, 1), 2, cut=cut)
    np.testing.assert_allclose(ellipses.centres, centres, atol=1)
    np.testing.assert_allclose(ellipses.axes()[0], 16, atol=1.5)
    assert partition(inside, thin_at_border, (1, 1), 2)[1].axes()[0].min() < 13


def test_holes_that_the_distance_map_ignores_are_not_outline():
    centres = [(25, 25), (25, 50)]
    filled = discs((50, 75), centres, 18).any(axis=0)
    inside = filled & ~discs((50, 75), [(20, 20), (30, 28), (24, 54)], 4).any(axis=0)
    labels, ellipses = partition(inside, ndimage.distance_transform_edt(filled), (1, 1), 2)
    assert_partition(labels, inside, 2)
    np.testing.assert_allclose(ellipses.axes()[0], 18, atol=0.5)


@pytest.mark.parametrize("count", [2, 3])
def test_one_smooth_ellipse_is_cut_into_even_parts(count):
    y, x = np.ogrid[-20:21, -45:46]
    inside = (y / 15) ** 2 + (x / 40) ** 2 < 1
    sizes = np.bincount(run(inside, count)[0][inside])[1:]
    assert sizes.min() > 0.7 * sizes.max()


def test_a_cell_that_others_enclose_is_found():
    ring = [(50 + 24 * np.sin(a), 50 + 24 * np.cos(a)) for a in np.arange(6) * np.pi / 3]
    members = discs((100, 100), [(50, 50), *ring], 16)
    assert balanced_error(members, run(members.any(axis=0), 7)[0]) < 0.02


def test_hundreds_of_droplets_in_one_clump():
    y, x = np.indices((20 * 15, 20 * 15))
    inside = np.hypot(y % 15 - 7, x % 15 - 7) < 7.6
    labels, _ = run(inside, 400)
    assert_partition(labels, inside, 400)
    assert np.mean(labels[inside] == labels[y // 15 * 15 + 7, x // 15 * 15 + 7][inside]) > 0.98
    assert len(np.unique(labels[7::15, 7::15])) == 400


@pytest.mark.parametrize("method", METHODS)
def test_seeds_decide_how_a_disc_is_cut(method):
    inside = discs((50, 50), [(25, 25)], 20)[0]
    for seeds in ([(25, 35), (25, 15)], [(35, 25), (15, 25)]):
        labels, _ = run(inside, 2, method=method, seeds=np.array(seeds))
        near_centre = (np.array(seeds) + 25) // 2
        assert labels[tuple(near_centre.T)].tolist() == [1, 2]
        assert np.bincount(labels[inside])[1:].min() > 0.4 * inside.sum()


def test_object_i_follows_start_i():
    members = discs((60, 90), [(20, 20), (38, 40), (22, 64)], 16)
    for order in ([2, 0, 1], [1, 2, 0]):
        centres = np.array([ndimage.center_of_mass(members[k]) for k in order])
        start = Ellipses(centres + 2, np.tile(np.eye(2) * 14.0**2, (3, 1, 1)))
        labels, ellipses = run(members.any(axis=0), 3, method="pr", start=start)
        assert labels[tuple(centres.round().astype(int).T)].tolist() == [1, 2, 3]
        np.testing.assert_allclose(ellipses.centres, centres, atol=2)
