"""Find how many planes of a stack a typical cell spans.

The voxel size does not tell: cells on glass are flat, a lens draws them out along z, and many
files have none.
"""

import numpy as np
from scipy import ndimage

from demarcate.models.resizing import resized

_BLOCKS = 8
"""The stack is shrunk to this many pixels a diameter."""

_LONGEST = 2.5
"""Cells are at most this many times as deep as the voxel size would make a sphere."""

_STRUCTURE = 1.1
"""Noise differs as much between near pixels as between far ones; cells by this factor more."""


def cell_depth(planes: np.ndarray, diameter: float, sphere: float) -> float:
    """The depth in planes, from how far along z the image changes as much as across a cell.

    `planes` has axes z, channel, y, x and values of about 1 in the cells, which are `diameter`
    pixels wide. A round one would be `sphere` planes deep, which holds if there is no telling.
    """
    shape = tuple(round(side * _BLOCKS / diameter) for side in planes.shape[2:])
    if len(planes) < 2 or min(shape) < _BLOCKS:
        return sphere
    grey = resized(np.arcsinh(2 * planes.mean(axis=1)), shape)
    grey = grey - ndimage.uniform_filter(grey, 2 * _BLOCKS + 1, axes=(1, 2))
    near, far = ((_change(grey, 1, lag) + _change(grey, 2, lag)) / 2 for lag in (2, 4))
    if not far > _STRUCTURE * near:
        return sphere
    before, scale = 0.0, _BLOCKS / 2
    for lag in range(1, len(grey)):
        change = _change(grey, 0, lag)
        if change >= near:
            return min(scale * (lag - (change - near) / (change - before)), _LONGEST * sphere)
        before = change
    return _LONGEST * sphere


def _change(grey: np.ndarray, axis: int, lag: int) -> float:
    """How much pixels `lag` apart differ."""
    grey = grey.swapaxes(0, axis)
    return float(np.sqrt(np.square(grey[lag:] - grey[:-lag]).mean()))
