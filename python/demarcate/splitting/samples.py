"""The weighted points that stand for a clump in a fit.

A plane is a volume of one slice here, and lengths are in units of the shortest pixel edge.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel
from demarcate.geometry.ellipses import unit_ball

SAMPLINGS = ("stride", "scaled", "rejection", "none")

_POINTS_PER_OBJECT = {2: 100, 3: 300}
"""A stride leaves at least about this many points for each object, by dimension."""
_DRAWS_PER_POINT = 8
"""Random draws are noisier than a grid, so rejection sampling takes this many times more."""
_SCALED_REPEATS = 8
_WEIGHT_LEVELS = 256
"""Weights are rounded, so that the last bits that a change of unit alters cannot matter."""
_UNTILED_COUNT = 12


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
    unit: float
    """The shortest pixel edge in the caller's units."""

    @classmethod
    def of(cls, inside: np.ndarray, weights: np.ndarray, spacing: np.ndarray) -> "Clump":
        """From a 2-D or 3-D crop in any units."""
        if inside.shape != weights.shape:
            raise InputError(
                f"The clump has shape {inside.shape} and its weights {weights.shape}: "
                "give one weight for each pixel."
            )
        unit = float(spacing.min())
        relative = np.ones(3)
        relative[-inside.ndim :] = (spacing / unit).round(5)
        return cls(
            np.array(inside, bool, order="C", ndmin=3),
            np.array(weights, np.float32, order="C", ndmin=3),
            relative,
            inside.ndim,
            int(np.count_nonzero(inside)),
            unit,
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
    """Choose the points for a fit of `count` objects in one of the ways of `SAMPLINGS`."""
    wanted = _POINTS_PER_OBJECT[clump.ndim] * count
    if sampling == "rejection":
        return draw(clump, _DRAWS_PER_POINT * wanted, count, rng)
    stride = np.ones(3, np.int64)
    if sampling == "stride":
        stride = np.maximum(clump.edge(wanted) / clump.spacing, 1).astype(np.int64)
        stride = np.minimum(stride, np.maximum(np.array(clump.inside.shape) // 4, 1))
    points, mass = _grid_points(clump.inside, clump.weights, clump.spacing, stride)
    if 2 * len(mass) < min(wanted, clump.pixels):  # a thin clump that slips through the grid
        stride[:] = 1
        points, mass = _grid_points(clump.inside, clump.weights, clump.spacing, stride)
    if sampling == "scaled":
        points, mass = _scaled(points, mass, count)
    blur = (stride * clump.spacing) ** 2 / 12
    return _tiled(points, mass, blur, clump, count)


def draw(clump: Clump, draws: int, count: int, rng: np.random.Generator) -> Samples:
    """Exactly `draws` independent points, by rejection, for a fit of `count` objects."""
    pixels = _grid_points(clump.inside, clump.weights, clump.spacing, np.ones(3, np.int64))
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


@kernel
def _grid_points(
    inside: np.ndarray, weights: np.ndarray, spacing: np.ndarray, stride: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The clump's pixels on a grid, with whole weights from 1 to `_WEIGHT_LEVELS`."""
    depth, height, width = inside.shape
    n, heaviest = 0, 1e-30
    for z in range(stride[0] // 2, depth, stride[0]):
        for y in range(stride[1] // 2, height, stride[1]):
            for x in range(stride[2] // 2, width, stride[2]):
                if inside[z, y, x]:
                    n += 1
                    heaviest = max(heaviest, weights[z, y, x])
    points, mass = np.empty((3, n), np.float32), np.empty(n, np.float32)
    i = 0
    for z in range(stride[0] // 2, depth, stride[0]):
        for y in range(stride[1] // 2, height, stride[1]):
            for x in range(stride[2] // 2, width, stride[2]):
                if inside[z, y, x]:
                    points[0, i] = z * spacing[0]
                    points[1, i] = y * spacing[1]
                    points[2, i] = x * spacing[2]
                    level = np.rint(weights[z, y, x] / heaviest * _WEIGHT_LEVELS)
                    mass[i] = level if level >= 1 else 1.0
                    i += 1
    return points, mass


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
    from scipy.ndimage import map_coordinates

    density = np.zeros(clump.inside.shape, np.float32)
    density[clump.inside] = mass / _WEIGHT_LEVELS
    spacing = clump.spacing[:, None]
    accepted: list[np.ndarray] = []
    while sum(batch.shape[1] for batch in accepted) < draws:
        proposed = pixels[:, rng.integers(len(mass), size=2 * draws)] / spacing
        proposed[-clump.ndim :] += rng.uniform(-0.5, 0.5, (clump.ndim, 2 * draws))
        chance = map_coordinates(density, proposed, order=1, mode="nearest")
        accepted.append(proposed[:, rng.random(2 * draws) <= chance])
    points = np.hstack(accepted)[:, :draws] * spacing
    return np.ascontiguousarray(points, np.float32), np.ones(draws, np.float32)
