"""From ellipses to labels: exactly K connected objects that cover a clump."""

import math

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import best_of_each, find_clumps
from demarcate.geometry.moments import as_volume
from demarcate.splitting.mixture import REACH, Mixture, inverse
from demarcate.splitting.samples import Clump

UNCLAIMED = -1

_CUBE = np.argwhere(np.ones((3, 3, 3))) - 1
_NEIGHBOURS = _CUBE[np.lexsort((np.abs(_CUBE).sum(axis=1), np.abs(_CUBE[:, 0])))][1:]
"""The 26 offsets: those within a plane first, and the nearest first."""


def by_mixture(clump: Clump, fitted: Mixture) -> np.ndarray:
    """Give each pixel to its likeliest Gaussian. Those far from all stay `UNCLAIMED`."""
    penalties = np.linalg.slogdet(fitted.covariances)[1] - 2 * np.log(fitted.shares)
    return _claim(clump, fitted.means, fitted.covariances, penalties, REACH)


def by_ellipses(clump: Clump, centres: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Give each pixel to the ellipse in which it lies deepest.

    Depth is (1 - squared Mahalanobis distance) times the root of the ellipse's radius. A cut then
    passes through the points where two outlines cross, and bulges little into the larger object.
    """
    d = clump.ndim
    gain = np.linalg.det(shapes[:, -d:, -d:]) ** (1 / (4 * d))
    reach = 2 * math.sqrt(gain.max())
    return _claim(clump, centres, shapes / gain[:, None, None], -gain, reach)


def by_distance(clump: Clump, centres: np.ndarray) -> np.ndarray:
    """Give each pixel to the nearest centre."""
    return by_mixture(clump, Mixture.around(centres, clump.edge(len(centres))))


def connect(claims: np.ndarray, count: int, seeds: np.ndarray | None = None) -> np.ndarray:
    """Make each of the labels 1 to `count` one piece, with no pixel left unclaimed.

    A label keeps the piece that holds its seed, (count, 3) pixel indices, or else its largest.
    """
    labels = np.array(claims, np.int32)
    if seeds is not None:
        labels[tuple(seeds.T)] = np.arange(1, count + 1)
    pieces = find_clumps(labels)
    owners, merits = pieces.firsts_in(labels), pieces.sizes
    if seeds is not None:
        merits[pieces.paint(np.arange(len(pieces)))[tuple(seeds.T)]] = labels.size
    kept, values = best_of_each(owners, merits), np.full_like(owners, UNCLAIMED)
    values[kept] = owners[kept]
    if (values == UNCLAIMED).any():
        labels = _grown(pieces.paint(values))
    if np.count_nonzero(values > 0) < count:
        _fill_empty(labels, count)
    return labels


def _grown(claims: np.ndarray) -> np.ndarray:
    """With each unclaimed pixel given to the label that reaches it first."""
    rim = np.array([claims.shape[0] > 1, 1, 1])  # so that a neighbour is one flat step away
    labels = np.zeros(claims.shape + 2 * rim, np.int32)
    crop = tuple(slice(r, r + size) for r, size in zip(rim, claims.shape, strict=True))
    labels[crop] = claims
    _, height, width = labels.shape
    steps = _NEIGHBOURS[: 26 if rim[0] else 8] @ np.array([height * width, width, 1])
    if not _grow(labels.reshape(-1), steps, np.empty(np.count_nonzero(claims), np.int64)):
        raise InputError("The pixels are not one connected clump: split each clump by itself.")
    return labels[crop]


def _fill_empty(labels: np.ndarray, count: int) -> None:
    """Give each label without pixels one end of the largest object."""
    sizes = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    boxes = ndimage.find_objects(labels, count)
    for empty in np.flatnonzero(sizes == 0):
        donor = sizes.argmax()
        boxes[empty] = box = boxes[donor]
        inside = labels[box] == donor + 1
        pixels = np.argwhere(inside)
        along = pixels[:, np.ptp(pixels, axis=0).argmax()]
        # Both ends grow at once, so both halves are connected.
        ends = UNCLAIMED * inside
        ends[tuple(pixels[[along.argmin(), along.argmax()]].T)] = donor + 1, empty + 1
        labels[box][inside] = halves = _grown(ends)[inside]
        sizes[empty] = np.count_nonzero(halves == empty + 1)
        sizes[donor] -= sizes[empty]


def completed(claims: np.ndarray, inside: np.ndarray, count: int) -> np.ndarray:
    """`connect` for a plane or volume in which 0 is unclaimed, and `inside` marks the clump."""
    marked = np.where(claims > 0, claims, UNCLAIMED) * inside
    return connect(as_volume(marked), count).reshape(inside.shape)


@subkernel
def _pixel_span(centre: float, reach: float, spacing: float, size: int) -> tuple[int, int]:
    """The range of pixels along one axis that lie within `reach` of `centre`."""
    first = min(max((centre - reach) / spacing, 0.0), size)
    return int(first), int(min(max((centre + reach) / spacing + 1, first), size))


@kernel
def _claim(
    clump: Clump, centres: np.ndarray, shapes: np.ndarray, penalties: np.ndarray, reach: float
) -> np.ndarray:
    """Minimise squared Mahalanobis distance plus penalty, within `reach` of each centre."""
    inside, spacing = clump.inside, clump.spacing
    depth, height, width = inside.shape
    labels, best = np.empty(inside.shape, np.int32), np.empty(inside.shape, np.float32)
    for z in range(depth):
        for y in range(height):
            for x in range(width):
                labels[z, y, x] = UNCLAIMED if inside[z, y, x] else 0
                best[z, y, x] = np.inf if inside[z, y, x] else -np.inf
    for k in range(len(centres)):
        zz, yy, xx, zy, zx, yx, _ = inverse(shapes, k)
        cz, cy, cx, step = centres[k, 0], centres[k, 1], centres[k, 2], spacing[2]
        z0, z1 = _pixel_span(cz, reach * math.sqrt(shapes[k, 0, 0]), spacing[0], depth)
        y0, y1 = _pixel_span(cy, reach * math.sqrt(shapes[k, 1, 1]), spacing[1], height)
        x0, x1 = _pixel_span(cx, reach * math.sqrt(shapes[k, 2, 2]), step, width)
        for z in range(z0, z1):
            for y in range(y0, y1):
                dz, dy = z * spacing[0] - cz, y * spacing[1] - cy
                constant = penalties[k] + zz * dz * dz + 2 * zy * dz * dy + yy * dy * dy
                slope = 2 * (zx * dz + yx * dy)
                for x in range(x0, x1):
                    dx, i = x * step - cx, np.uint64(x)
                    cost = np.float32(constant + dx * (slope + xx * dx))
                    labels[z, y, i] = k + 1 if cost < best[z, y, i] else labels[z, y, i]
                    best[z, y, i] = min(cost, best[z, y, i])
    return labels


@kernel
def _grow(labels: np.ndarray, steps: np.ndarray, queue: np.ndarray) -> bool:
    """Let the objects grow over the unclaimed pixels, and tell whether they reached them all."""
    tail, left = 0, 0
    for pixel in range(len(labels)):
        if labels[pixel] == UNCLAIMED:
            left += 1
            for s in range(len(steps)):
                if labels[pixel + steps[s]] > 0:
                    queue[tail] = pixel
                    tail += 1
                    break
    waiting = UNCLAIMED - 1
    for i in range(tail):
        labels[queue[i]] = waiting
    head = 0
    while head < tail:
        pixel = queue[head]
        head += 1
        for s in range(len(steps)):
            other = pixel + steps[s]
            if labels[other] > 0 and labels[pixel] == waiting:
                labels[pixel] = labels[other]
            elif labels[other] == UNCLAIMED:
                labels[other], queue[tail] = waiting, other
                tail += 1
    return tail == left
