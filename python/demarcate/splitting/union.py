"""Fit the union of K ellipses to an outline by robust least squares.

The signed distance from a point to the union is the least of its distances to the ellipses. Each
point therefore depends on one ellipse, and a Gauss-Newton step is one small system for each.

An ellipse is the unit ball under x = centre + root @ v, with shape = root @ root.T. A step moves
and stretches the ball before that map, so it has no unit and always leaves an ellipse. Its
unknowns are the entries `_STRETCHES` of a symmetric matrix (three in a plane), then the shift.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, subkernel, vector_kernel
from demarcate.splitting.mixture import inverse
from demarcate.splitting.samples import Clump, Samples

_STRETCHES = np.array([[1, 1], [2, 2], [1, 2], [0, 0], [0, 1], [0, 2]])
_LONGEST_STEP = 0.3
_TOLERANCE = 3e-3
_ROUNDNESS = 0.4
"""The weight of the pull towards a round shape, which settles what a short arc leaves open."""
_KNEE = 0.1
"""In radii: a point further than this from the edge weighs less."""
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


class Union(NamedTuple):
    """Fitted ellipses, in the axes and units of `Clump`."""

    centres: np.ndarray
    shapes: np.ndarray
    misfit: float
    """The mean loss of a point of the outline: about its squared distance."""
    losses: np.ndarray
    """The loss of each point."""
    uses: np.ndarray
    """For each ellipse, how much the misfit would grow without it."""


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
    real = ~border & (clump.weights[tuple(pixel)] <= 1.5 * clump.spacing[axis])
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


def fit(outline: Outline, centres: np.ndarray, shapes: np.ndarray, iterations: int = 30) -> Union:
    """Descend from the given ellipses to the nearest good fit."""
    centres, shapes = np.array(centres, order="C"), np.array(shapes, order="C")
    return Union(centres, shapes, *_descend(outline, centres, shapes, iterations))


@vector_kernel
def nearest(
    points: np.ndarray, centres: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each point's least and second least signed distance, and the ellipse with the least.

    Distances are right to first order near an ellipse's edge, and exact for a circle.
    """
    f, n = np.float32, points.shape[1]
    first, second, owner = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.int32)
    for i in range(n):
        first[i], second[i], owner[i] = 1e6, 1e6, 0
    for k in range(len(centres)):
        a, b, c, d, e, g, _ = inverse(shapes, k)
        zz, yy, xx, zy, zx, yx = f(a), f(b), f(c), f(d), f(e), f(g)
        cz, cy, cx = f(centres[k, 0]), f(centres[k, 1]), f(centres[k, 2])
        for i in range(n):
            z, y, x = points[0, i] - cz, points[1, i] - cy, points[2, i] - cx
            x = x if x != 0 else f(1e-3)  # the very centre has no direction
            gz, gy = zz * z + zy * y + zx * x, zy * z + yy * y + yx * x
            gx = zx * z + yx * y + xx * x
            square = abs(z * gz + y * gy + x * gx)
            s = (square - np.sqrt(square)) / np.sqrt(gz * gz + gy * gy + gx * gx + f(1e-30))
            second[i] = min(second[i], max(first[i], s))
            owner[i] = np.int32(k) if s < first[i] else owner[i]
            first[i] = min(first[i], s)
    return first, second, owner


@subkernel
def _cholesky(matrix: np.ndarray, root: np.ndarray, n: int) -> None:
    """Factor the first `n` rows of `matrix`; only the lower triangles are read and written."""
    for a in range(n):
        for b in range(a + 1):
            value = matrix[a, b]
            for c in range(b):
                value -= root[a, c] * root[b, c]
            root[a, b] = math.sqrt(max(value, 1e-12)) if a == b else value / root[b, b]


@subkernel
def _solve(matrix: np.ndarray, vector: np.ndarray, n: int) -> None:
    """Solve a positive definite system in place."""
    _cholesky(matrix, matrix, n)
    for a in range(n):
        for b in range(a):
            vector[a] -= matrix[a, b] * vector[b]
        vector[a] /= matrix[a, a]
    for back in range(n):
        a = n - 1 - back
        for b in range(a + 1, n):
            vector[a] -= matrix[b, a] * vector[b]
        vector[a] /= matrix[a, a]


@kernel
def _priors(
    roots: np.ndarray, ndim: int, pull: float, damping: float
) -> tuple[np.ndarray, np.ndarray]:
    """Start the normal equations with a pull towards a round shape, and with damping."""
    normal, right = np.zeros((len(roots), 9, 9)), np.zeros((len(roots), 9))
    for k in range(len(roots)):
        mean_square = 0.0
        for a in range(3 - ndim, 3):
            for b in range(3):
                mean_square += roots[k, a, b] ** 2 / ndim
        for j in range(9):
            normal[k, j, j] = damping
        for j in range(3 * ndim - 3):
            a, b = _STRETCHES[j, 0], _STRETCHES[j, 1]
            stretch, weight = (0.5, pull) if a == b else (0.0, 2 * pull)
            for c in range(3):
                stretch -= 0.5 * roots[k, c, a] * roots[k, c, b] / mean_square
            normal[k, j, j] += weight
            right[k, j] = weight * stretch
    return normal, right


