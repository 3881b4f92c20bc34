"""Rings around nuclei. Ties go to the lower label, so chunks change nothing."""

import math
from collections.abc import Sequence

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.parallel import kernel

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


def grow_rings(labels: np.ndarray, width: float, spacing: Sequence[float]) -> np.ndarray:
    """Give every free pixel within `width` of an object to the nearest one.

    Squared distances add up axis by axis, so the time grows with the width, not with its square.
    """
    reach, steps = ring_reach(width, spacing), np.divide(spacing, spacing[-1])
    grown, squares = labels, np.where(labels > 0, np.float32(0), np.float32(np.inf))
    limit = (width / spacing[-1]) ** 2 * (1 + 1e-6)
    for axis, length in enumerate(labels.shape):
        lines = (math.prod(labels.shape[:axis]), length, -1)
        costs = np.square(np.arange(reach[axis] + 1) * steps[axis]).astype(np.float32)
        grown, squares = _spread(grown.reshape(lines), squares.reshape(lines), costs, limit)
    return grown.reshape(labels.shape)


@kernel
def _spread(
    labels: np.ndarray, squares: np.ndarray, costs: np.ndarray, limit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Along axis 1, as far as the next object. `costs` are the squares of each number of steps."""
    grown, nearest = labels.copy(), squares.copy()
    for i, start, k in np.ndindex(labels.shape):
        label = labels[i, start, k]
        for sign in (-1, 1):
            for step in range(1, len(costs) if label else 0):
                j, square = start + sign * step, squares[i, start, k] + costs[step]
                if square > limit or not 0 <= j < labels.shape[1] or squares[i, j, k] == 0:
                    break
                if (square, label) < (nearest[i, j, k], grown[i, j, k]):
                    nearest[i, j, k], grown[i, j, k] = square, label
    return grown, nearest
