"""Fit ellipses that may overlap to a frame's clumps, starting from where they are expected.

Each ellipse takes the moments of the foreground that it covers, shared or not, and of the
uncovered foreground to which it is nearest. So its visible outline moves it, while the part
that other cells or the image border hide keeps the shape that it started with.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.moments import as_volume

_ROUNDS = 8
_REACH = 1.6
"""In radii: how far an ellipse looks for uncovered foreground."""
_SAMPLES_PER_RADIUS = {2: 7, 3: 3}
_SETTLED = 0.01
"""In radii: a clump is done when none of its ellipses moves farther in a round."""
_OVERSHOOT = 1.5
"""The visible outline pulls a centre only part of the way, so each move is lengthened."""


class Cover(NamedTuple):
    """How ellipses lie on their clumps. Sizes are in pixels of the field."""

    owner: np.ndarray
    """An image: the number, from 1, of the nearest ellipse within reach, or 0."""
    sums: np.ndarray
    """(n, 4, 4): the products of z, y, x and 1, about each centre, summed over the cell."""
    uncovered: np.ndarray
    """The foreground that is nearest to each ellipse, but outside it."""
    overhang: np.ndarray
    """The part of each ellipse that lies on the background or on another clump."""
    exclusive: np.ndarray
    """The foreground that each ellipse covers, and no other does."""
    inside: np.ndarray
    """All the foreground that each ellipse covers."""


@kernel
def _rows(
    centres: np.ndarray, inverses: np.ndarray, boxes: np.ndarray, spacing: np.ndarray, reach: float
) -> np.ndarray:
    """The rows of pixels within each ellipse's reach: its number, z, y, first x and last x + 1."""
    most = 0
    for k in range(len(boxes)):
        most += (boxes[k, 1, 0] - boxes[k, 0, 0]) * (boxes[k, 1, 1] - boxes[k, 0, 1])
    rows, n = np.empty((most, 5), np.int64), 0
    for k in range(len(boxes)):
        for z in range(boxes[k, 0, 0], boxes[k, 1, 0]):
            for y in range(boxes[k, 0, 1], boxes[k, 1, 1]):
                _, _, constant, slope, curve = _parabola(centres, inverses, spacing, k, z, y)
                square = slope * slope - 4 * curve * (constant - reach * reach)
                if square > 0:
                    middle, half = centres[k, 2] - slope / 2 / curve, math.sqrt(square) / 2 / curve
                    rows[n, 0], rows[n, 1], rows[n, 2] = k, z, y
                    rows[n, 3] = math.ceil((middle - half) / spacing[2])
                    rows[n, 4] = math.ceil((middle + half) / spacing[2])
                    n += 1
    return rows[:n]


@kernel
def _parabola(
    centres: np.ndarray, inverses: np.ndarray, spacing: np.ndarray, k: int, z: int, y: int
) -> tuple[float, float, float, float, float]:
    """A row's offset from a centre, and the squared distance along it as a polynomial in x."""
    dz, dy = z * spacing[0] - centres[k, 0], y * spacing[1] - centres[k, 1]
    constant = (
        inverses[k, 0, 0] * dz * dz + (2 * inverses[k, 0, 1] * dz + inverses[k, 1, 1] * dy) * dy
    )
    return (
        dz,
        dy,
        constant,
        2 * (inverses[k, 0, 2] * dz + inverses[k, 1, 2] * dy),
        inverses[k, 2, 2],
    )


