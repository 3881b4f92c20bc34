"""Outline and surface. In a plane these are ImageJ's measurements of the traced outline."""

from itertools import product

import numpy as np
import scipy
from scipy import ndimage

from demarcate.core.grid import box_over
from demarcate.core.parallel import kernel
from demarcate.io.outlines import trace
from demarcate.measuring.scene import Columns, ObjectCrop
from demarcate.objects.labels import on_border

_DIRECTIONS = np.array(list(product((-1, 0, 1), repeat=3))[:13])
_HEIGHTS, _TURNS = (np.arange(500) + 0.5) / 500, np.arange(500) * np.pi * (3 - np.sqrt(5))
_NORMALS = np.array([_HEIGHTS, *np.sqrt(1 - _HEIGHTS**2) * (np.cos(_TURNS), np.sin(_TURNS))]).T
"""Spread evenly over half a sphere."""


def outline_shape(scene: ObjectCrop) -> Columns:
    columns = _of_planes(scene) if scene.labels.ndim == 2 else _of_volumes(scene)
    touches = on_border(scene.labels, scene.count, scene.box, box_over(scene.context.shape))
    return columns | {"on_edge": touches[1:].astype(int)}


def _of_planes(scene: ObjectCrop) -> Columns:
    corners, ends, owners = trace(scene.labels)
    height, width = scene.spacing
    perimeter = _perimeters(corners, ends, owners, scene.count, width, height)
    whose = np.repeat(owners, np.diff(ends, prepend=0))
    order = np.lexsort((corners[:, 1], corners[:, 0], whose))
    starts = np.searchsorted(whose[order], np.arange(1, scene.count + 2))
    hull_area, feret, min_feret = _hulls(corners[order].astype(np.int64), starts, width, height)
    area = scene.sizes(scene.labels)
    return {
        "perimeter": perimeter,
        "circularity": np.minimum(4 * np.pi * area / perimeter**2, 1),
        "solidity": area / hull_area,
        "feret": feret,
        "min_feret": min_feret,
    }


@kernel
def _perimeters(
    corners: np.ndarray,
    ends: np.ndarray,
    owners: np.ndarray,
    count: int,
    width: float,
    height: float,
) -> np.ndarray:
    """The length along pixel edges, with a diagonal in place of each corner that is cut.

    ImageJ cuts every corner but the second of two that are one pixel apart, so it matters
    where a loop begins: this one begins as in Analyze Particles.
    """
    lengths, saving = np.zeros(count), width + height - np.hypot(width, height)
    for loop in range(len(ends)):
        points = corners[ends[loop - 1] if loop else 0 : ends[loop]]
        across = down = cuts = 0
        was_cut = False
        for i in range(len(points)):
            after = (i + 1) % len(points)
            dx, dy = abs(points[after, 0] - points[i, 0]), abs(points[after, 1] - points[i, 1])
            was_cut = dx + dy > 1 or not was_cut
            across, down, cuts = across + dx, down + dy, cuts + was_cut
        lengths[owners[loop] - 1] += across * width + down * height - cuts * saving
    return lengths


@kernel
def _hulls(points: np.ndarray, starts: np.ndarray, width: float, height: float) -> np.ndarray:
    """The area, greatest and least width of the convex hull of each object's sorted points."""
    out = np.zeros((3, len(starts) - 1))
    x, y = np.empty(2 * len(points), np.int64), np.empty(2 * len(points), np.int64)
    for i in range(len(starts) - 1):
        n = 0
        low, high = starts[i], starts[i + 1]
        for begin, end, step in ((low, high, 1), (high - 1, low - 1, -1)):
            floor = n + 1
            for p in range(begin, end, step):
                px, py = points[p, 0], points[p, 1]
                while n > floor and (x[n - 1] - x[n - 2]) * (py - y[n - 2]) <= (
                    y[n - 1] - y[n - 2]
                ) * (px - x[n - 2]):
                    n -= 1
                x[n], y[n] = px, py
                n += 1
            n -= 1  # each half ends where the other begins
        twice, longest, least = 0, 0.0, np.inf
        for a in range(n):
            dx, dy, tallest = x[a + 1] - x[a], y[a + 1] - y[a], 0
            twice += (x[a] - x[0]) * dy - (y[a] - y[0]) * dx
            for b in range(n):
                tallest = max(tallest, dx * (y[b] - y[a]) - dy * (x[b] - x[a]))
                longest = max(longest, ((x[b] - x[a]) * width) ** 2 + ((y[b] - y[a]) * height) ** 2)
            least = min(least, tallest * width * height / np.hypot(dx * width, dy * height))
        out[0, i], out[1, i], out[2, i] = twice / 2 * width * height, np.sqrt(longest), least
    return out


def _of_volumes(scene: ObjectCrop) -> Columns:
    """The surface is Crofton's: from how often lines in 13 directions cross it."""
    steps = _DIRECTIONS * scene.spacing
    lengths = np.linalg.norm(steps, axis=1)
    # The weights with which a flat patch has most nearly its true area, whichever way it faces.
    shadows = np.abs(_NORMALS @ steps.T) / lengths
    weights = scipy.optimize.nnls(shadows, np.ones(len(shadows)))[0]
    weights /= (shadows @ weights).mean()
    exits = _exits(np.ascontiguousarray(np.pad(scene.labels, 1)))
    surface = 2 * np.prod(scene.spacing) * (exits * (weights / lengths)).sum(axis=1)
    volume, (hull_volume, feret) = scene.sizes(scene.labels), np.zeros((2, scene.count))
    for i, box in enumerate(ndimage.find_objects(scene.labels)):
        hull = scipy.spatial.ConvexHull(_row_ends(scene.labels[box] == i + 1) * scene.spacing)
        hull_volume[i] = hull.volume
        feret[i] = scipy.spatial.distance.pdist(hull.points[hull.vertices]).max()
    return {
        "surface": surface,
        "sphericity": np.minimum(np.cbrt(36 * np.pi * volume**2) / surface, 1),
        "solidity": volume / hull_volume,
        "feret": feret,
    }


def _row_ends(inside: np.ndarray) -> np.ndarray:
    """The voxel corners at both ends of each row, which span the convex hull."""
    z, y = np.nonzero(inside.any(axis=2))
    rows = inside[z, y]
    ends = rows.argmax(axis=1), rows.shape[1] - rows[:, ::-1].argmax(axis=1)
    corners = product(ends, (0, 1), (0, 1))
    return np.vstack([np.column_stack([z + dz, y + dy, x]) for x, dz, dy in corners])


def _exits(padded: np.ndarray) -> np.ndarray:
    """How often a step in each of the directions leaves each object."""
    flat = padded.ravel()
    own = flat[inside := np.flatnonzero(flat)]
    steps = _DIRECTIONS @ padded.strides // padded.itemsize
    return np.array([np.bincount(own, flat[inside + step] != own)[1:] for step in steps]).T
