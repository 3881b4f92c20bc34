"""The weighted points that stand for a clump in a fit, and the centres from which a fit starts.

A plane is a volume of one slice here, and lengths are in units of the shortest pixel edge.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from demarcate.core.parallel import vector_kernel
from demarcate.geometry.ellipses import unit_ball

_POINTS_PER_OBJECT = {2: 100, 3: 300}
"""A stride leaves at least about this many points for each object, by dimension."""
_DRAWS_PER_POINT = 8
"""Random draws are noisier than a grid, so rejection sampling takes this many times more."""
_SCALED_REPEATS = 8
_WEIGHT_LEVELS = 256
"""Weights are rounded, so that the last bits that a change of unit alters cannot matter."""
_UNTILED_COUNT = 12
_POINTS_PER_CENTRE = 24
_ALWAYS_AFFORDABLE = 50_000_000
"""Points times centres. Beyond this, the centres are chosen from a part of the points."""


class Clump(NamedTuple):
    """One clump's crop, as the kernels take it."""

    inside: np.ndarray
    """(z, y, x) bool"""
    weights: np.ndarray
    """(z, y, x) float32"""
    spacing: np.ndarray
    """(3,)"""
    ndim: int
    pixels: int

    @classmethod
    def of(cls, inside: np.ndarray, weights: np.ndarray, spacing: Sequence[float]) -> "Clump":
        """From a 2-D or 3-D crop."""
        return cls(
            np.array(inside, bool, order="C", ndmin=3),
            np.array(weights, np.float32, order="C", ndmin=3),
            np.array((1, *spacing)[-3:], float),
            inside.ndim,
            int(np.count_nonzero(inside)),
        )

    def edge(self, parts: float) -> float:
        """The edge of a square or cube that holds one of `parts` equal parts of the clump."""
        return float((self.pixels * math.prod(self.spacing) / parts) ** (1 / self.ndim))

    def radius(self, parts: float) -> float:
        """Likewise, the radius of a disc or ball."""
        return self.edge(parts * unit_ball(self.ndim))


class Samples(NamedTuple):
    """Weighted points, sorted into cubic tiles so that a fit can skip the distant ones."""

    points: np.ndarray
    """(3, n) float32"""
    mass: np.ndarray
    """(n,) float32"""
    blur: np.ndarray
    """(3,) the variance of the box that one point stands for."""
    tiles: np.ndarray
    """(z, y, x + 1): where the points of each tile start, and where those of each row end."""
    tile_edge: float


