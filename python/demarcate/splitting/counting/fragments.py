"""Cut clumps into fragments: more pieces than objects, so that each object is a union of a few."""

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import find_root
from demarcate.splitting.counting.patches import Patches, neighbours

SHALLOWEST = 0.3
"""A basin whose peak is less than this many pixels above its saddle joins its neighbour."""

_SMALLEST = 0.008
"""The smallest fragment, as a share of the square or cube of the clump's thickness."""


def find_fragments(
    patches: Patches, height: np.ndarray, walls: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The basins of `height`, which is overwritten, between the `walls` of `draw_chords`.

    Returns each pixel's fragment, or -1, and the first of each patch. Fragments are connected.
    """
    closeness = (1 / np.sqrt(patches.spacing**2 @ neighbours(patches.ndim).T ** 2)).astype("f4")
    basins = np.full_like(walls, -1)
    peaks, sizes, first = _ascend(patches, closeness, walls, height, basins)
    p, q = find_faces(patches.starts, patches.steps, basins)[:, 1:3].T
    a, b, saddles, tops = basins[p], basins[q], np.minimum(height[p], height[q]), height[peaks]
    links = np.flatnonzero(np.minimum(tops[a], tops[b]) - saddles < SHALLOWEST)
    links = links[np.argsort(-saddles[links], kind="stable")]
    roots = _drained(a[links], b[links], saddles[links], tops)
    smallest = _SMALLEST * (2 * patches.thickness) ** patches.ndim / patches.spacing.prod(1)
    kept = np.bincount(roots, sizes, len(roots)) >= np.repeat(smallest.clip(3, 30), np.diff(first))
    counts = np.append(0, np.cumsum(kept))
    _renumber(basins, np.append(-1, np.where(kept, counts[:-1], -1)[roots]))
    _absorb(patches, walls, basins)
    return basins, counts[first]


@kernel
def _ascend(
    patches: Patches,
    closeness: np.ndarray,
    walls: np.ndarray,
    height: np.ndarray,
    basins: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Fill `basins` by the steepest way up. Returns their peaks, sizes and each patch's first."""
    starts, steps, inside = patches.starts, patches.steps, patches.inside
    for p in range(height.size):
        height[p] = height[p] if (inside[p] != 0) & (walls[p] == 0) else np.float32(-np.inf)
    uphill, slopes = np.zeros(height.size, np.int32), np.empty(2048, np.float32)
    for t in range(len(steps)):
        margin = steps[t, -2]
        for low in range(starts[t] + margin, starts[t + 1] - margin, 2048):
            high = min(low + 2048, starts[t + 1] - margin)
            heights, way = height[low:high], uphill[low:high]
            slopes[:] = 0
            for s in range(steps.shape[1]):
                step, weight = np.int32(steps[t, s]), closeness[t, s]
                other = height[low + step : high + step]
                for p in range(heights.size):
                    slope, best, known = (other[p] - heights[p]) * weight, slopes[p], way[p]
                    way[p] = step if slope > best else known
                    slopes[p] = slope if slope > best else best
    peaks, sizes = np.empty(height.size, np.int32), np.empty(height.size, np.int32)
    first, count = np.zeros(len(starts), np.int64), 0
    for t in range(len(steps)):
        for start in range(starts[t], starts[t + 1]):
            if height[np.uint64(start)] == -np.inf:
                continue
            p = start
            while basins[np.uint64(p)] < 0 and uphill[np.uint64(p)]:
                p += uphill[np.uint64(p)]
            if basins[p] < 0:
                basins[p], peaks[count], sizes[count] = count, p, 0
                count += 1
            basin, p = basins[p], start
            sizes[np.uint32(basin)] += 1
            while basins[np.uint64(p)] < 0:
                basins[np.uint64(p)] = basin
                p += uphill[np.uint64(p)]
        first[t + 1] = count
    return peaks[:count], sizes[:count], first


@kernel
def find_faces(starts: np.ndarray, steps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Rows of patch, two adjacent pixels of different labels, and the direction. -1 is no label."""
    flags, count = np.zeros(labels.size, np.int32), 0
    for t in range(len(steps)):
        low, high = starts[t], starts[t + 1] - steps[t, -2]
        clump_labels, marks = labels[low:high], flags[low:high]
        for s in range(0, steps.shape[1], 2):
            other = labels[low + steps[t, s] : high + steps[t, s]]
            for p in range(clump_labels.size):
                marks[p] += (clump_labels[p] != other[p]) & ((clump_labels[p] | other[p]) >= 0)
    for p in range(flags.size):
        count += flags[p]
    faces, n = np.empty((count, 4), np.int64), 0
    for t in range(len(steps)):
        for p in range(starts[t], starts[t + 1]):
            if flags[np.uint64(p)]:
                for s in range(0, steps.shape[1], 2):
                    q = p + steps[t, s]
                    if labels[q] >= 0 and labels[q] != labels[p]:
                        faces[n, 0], faces[n, 1], faces[n, 2], faces[n, 3] = t, p, q, s // 2
                        n += 1
    return faces


@kernel
def _drained(
    first: np.ndarray, second: np.ndarray, saddles: np.ndarray, peaks: np.ndarray
) -> np.ndarray:
    """For each basin, the highest one that it drains into. The pairs come highest saddle first."""
    parent = np.arange(len(peaks))
    for i in range(len(saddles)):
        a, b = find_root(parent, np.int64(first[i])), find_root(parent, np.int64(second[i]))
        if peaks[a] < peaks[b]:
            a, b = b, a
        if peaks[b] - saddles[i] < SHALLOWEST:
            parent[b] = a
    for basin in range(len(peaks)):
        parent[basin] = find_root(parent, basin)
    return parent


@kernel
def _renumber(labels: np.ndarray, numbers: np.ndarray) -> None:
    for p in range(labels.size):
        labels[p] = numbers[np.uint64(labels[p] + 1)]


def _absorb(patches: Patches, walls: np.ndarray, fragments: np.ndarray) -> None:
    """Let fragments grow over unlabelled pixels, a layer at a time; walls go to their own side."""
    waiting = np.flatnonzero(patches.inside.view(bool) & (fragments < 0))
    found = fragments[waiting + walls[waiting]]
    while True:
        fragments[waiting], waiting = found, waiting[found < 0]
        around = fragments[waiting[:, None] + patches.steps[patches.owners(waiting)]]
        found = around[np.arange(len(waiting)), (around >= 0).argmax(axis=1)]
        if (found < 0).all():
            return
