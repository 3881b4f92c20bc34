"""The points to which a union of ellipses is fitted: a clump's outline, and a few within it."""

from typing import NamedTuple

import numpy as np

from demarcate.splitting.samples import Clump, Samples

_EDGE_POINTS = {2: 80, 3: 160}
_INNER_POINTS = {2: 16, 3: 32}
"""For each object, by dimension."""


class Outline(NamedTuple):
    """What the union of the ellipses has to match, in the axes and units of `Clump`."""

    points: np.ndarray
    """(3, n) float32: first those that should lie on the union's edge, then those within it."""
    on_edge: int
    ndim: int
    radius: float
    """The radius of the objects if they were round and equal."""
    noise: float
    """The mean squared distance from the edge that pixels alone cause."""


def trace(
    clump: Clump, samples: Samples, count: int, cut: np.ndarray | None, rng: np.random.Generator
) -> Outline | None:
    """Sample the faces between the clump and the background; None if too few say anything.

    The image's border is no outline. Nor is the rim of a hole that the distance map ignores.
    """
    d = clump.ndim
    open_ends = np.zeros((3, 2), bool)
    if cut is not None:
        open_ends[-d:] = cut
    padded = np.zeros(np.add(clump.inside.shape, 2), bool)
    padded[1:-1, 1:-1, 1:-1] = clump.inside
    flat = padded.reshape(-1)
    faces = [
        np.flatnonzero(flat[:-step] != flat[step:]) * 3 + axis
        for axis, step in enumerate(padded.strides)
        if axis >= 3 - d
    ]
    index, axis = np.divmod(_thin(np.concatenate(faces), _EDGE_POINTS[d] * count, rng), 3)
    across = np.eye(3, dtype=int)[:, axis]
    before = np.array(np.unravel_index(index, padded.shape)) - 1
    pixel = before + across * ~flat[index]
    position, last = (before * across).sum(axis=0), np.take(clump.inside.shape, axis) - 1
    border = (open_ends[axis, 0] & (position < 0)) | (open_ends[axis, 1] & (position == last))
    real = ~border & (clump.weights[tuple(pixel)] <= 1.5 * clump.unit * clump.spacing[axis])
    on_edge = int(np.count_nonzero(real))
    if on_edge < 3 * d * count:
        return None
    edge = (before + across / 2)[:, real] * clump.spacing[:, None]
    inner = samples.points[:, _thin(np.arange(len(samples.mass)), _INNER_POINTS[d] * count, rng)]
    noise = float(np.mean(clump.spacing[axis[real]] ** 2)) / (6 * (d + 1))
    points = np.ascontiguousarray(np.hstack([edge, inner]), np.float32)
    return Outline(points, on_edge, d, clump.radius(count), noise)


def _thin(items: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """One random item from each of `most` equal stretches."""
    if len(items) <= most:
        return items
    return items[((np.arange(most) + rng.random(most)) * (len(items) / most)).astype(int)]