@kernel
def _claim(
    clumps: np.ndarray,
    spacing: np.ndarray,
    centres: np.ndarray,
    inverses: np.ndarray,
    homes: np.ndarray,
    rows: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel of a clump, its nearest ellipse and the number of those that cover it."""
    depth, height, width = clumps.shape
    owner, layers = np.zeros(clumps.shape, np.int32), np.zeros(clumps.shape, np.uint8)
    least = np.empty(clumps.shape, np.float32)
    for r in range(len(rows)):
        k, z, y = rows[r, 0], rows[r, 1], rows[r, 2]
        if 0 <= z < depth and 0 <= y < height:
            _, _, constant, slope, curve = _parabola(centres, inverses, spacing, k, z, y)
            for x in range(max(rows[r, 3], 0), min(rows[r, 4], width)):
                if clumps[z, y, x] == homes[k]:
                    dx = x * spacing[2] - centres[k, 2]
                    distance = constant + dx * (slope + curve * dx)
                    layers[z, y, x] += distance <= 1
                    if owner[z, y, x] == 0 or distance < least[z, y, x]:
                        least[z, y, x], owner[z, y, x] = distance, k + 1
    return owner, layers


@kernel
def _sum(
    clumps: np.ndarray,
    spacing: np.ndarray,
    centres: np.ndarray,
    inverses: np.ndarray,
    homes: np.ndarray,
    rows: np.ndarray,
    owner: np.ndarray,
    layers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The sums of `Cover`, and its four sizes."""
    depth, height, width = clumps.shape
    sums, sizes = np.zeros((len(homes), 4, 4)), np.zeros((4, len(homes)))
    for r in range(len(rows)):
        k, z, y = rows[r, 0], rows[r, 1], rows[r, 2]
        dz, dy, constant, slope, curve = _parabola(centres, inverses, spacing, k, z, y)
        n = first = second = 0.0
        for x in range(rows[r, 3], rows[r, 4]):
            dx = x * spacing[2] - centres[k, 2]
            counts = constant + dx * (slope + curve * dx) <= 1
            if 0 <= z < depth and 0 <= y < height and 0 <= x < width:
                if clumps[z, y, x] != homes[k]:
                    sizes[1, k] += counts
                    counts = False
                elif counts:
                    sizes[2, k] += layers[z, y, x] == 1
                    sizes[3, k] += 1
                elif owner[z, y, x] == k + 1:
                    sizes[0, k] += 1
                    counts = True
            if counts:
                n, first, second = n + 1, first + dx, second + dx * dx
        row = (dz, dy, 0.0, 1.0)
        for a in range(4):
            for b in range(4):
                sums[k, a, b] += n * row[a] * row[b]
            sums[k, a, 2] += first * row[a]
            sums[k, 2, a] += first * row[a]
        sums[k, 2, 2] += second
    return sums, sizes


class ClumpFitter:
    """An image of clump numbers, in which every ellipse has one clump as its home.

    Given the `radius` of a typical cell, it keeps only as many pixels as a fit needs.
    """

    def __init__(self, clumps: np.ndarray, spacing: Sequence[float], radius: float = 0) -> None:
        self.d = clumps.ndim
        stride = np.maximum(radius / _SAMPLES_PER_RADIUS[self.d] / np.array(spacing), 1).astype(int)
        self.grid = tuple(slice(None, None, step) for step in stride)
        self.clumps = as_volume(np.array(clumps[self.grid], np.int32, order="C"))
        self.spacing = np.concatenate([np.ones(3 - self.d), stride * spacing])

    def cover(self, ellipses: Ellipses, homes: np.ndarray, reach: float = _REACH) -> Cover:
        """Lay the ellipses on their clumps."""
        n, d = len(homes), self.d
        centres, inverses, half = np.zeros((n, 3)), np.zeros((n, 3, 3)), np.zeros((n, 3))
        centres[:, -d:], inverses[:, -d:, -d:] = ellipses.centres, np.linalg.inv(ellipses.shapes)
        half[:, -d:] = reach * np.sqrt(ellipses.shapes.diagonal(axis1=1, axis2=2))
        corners = np.stack([centres - half, centres + half], axis=1) / self.spacing
        boxes = np.floor(corners + np.array([[0], [1]])).astype(np.int64)
        rows = _rows(centres, inverses, boxes, self.spacing, reach)
        scene = self.clumps, self.spacing, centres, inverses, homes.astype(np.int64), rows
        owner, layers = _claim(*scene)
        sums, sizes = _sum(*scene, owner, layers)
        return Cover(owner.reshape(owner.shape[-d:]), sums, *sizes)

    def fit(self, start: Ellipses, homes: np.ndarray, stiffness: np.ndarray) -> Ellipses:
        """Fit each ellipse to its home clump; `stiffness`, from 0 to 1, holds its radii."""
        d = self.d
        blur = np.diag(self.spacing[-d:] ** 2 / 12)
        held = stiffness[:, None] * np.log(np.linalg.eigvalsh(start.shapes))
        centres, shapes = start.centres.copy(), start.shapes.copy()
        rows = np.arange(len(homes))
        for _ in range(_ROUNDS):
            if not len(rows):
                break
            sums = self.cover(Ellipses(centres[rows], shapes[rows]), homes[rows]).sums
            means = sums[:, 3 - d :, 3 - d :] / np.maximum(sums[:, 3:, 3:], 1)
            shift = means[:, :d, d]
            covariances = means[:, :d, :d] - shift[:, :, None] * shift[:, None, :] + blur
            measured = Ellipses.of_uniform(shift, covariances).shapes
            values, vectors = np.linalg.eigh(np.where(sums[:, 3:, 3:] > 0, measured, shapes[rows]))
            values = np.exp(held[rows] + (1 - stiffness[rows, None]) * np.log(values))
            centres[rows] += _OVERSHOOT * shift
            shapes[rows] = (vectors * values[:, None]) @ vectors.swapaxes(1, 2)
            moving = (shift**2).sum(axis=1) > _SETTLED**2 * values[:, 0]
            rows = rows[np.bincount(homes[rows], moving)[homes[rows]] > 0]
        return Ellipses(centres, shapes)