@vector_kernel
def _add_points(
    points: np.ndarray,
    distances: np.ndarray,
    weights: np.ndarray,
    owner: np.ndarray,
    centres: np.ndarray,
    roots: np.ndarray,
    ndim: int,
    normal: np.ndarray,
    right: np.ndarray,
) -> None:
    """Add each point to the normal equations of the ellipse that owns it."""
    unknowns, row = 4 * ndim - 3, np.empty(9)
    for i in range(len(owner)):
        if weights[i] == 0:
            continue
        k = owner[i]
        zz, yy, xx = 1 / roots[k, 0, 0], 1 / roots[k, 1, 1], 1 / roots[k, 2, 2]
        yz, xz, xy = roots[k, 1, 0], roots[k, 2, 0], roots[k, 2, 1]
        z = (points[0, i] - centres[k, 0]) * zz
        y = (points[1, i] - centres[k, 1] - yz * z) * yy
        x = (points[2, i] - centres[k, 2] - xz * z - xy * y) * xx
        gx = x * xx
        gy = (y - xy * gx) * yy
        gz = (z - yz * gy - xz * gx) * zz
        h = 1 / math.sqrt(gz * gz + gy * gy + gx * gx + 1e-20)
        q = h / math.sqrt(z * z + y * y + x * x + 1e-20)
        row[0], row[1], row[2] = q * y * y, q * x * x, 2 * q * y * x
        row[3], row[4], row[5], row[6] = q * z * z, 2 * q * z * y, 2 * q * z * x, h * z
        row[unknowns - 2], row[unknowns - 1] = h * y, h * x
        for a in range(unknowns):
            weighted = weights[i] * row[a]
            right[k, a] += weighted * distances[i]
            for b in range(a + 1):
                normal[k, a, b] += weighted * row[b]


@kernel
def _move(
    step: np.ndarray, ndim: int, root: np.ndarray, centre: np.ndarray, shape: np.ndarray
) -> None:
    """Apply one ellipse's step, shortened if it goes further than the linear model holds."""
    stretches, longest = 3 * ndim - 3, _LONGEST_STEP
    for j in range(stretches + ndim):
        longest = max(longest, abs(step[j]))
    scale = _LONGEST_STEP / longest
    moved = root.copy()
    for c in range(3):
        for j in range(stretches):
            a, b = _STRETCHES[j, 0], _STRETCHES[j, 1]
            moved[c, b] += root[c, a] * step[j] * scale
            if a != b:
                moved[c, a] += root[c, b] * step[j] * scale
        for j in range(ndim):
            centre[c] += root[c, 3 - ndim + j] * step[stretches + j] * scale
    for a in range(3):
        for b in range(3):
            shape[a, b] = 1e-3 * (a == b)
            for c in range(3):
                shape[a, b] += moved[a, c] * moved[b, c]


@vector_kernel
def _losses(distances: np.ndarray, on_edge: int, knee: float) -> tuple[np.ndarray, np.ndarray]:
    """Losses that turn from squares to lengths at `knee`, and their least-squares weights."""
    losses, weights = np.empty(len(distances)), np.empty(len(distances))
    for i in range(len(distances)):
        counts = i < on_edge or distances[i] > 0
        length = math.sqrt(knee * knee + distances[i] * distances[i])
        losses[i] = 2 * knee * max(length - knee, 0.0) if counts else 0.0
        weights[i] = knee / length if counts else 0.0
    return losses, weights


@kernel
def _descend(
    outline: Outline, centres: np.ndarray, shapes: np.ndarray, iterations: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """Update the ellipses in place, and return the rest of a `Union`."""
    points, on_edge, ndim, radius, noise = outline
    count = len(centres)
    knee = max(_KNEE * radius, 2.5 * math.sqrt(noise))
    roots, misfit = np.zeros((count, 3, 3)), 1e30
    for iteration in range(iterations + 1):
        first, second, owner = nearest(points, centres, shapes)
        losses, weights = _losses(first, on_edge, knee)
        previous, misfit = misfit, 0.1 * noise
        for i in range(len(losses)):
            misfit += losses[i] / on_edge
        if iteration == iterations or abs(previous - misfit) < _TOLERANCE * misfit:
            break
        for k in range(count):
            _cholesky(shapes[k], roots[k], len(shapes[k]))
        # Both scale with the misfit: the better the ellipses fit, the more the outline decides.
        pull = _ROUNDNESS * misfit * on_edge / count
        damping = (0.05 * min(misfit, 0.02 * radius**2) + 1e-5 * radius**2) * on_edge / count
        normal, right = _priors(roots, ndim, pull, damping)
        _add_points(points, first, weights, owner, centres, roots, ndim, normal, right)
        for k in range(count):
            _solve(normal[k], right[k], 4 * ndim - 3)
            _move(right[k], ndim, roots[k], centres[k], shapes[k])
    uses, without = np.zeros(count), _losses(second, on_edge, knee)[0]
    for i in range(len(losses)):
        uses[owner[i]] += (without[i] - losses[i]) / on_edge
    return misfit, losses, uses
