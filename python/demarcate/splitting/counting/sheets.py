"""Where a confluent sheet has no gaps, only the size of its other cells shows how many it holds."""

import numpy as np
import scipy

from demarcate.core.kmeans import kmeans
from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.distance import distance_map
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting import regions

FEWEST = 30
"""With fewer objects, a clump is no guide to its own object size."""

_BURIED = 0.4
"""An object with this share of its outline against other objects may be several."""
_FAR_TOO_LARGE = 6
"""So may any that has this many times the size that the user expects."""
_DOUBTFUL = 0.7
_GUESSED = 0.3
"""The confidence in an object that was drawn by size alone."""
_MOST_CENTRES = 60
"""k-means takes time in the square of its centres, so a patch of more is halved first."""


def divide_by_size(
    labels: np.ndarray,
    confidence: np.ndarray,
    buried: np.ndarray,
    spacing: tuple[float, ...],
    expected: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Redraw a clump's odd-sized objects, with doubtful ones beside them, as typical ones.

    `buried` is the share of each object's outline that touches others, and `expected` the pixel
    count that follows from a given diameter. Returns labels and confidence.
    """
    sizes = np.bincount(labels.ravel())[1:]
    odd = loose = np.zeros(len(sizes), bool)
    typical = expected or 0.0
    if len(sizes) >= FEWEST:
        # Sizes are compared by their logarithms, with the median of the surer objects.
        surer, logs = confidence >= np.median(confidence), np.log(sizes)
        logs -= np.quantile(logs[surer], 0.5, method="lower")
        limit = max(0.42, 4.5 * float(np.median(np.abs(logs[surer]))))
        odd = (np.abs(logs) > limit) & (buried > _BURIED)
        loose = (logs < -limit) | (confidence < _DOUBTFUL)
        typical = sizes[np.abs(logs) <= limit].mean()
    if expected is not None and (sizes > _FAR_TOO_LARGE * expected).any():
        odd, typical = odd | (sizes > _FAR_TOO_LARGE * expected), expected
    if not odd.any():
        return labels, confidence

    labels, count = labels.copy(), len(sizes)
    patches = find_clumps(np.append(False, odd | loose)[labels])
    for index in range(len(patches)):
        inside, box = patches.crop(index), labels[patches.box(index)]
        if odd[box[inside] - 1].any():
            k = max(int(patches.sizes[index] / typical + 0.35), 1)
            box[inside] = count + _compact_parts(inside, k, spacing)[inside]
            count += k
    kept = np.bincount(labels.ravel(), minlength=count + 1)[1:] > 0
    confidence = np.append(confidence, np.full(count - len(sizes), _GUESSED))
    return np.append(0, np.cumsum(kept)).astype(np.int32)[labels], confidence[kept]


def _compact_parts(inside: np.ndarray, count: int, spacing: tuple[float, ...]) -> np.ndarray:
    """Connected labels 1 to `count`, by k-means on pixels, of which the rim's count less."""
    points = np.argwhere(inside) * spacing
    depth = distance_map(np.pad(inside, 1), spacing)[(slice(1, -1),) * inside.ndim][inside]
    radius = radius_of(len(points) * np.prod(spacing) / count, inside.ndim)
    weights = np.sqrt(np.minimum(depth, radius), dtype=float)
    some = np.random.default_rng(0).choice(len(points), 100 * count, p=weights / weights.sum())
    centres = _centres(points[some], count)
    claims = np.zeros(inside.shape, np.int32)
    claims[inside] = scipy.spatial.KDTree(centres).query(points)[1] + 1
    return regions.completed(claims, inside, count)


def _centres(points: np.ndarray, count: int) -> np.ndarray:
    if count <= _MOST_CENTRES:
        return kmeans(points.T, count, seed=0).centres
    points = points[np.argsort(points[:, np.ptp(points, axis=0).argmax()], kind="stable")]
    half = count // 2
    cut = len(points) * half // count
    return np.vstack([_centres(points[:cut], half), _centres(points[cut:], count - half)])
