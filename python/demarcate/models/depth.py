"""How many planes of a stack a typical cell spans, and where each cell ends along z.

The voxel size does not tell: cells on glass are flat, a lens draws them out along z, and many
files have none.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.core.fields import with_margin
from demarcate.models.resizing import resized

_BLOCKS = 8
"""The stack is shrunk to this many pixels a diameter."""

_LONGEST = 2.5
"""Cells are at most this many times as deep as the voxel size would make a sphere."""

_STRUCTURE = 1.1
"""Noise differs as much between near pixels as between far ones; cells by this factor more."""

MARGIN = 3
"""The voxels around a cell that are looked at."""

_FILLED = 2 / 3
"""Of a filled cell's middle section, at least this share is above half its brightness."""

_BLURRED = 0.68
"""The `blur` of a ball that is blurred along z by a third of its radius."""

_SHARP, _GLOWING, _FADING = 1.1, 1.4, 1.6
"""The `excess` of outlines that end where their cells do, the most that slight blur usually gives,
and more than it can give. Then the cells themselves fade, and people draw them by their rims."""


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


class HalfHeight(NamedTuple):
    """A cell that is filled with stain, without the glow that a lens draws above and below it."""

    inside: np.ndarray
    excess: float
    """The volume of its outline over that of `inside`."""
    blur: float
    """The depth of its rim over that of its core, or NaN. Blur takes a ball's from 0.5 to 1."""


def at_half_height(cell: np.ndarray, stain: np.ndarray) -> HalfHeight | None:
    """Of a mask in a box with a margin. None for a cell that is dark, hollow or very uneven."""
    smooth = ndimage.gaussian_filter(stain.astype(np.float32), 1, axes=(1, 2))
    middle = round(np.average(range(len(cell)), weights=cell.sum(axis=(1, 2))))
    section = cell[middle]
    around = ndimage.binary_dilation(section, iterations=MARGIN) & ~section
    if not (around.any() and np.isfinite(smooth).all()):
        return None
    smooth -= (ground := np.quantile(smooth[~cell], 0.1))
    level = np.median(smooth[middle, section])
    if not level > 1.5 * max(np.median(smooth[middle, around]), 0):
        return None
    bright = cell & (smooth >= level / 2)
    bright = ndimage.binary_fill_holes(bright, np.ones((1, 3, 3)))
    if bright[middle].sum() < _FILLED * section.sum():
        return None
    bright[middle] = section
    between = np.maximum.accumulate(bright) & np.maximum.accumulate(bright[::-1])[::-1]
    distance = ndimage.distance_transform_edt(section)
    parts = section & (distance <= max(distance.max() / 4, 1)), distance > distance.max() / 2
    rim, core = (_width(np.median(stain[:, part], axis=1) - ground, middle) for part in parts)
    return HalfHeight(cell & between, cell.sum() / (cell & between).sum(), rim / core)


def _width(profile: np.ndarray, middle: int) -> float:
    """Between the places on either side of `middle` where it first falls below half."""
    width, level = 0.0, profile[middle] / 2
    for side in (profile[middle:], profile[middle::-1]):
        if not (end := int((side < level).argmax())):
            return np.nan
        width += end - (level - side[end]) / (side[end - 1] - side[end])
    return width


def _typical(cells: Sequence[HalfHeight]) -> tuple[float, float]:
    """The median excess and blur. Cells whose ends do not show count as blurred."""
    blurs = [cell.blur for cell in cells if not np.isnan(cell.blur)]
    return float(np.median([cell.excess for cell in cells])), float(np.median(blurs or 1))


def are_lost_in_glow(cells: Sequence[HalfHeight]) -> bool:
    """Whether the image does not tell where these cells end."""
    excess, blur = _typical(cells)
    return excess > _SHARP and not (blur < _BLURRED and excess > _FADING)


def without_glow(labels: np.ndarray, stain: np.ndarray) -> np.ndarray:
    """With the cells of a stack cut back to half their height, if that is where they end."""
    trimmed, cells = labels.copy(), []
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        if tight is None:
            continue
        box = with_margin(tight, MARGIN)
        if half := at_half_height(cell := labels[box] == label, stain[box]):
            trimmed[box][cell & ~half.inside] = 0
            cells.append(half)
    if not cells:
        return labels
    excess, blur = _typical(cells)
    return trimmed if excess < (_GLOWING if blur < _BLURRED else _SHARP) else labels
