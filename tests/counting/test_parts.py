"""The engine's exact parts, against SciPy and brute force."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import ndimage

from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.distance import distance_map
from demarcate.geometry.runs import encode, paint
from demarcate.splitting.counting.choice import marginals
from demarcate.splitting.counting.patches import enlarge
from demarcate.splitting.counting.population import (
    ELONGATION,
    HOLES,
    SHORTEST,
    SIZE,
    measure_shapes,
    summarise,
)
from demarcate.splitting.divide import Divider
from demarcate.splitting.options import Settings
from demarcate.splitting.regions import UNCLAIMED, connect
from training.counting import simulate


@st.composite
def regions(draw):
    shape = draw(st.lists(st.integers(1, 14), min_size=2, max_size=3))
    chances = draw(st.sampled_from([(0.6, 0.4, 0), (0.15, 0.85, 0), (0.2, 0.6, 0.2)]))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return rng.choice(3, shape, p=chances).astype(np.int32)


@given(regions())
def test_clumps_are_the_components_in_scan_order(labels):
    clumps, full = find_clumps(labels), np.ones((3,) * labels.ndim)
    pieces = sum(ndimage.label(labels == k, full)[0] * 2 + (labels == k) * k for k in (1, 2))
    numbers = {piece: n for n, piece in enumerate(dict.fromkeys([0, *pieces.flat]))}
    expected = np.vectorize(numbers.get)(pieces)
    assert np.array_equal(clumps.paint(np.arange(1, len(clumps) + 1)), expected)
    assert [clumps.box(i) for i in range(len(clumps))] == ndimage.find_objects(expected)


@given(regions())
def test_holes_are_counted_and_filled(labels):
    clumps = find_clumps(labels)
    for index, row in enumerate(measure_shapes(clumps, (1.0,) * labels.ndim)):
        inside = clumps.crop(index)
        filled = ndimage.binary_fill_holes(inside)
        assert (row[SIZE], row[HOLES]) == (filled.sum(), ndimage.label(filled & ~inside)[1])


@given(regions())
def test_shapes_have_the_axes_of_their_pixels(labels):
    clumps, spacing = find_clumps(labels), (2.5, 1.0, 1.5)[-labels.ndim :]
    for index, row in enumerate(measure_shapes(clumps, spacing)):
        points = np.argwhere(ndimage.binary_fill_holes(clumps.crop(index))) * spacing
        covariance = np.cov(points.T, bias=True) + np.diag(np.square(spacing)) / 12
        radii = np.sqrt(np.linalg.eigvalsh(covariance) * (labels.ndim + 2))
        assert row[SHORTEST] == pytest.approx(radii[0])
        assert row[ELONGATION] == pytest.approx(np.log(radii[-1] / radii[0]), abs=1e-6)


@pytest.mark.parametrize("factors", [(1, 4, 4), (5, 1, 5), (4, 4, 4)])
def test_an_enlarged_boundary_has_no_steps(factors):
    def side(shape, steps):
        z, y, x = (np.indices(shape).T + 0.5).T / np.reshape(steps, (3, 1, 1, 1))
        return x - (y if factors[0] == 1 else z) - 0.5

    shape = tuple(8 * np.array(factors))
    coarse = 1 + (side((8, 8, 8), (1, 1, 1)) > 0).astype(np.int32)
    fine, distance = np.empty(shape, np.int32), side(shape, factors)
    enlarge(coarse, np.array(factors), fine)
    inner = tuple(slice(factor, -factor) for factor in factors)
    assert (fine == 1 + (distance > 0))[inner][np.abs(distance[inner]) > 0.2].all()


@given(regions())
def test_distances_are_exact_within_each_label(labels):
    labels.flat[0], spacing = 0, (2.5, 0.4, 0.7)[-labels.ndim :]
    expected = sum(ndimage.distance_transform_edt(labels == k, spacing) for k in (1, 2))
    assert distance_map(labels, spacing) == pytest.approx(expected, rel=1e-5)


@given(regions())
def test_runs_paint_the_labels_that_they_encode(labels):
    volume = labels.reshape(-1, *labels.shape[-2:])
    box = np.array([(5, 5 + length) for length in volume.shape])
    assert np.array_equal(paint(*encode(labels, box), box), volume)


@given(regions(), st.integers(2, 6))
def test_connected_labels_keep_their_largest_pieces(labels, count):
    claims = np.where(labels > 0, labels, UNCLAIMED).reshape(-1, *labels.shape[-2:])
    assume(claims.size >= count and claims.max() > 0)
    found, full = connect(claims, count), np.ones((3, 3, 3))
    assert found.min() > 0
    assert [ndimage.label(found == k, full)[1] for k in range(1, count + 1)] == [1] * count
    if count == 2 and {1, 2} <= set(claims.flat):
        for k in (1, 2):
            pieces = ndimage.label(claims == k, full)[0]
            assert (found[pieces == np.bincount(pieces.ravel())[1:].argmax() + 1] == k).all()


@given(st.integers(0, 999))
def test_marginals_sum_over_all_partitions(seed):
    rng = np.random.default_rng(seed)
    masks = np.union1d([1, 2, 4, 8, 16], rng.integers(1, 32, 7))
    masks = masks[np.argsort(masks & -masks)]
    scores, expected, total = rng.normal(0, 2, len(masks)), np.zeros(len(masks)), 0
    for size in range(1, 6):
        for rows in map(list, combinations(range(len(masks)), size)):
            if masks[rows].sum() == np.bitwise_or.reduce(masks[rows]) == 31:
                expected[rows] += np.exp(scores[rows].sum())
                total += np.exp(scores[rows].sum())
    assert marginals(np.array([0, len(masks)]), masks, scores) == pytest.approx(expected / total)


@pytest.mark.parametrize(("spacing", "radius"), [((1.0, 1.0), 16), ((2.0, 1.0, 1.0), 6)])
def test_a_clump_is_divided_the_same_alone_as_in_its_image(spacing, radius):
    rng, d = np.random.default_rng(3), len(spacing)
    truth = simulate.clumps("lumps", radius, rng, spacing=spacing, touching=0.75, spread=0.3)
    clumps = find_clumps(simulate.punch_holes(truth, spacing, rng))
    rows, settings = measure_shapes(clumps, spacing), Settings(spacing)
    population = summarise(rows, d)
    assert summarise(rng.permutation(rows), d) == population
    whole = Divider(clumps, rows, population, settings).divide({}, None)
    assert whole.known["k"].max() > 3
    for index in range(len(clumps)):
        own = whole.known["clump"] == index + 1
        inside, box = clumps.crop(index), clumps.box(index)
        one = replace(find_clumps(inside), cut=clumps.cut[[index]])
        alone = Divider(one, measure_shapes(one, spacing), population, settings).divide({}, None)
        assert np.array_equal(alone.labels[inside] + own.argmax(), whole.labels[box][inside])
        assert np.array_equal(alone.known["confidence"], whole.known["confidence"][own])


@pytest.mark.parametrize("shape", [(190, 170), (150, 3, 140)])
def test_distances_are_exact_in_thick_objects(shape):
    labels, spacing = np.ones(shape, np.int32), (1.0, 2.5, 0.7)[: len(shape)]
    labels[0], labels[-9:, ..., :20] = 0, 2
    expected = sum(ndimage.distance_transform_edt(labels == k, spacing) for k in (1, 2))
    assert distance_map(labels, spacing) == pytest.approx(expected, rel=1e-5)
