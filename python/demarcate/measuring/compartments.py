"""Rings and whole cells around nuclei. Ties go to the lower label, so chunks change nothing."""

import heapq
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel
from demarcate.geometry.moments import as_volume
from demarcate.measuring.levels import Level

CELL_REACH = 150
"""The most pixels that a cell extends from its nucleus."""

_MOST_RING_PIXELS = 2**17
"""In the disc or ball whose radius is the ring's width."""
_BLUR = 1.5
_EDGE_COST = 20.0
"""The pixels of path that cost as much as a change of brightness by a factor of e."""


def ring_reach(width: float, spacing: Sequence[float]) -> np.ndarray:
    """The ring's width in whole pixels along each axis."""
    reach = np.floor(width / np.array(spacing) + 1e-9)
    if not reach.any():
        raise InputError(f"'ring' is {width:g}, less than a pixel, which is {min(spacing):g} wide.")
    if np.prod(2 * reach + 1) > _MOST_RING_PIXELS:
        raise InputError(
            f"'ring' is {width:g}, which is {reach.max():.0f} pixels and too wide. It is in the "
            "image's unit. For the whole cytoplasm, use 'cells'."
        )
    return reach.astype(int)


def _offsets(reach: Sequence[int], spacing: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """Rows of z, y and x within `reach`, and their lengths."""
    grid = np.indices([2 * n + 1 for n in reach]).reshape(len(reach), -1).T - reach
    lengths = np.linalg.norm(grid * spacing, axis=1)
    return np.pad(grid, ((0, 0), (3 - len(reach), 0)))[lengths > 0], lengths[lengths > 0]


def grow_rings(labels: np.ndarray, width: float, spacing: Sequence[float]) -> np.ndarray:
    """Give every free pixel within `width` of an object to the nearest one."""
    offsets, lengths = _offsets(ring_reach(width, spacing).tolist(), spacing)
    near, inside = lengths <= width * (1 + 1e-9), labels > 0
    rim = np.argwhere(as_volume(inside & ~ndimage.binary_erosion(inside, border_value=1)))
    grown = _stamp(as_volume(labels), rim, offsets[near], lengths[near].astype(np.float32))
    return grown.reshape(labels.shape)


@kernel
def _stamp(
    labels: np.ndarray, rim: np.ndarray, offsets: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    grown, nearest = labels.copy(), np.full(labels.shape, np.inf, np.float32)
    depth, height, width = labels.shape
    for p in rim:
        label = labels[p[0], p[1], p[2]]
        for k in range(len(offsets)):
            z, y, x = p[0] + offsets[k, 0], p[1] + offsets[k, 1], p[2] + offsets[k, 2]
            if 0 <= z < depth and 0 <= y < height and 0 <= x < width and not labels[z, y, x]:
                best = nearest[z, y, x]
                if lengths[k] < best or (lengths[k] == best and label < grown[z, y, x]):
                    nearest[z, y, x], grown[z, y, x] = lengths[k], label
    return grown


def grow_cells(
    nuclei: np.ndarray, channel: np.ndarray, level: Level, spacing: Sequence[float]
) -> np.ndarray:
    """Spread each nucleus through the stain, by paths that avoid changes of brightness.

    The method is that of Jones, Carpenter and Golland (2005). A pixel is stained if it stands
    out from the noise, and has at least half the brightness of the pixels next to it.
    """
    steps = np.array(spacing) / min(spacing)
    above = np.nan_to_num(channel.astype(np.float32) - level.background, posinf=0, neginf=0)
    smooth = ndimage.gaussian_filter(above, _BLUR / steps, truncate=3)
    # Blurring spreads a bright cell over its edge, where the pixels themselves are dark.
    stained = (smooth > level.noise) & (ndimage.median_filter(above, 3, axes=(-2, -1)) > smooth / 2)
    brightness = np.log(np.maximum(smooth, np.finfo(np.float32).tiny))
    offsets, lengths = _offsets([1] * nuclei.ndim, steps.tolist())
    inside = nuclei > 0
    rim = inside & ~ndimage.binary_erosion(inside, np.ones((3,) * nuclei.ndim), border_value=1)
    grown = _spread(
        as_volume(nuclei),
        np.argwhere(as_volume(rim)),
        as_volume(stained & ~inside),
        as_volume(brightness),
        offsets,
        lengths,
    )
    return grown.reshape(nuclei.shape)


@kernel
def _spread(
    nuclei: np.ndarray,
    rim: np.ndarray,
    free: np.ndarray,
    brightness: np.ndarray,
    offsets: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """Dijkstra's algorithm from all nuclei at once. The step out of a nucleus is no edge."""
    grown, costs = nuclei.copy(), np.full(nuclei.shape, float(CELL_REACH))
    depth, height, width = nuclei.shape
    heap = [(0.0, nuclei[p[0], p[1], p[2]], p[0], p[1], p[2]) for p in rim]
    heapq.heapify(heap)
    while heap:
        cost, label, pz, py, px = heapq.heappop(heap)
        if cost > costs[pz, py, px] or label != grown[pz, py, px]:
            continue
        for k in range(len(offsets)):
            z, y, x = pz + offsets[k, 0], py + offsets[k, 1], px + offsets[k, 2]
            if 0 <= z < depth and 0 <= y < height and 0 <= x < width and free[z, y, x]:
                change = min(abs(brightness[z, y, x] - brightness[pz, py, px]), 1.0) if cost else 0
                total = cost + np.hypot(lengths[k], _EDGE_COST * change)
                if total < costs[z, y, x] or (total == costs[z, y, x] and label < grown[z, y, x]):
                    costs[z, y, x], grown[z, y, x] = total, label
                    heapq.heappush(heap, (total, label, z, y, x))
    return grown
