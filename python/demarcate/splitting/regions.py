"""From ellipses to labels: exactly K connected objects that cover a clump.

Labels carry a rim of background, one pixel wide, so that a neighbour is one flat offset away.
"""

import math

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel
from demarcate.splitting.mixture import REACH, Mixture, inverse
from demarcate.splitting.samples import Clump

UNCLAIMED = -1


def by_mixture(clump: Clump, fitted: Mixture) -> np.ndarray:
    """Give each pixel to its likeliest Gaussian. Those far from all stay `UNCLAIMED`."""
    penalties = np.linalg.slogdet(fitted.covariances)[1] - 2 * np.log(fitted.shares)
    return _claim(clump.inside, clump.spacing, fitted.means, fitted.covariances, penalties, REACH)


def by_ellipses(clump: Clump, centres: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """Give each pixel to the ellipse in which it lies deepest.

    Depth is (1 - squared Mahalanobis distance) times the root of the ellipse's radius. A cut then
    passes through the points where two outlines cross, and bulges little into the larger object.
    """
    d = clump.ndim
    gain = np.linalg.det(shapes[:, -d:, -d:]) ** (1 / (4 * d))
    reach = 2 * math.sqrt(gain.max())
    return _claim(clump.inside, clump.spacing, centres, shapes / gain[:, None, None], -gain, reach)


def by_distance(clump: Clump, centres: np.ndarray) -> np.ndarray:
    """Give each pixel to the nearest centre."""
    return by_mixture(clump, Mixture.around(centres, clump.edge(len(centres))))


def connect(claims: np.ndarray, count: int, seeds: np.ndarray | None = None) -> np.ndarray:
    """Make each of the labels 1 to `count` one piece, with no pixel left unclaimed.

    A label keeps the piece that holds its seed, (count, 3) pixel indices, or else its largest.
    """
    rim = np.array([claims.shape[0] > 1, 1, 1])
    labels = np.zeros(claims.shape + 2 * rim, np.int32)
    crop = tuple(slice(r, r + size) for r, size in zip(rim, claims.shape, strict=True))
    labels[crop] = claims
    _, height, width = labels.shape
    steps = _NEIGHBOURS[: 26 if rim[0] else 8] @ np.array([height * width, width, 1])
    roots = np.full(count, -1)
    if seeds is not None:
        roots = np.ravel_multi_index(tuple((seeds + rim).T), labels.shape)
    flat = labels.reshape(-1)
    queue = np.empty(np.count_nonzero(claims), np.int64)
    _keep_one_piece(flat, steps, roots, queue)
    if not _grow(flat, steps, queue):
        raise InputError("The pixels are not one connected clump: split each clump by itself.")
    if roots.min() < 0:
        _fill_empty(flat, steps, roots, queue)
    return labels[crop]


def _neighbours() -> np.ndarray:
    """The 26 offsets: those within a plane first, and the nearest first."""
    offsets = np.argwhere(np.ones((3, 3, 3))) - 1
    return offsets[np.lexsort((np.abs(offsets).sum(axis=1), np.abs(offsets[:, 0])))][1:]


_NEIGHBOURS = _neighbours()


@kernel
def _pixel_span(centre: float, reach: float, spacing: float, size: int) -> tuple[int, int]:
    """The range of pixels along one axis that lie within `reach` of `centre`."""
    first = min(max((centre - reach) / spacing, 0.0), size)
    return int(first), int(min(max((centre + reach) / spacing + 1, first), size))


@kernel
def _claim(
    inside: np.ndarray,
    spacing: np.ndarray,
    centres: np.ndarray,
    shapes: np.ndarray,
    penalties: np.ndarray,
    reach: float,
) -> np.ndarray:
    """Minimise squared Mahalanobis distance plus penalty, within `reach` of each centre."""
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
def all_present(claims: np.ndarray, count: int) -> bool:
    """Whether each of the labels 1 to `count` has a pixel."""
    seen, missing = np.zeros(count + 1, np.bool_), count
    for label in claims.flat:
        if label > 0 and not seen[label]:
            seen[label] = True
            missing -= 1
    return missing == 0


@kernel
def _flood(
    labels: np.ndarray, steps: np.ndarray, queue: np.ndarray, root: int, new: np.int32
) -> int:
    """Relabel the piece at `root`. Return its size, and leave it in `queue`, nearest first."""
    old = labels[root]
    labels[root], queue[0] = new, root
    head, tail = 0, 1
    while head < tail:
        pixel = queue[head]
        head += 1
        for s in range(len(steps)):
            other = np.uint64(pixel + steps[s])
            if labels[other] == old:
                labels[other], queue[tail] = new, other
                tail += 1
    return tail


@kernel
def _keep_one_piece(
    labels: np.ndarray, steps: np.ndarray, roots: np.ndarray, queue: np.ndarray
) -> None:
    """Unclaim all pieces but one of each label, and note a pixel of that one in `roots`."""
    count = len(roots)
    sizes = np.zeros(count, np.int64)
    for k in range(count):
        if roots[k] >= 0:
            labels[roots[k]] = k + 1
    for k in range(count):
        if roots[k] >= 0:
            _flood(labels, steps, queue, roots[k], np.int32(k + 1 + count))
            sizes[k] = len(labels)
    for pixel in range(len(labels)):
        k = labels[pixel] - 1
        if 0 <= k < count:
            size = _flood(labels, steps, queue, pixel, np.int32(k + 1 + count))
            loser = pixel
            if size > sizes[k]:
                loser, roots[k], sizes[k] = roots[k], pixel, size
            if loser >= 0:
                _flood(labels, steps, queue, loser, np.int32(UNCLAIMED))
    for pixel in range(len(labels)):
        if labels[pixel] > 0:
            labels[pixel] -= count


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


@kernel
def _fill_empty(
    labels: np.ndarray, steps: np.ndarray, roots: np.ndarray, queue: np.ndarray
) -> None:
    """Give each label without pixels one end of the largest object."""
    sizes = np.zeros(len(roots), np.int64)
    for pixel in range(len(labels)):
        if labels[pixel] > 0:
            sizes[labels[pixel] - 1] += 1
    for empty in range(len(roots)):
        if sizes[empty] > 0:
            continue
        donor = 0
        for k in range(len(roots)):
            if sizes[k] > sizes[donor]:
                donor = k
        size = _flood(labels, steps, queue, roots[donor], np.int32(UNCLAIMED))
        roots[donor] = queue[size - 1]
        _flood(labels, steps, queue, roots[donor], np.int32(donor + 1))
        roots[empty] = queue[size - 1]
        # Both ends grow at once over the donor's pixels, so both halves are connected.
        for i in range(size):
            labels[queue[i]] = UNCLAIMED
        queue[0], queue[1] = roots[donor], roots[empty]
        labels[queue[0]], labels[queue[1]] = donor + 1, empty + 1
        sizes[donor], tail = 0, 2
        for head in range(size):
            pixel = queue[head]
            sizes[labels[pixel] - 1] += 1
            for s in range(len(steps)):
                if labels[pixel + steps[s]] == UNCLAIMED:
                    labels[pixel + steps[s]], queue[tail] = labels[pixel], pixel + steps[s]
                    tail += 1