def sample(clump: Clump, count: int, sampling: str, rng: np.random.Generator) -> Samples:
    """Choose the points for a fit of `count` objects.

    "stride" takes a grid that suits the objects' size, "scaled" and "rejection" are the paper's
    two ways, and "none" keeps every pixel.
    """
    wanted = _POINTS_PER_OBJECT[clump.ndim] * count
    if sampling == "rejection":
        return draw(clump, _DRAWS_PER_POINT * wanted, count, rng)
    stride = np.ones(3, np.int64)
    if sampling == "stride":
        stride = np.maximum(clump.edge(wanted) / clump.spacing, 1).astype(np.int64)
        stride = np.minimum(stride, np.maximum(np.array(clump.inside.shape) // 4, 1))
    points, mass = _grid_points(clump, stride)
    if 2 * len(mass) < min(wanted, clump.pixels):  # a thin clump that slips through the grid
        stride[:] = 1
        points, mass = _grid_points(clump, stride)
    if sampling == "scaled":
        points, mass = _scaled(points, mass, count)
    blur = (stride * clump.spacing) ** 2 / 12
    return _tiled(points, mass, blur, clump, count)


def draw(clump: Clump, draws: int, count: int, rng: np.random.Generator) -> Samples:
    """Exactly `draws` independent points, by rejection, for a fit of `count` objects."""
    pixels = _grid_points(clump, np.ones(3, np.int64))
    return _tiled(*_rejection(clump, *pixels, draws, rng), clump.spacing**2 / 12, clump, count)


def _tiled(
    points: np.ndarray, mass: np.ndarray, blur: np.ndarray, clump: Clump, count: int
) -> Samples:
    """Sort points into tiles of about one object's size; a few objects share one tile."""
    if count <= _UNTILED_COUNT:
        return Samples(points, mass, blur, np.array([[[0, len(mass)]]]), math.inf)
    edge = clump.edge(count)
    cells = (np.maximum(points, 0) / edge).astype(np.int64)
    shape = cells.max(axis=1) + np.array([1, 1, 2])
    tile = np.ravel_multi_index(tuple(cells), shape)
    order = np.argsort(tile, kind="stable")
    tiles = np.searchsorted(tile[order], np.arange(shape.prod())).reshape(shape)
    return Samples(np.ascontiguousarray(points[:, order]), mass[order], blur, tiles, edge)


def _grid_points(clump: Clump, stride: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The clump's pixels on a grid, with whole weights from 1 to `_WEIGHT_LEVELS`."""
    grid = tuple(slice(step // 2, None, step) for step in stride.tolist())
    inside, weights = clump.inside[grid], clump.weights[grid][clump.inside[grid]]
    points = (np.argwhere(inside) * stride + stride // 2) * clump.spacing
    levels = np.rint(weights / np.float64(weights.max(initial=1e-30)) * _WEIGHT_LEVELS)
    return np.ascontiguousarray(points.T, np.float32), np.maximum(levels, 1).astype(np.float32)


def _scaled(points: np.ndarray, mass: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The paper's first way: divide the distances by a constant, and round them."""
    repeats = np.rint(mass * (_SCALED_REPEATS / _WEIGHT_LEVELS))
    kept = repeats > 0
    if np.count_nonzero(kept) < count:
        return points, mass
    return np.ascontiguousarray(points[:, kept]), repeats[kept]


def _rejection(
    clump: Clump, pixels: np.ndarray, mass: np.ndarray, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The paper's second way: keep random points in proportion to the interpolated distance."""
    density = np.zeros(clump.inside.shape, np.float32)
    density[clump.inside] = mass / _WEIGHT_LEVELS
    spacing = clump.spacing[:, None]
    accepted: list[np.ndarray] = []
    while sum(batch.shape[1] for batch in accepted) < draws:
        proposed = pixels[:, rng.integers(len(mass), size=2 * draws)] / spacing
        proposed[-clump.ndim :] += rng.uniform(-0.5, 0.5, (clump.ndim, 2 * draws))
        probability = scipy.ndimage.map_coordinates(density, proposed, order=1, mode="nearest")
        accepted.append(proposed[:, rng.random(2 * draws) <= probability])
    points = np.hstack(accepted)[:, :draws] * spacing
    return np.ascontiguousarray(points, np.float32), np.ones(draws, np.float32)


def random_centres(samples: Samples, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw centres by k-means++: heavy points, far from the centres so far, are likelier."""
    return _spread(*_candidates(samples, count, rng), rng.random(count))


def deepest_centres(
    clump: Clump, samples: Samples, count: int, rng: np.random.Generator
) -> np.ndarray:
    """The centres of large inscribed balls that overlap little."""
    points, mass = _candidates(samples, count, rng)
    deepest = np.float32(round(float(clump.weights.max()), 2))
    merit = depth = mass / mass.max() * np.maximum(deepest, 1)
    chosen = []
    for _ in range(count):
        chosen.append(best := len(merit) - 1 - merit[::-1].argmax())
        gap = np.linalg.norm(points - points[:, best, None], axis=0) / (depth[best] + depth)
        merit = np.minimum(merit, depth * gap * gap * gap)
    return np.array(points.T[chosen], float)


def _candidates(
    samples: Samples, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    most = max(_POINTS_PER_CENTRE * count, _ALWAYS_AFFORDABLE // count)
    if len(samples.mass) <= most:
        return samples.points, samples.mass
    chosen = rng.choice(len(samples.mass), most, replace=False)
    return np.ascontiguousarray(samples.points[:, chosen]), samples.mass[chosen]


@vector_kernel
def _spread(points: np.ndarray, mass: np.ndarray, draws: np.ndarray) -> np.ndarray:
    centres = np.empty((len(draws), 3))
    odds = np.empty(len(mass), np.float32)
    total = 0.0
    for i in range(len(mass)):
        odds[i] = mass[i] * 1e12
        total += odds[i]
    for k in range(len(draws)):
        left, chosen = draws[k] * total - odds[0], 0
        while left > 0 and chosen < len(mass) - 1:
            chosen += 1
            left -= odds[chosen]
        cz, cy, cx = points[0, chosen], points[1, chosen], points[2, chosen]
        centres[k, 0], centres[k, 1], centres[k, 2] = cz, cy, cx
        total = 0.0
        for i in range(len(mass)):
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            odds[i] = min(odds[i], mass[i] * (z * z + y * y + x * x))
            total += odds[i]
    return centres
