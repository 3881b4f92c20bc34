"""Rings around nuclei. Ties go to the lower label, so chunks change nothing."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel
from demarcate.geometry.moments import as_volume

_MOST_RING_PIXELS = 2**17
"""In the disc or ball whose radius is the ring's width."""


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
