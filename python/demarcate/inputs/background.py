"""Masks whose background is not just zero, and masks with values that are no objects."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import skimage
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.inputs.masks import is_binary, is_mask

_CLEAR_MAJORITY = 2 / 3
_FEW_PIECES = 3
"""A value in fewer pieces may be one object's label."""
_WIDEST_FRAME = 8
_NARROWEST_GAP, _SMALLEST_CELL = 3, 20
"""In pixels: the mean width of gaps, and the area of one, below which they show no shape."""
_CONVEX = 0.88
"""The share of its convex hull that a cell fills, and a gap between cells does not."""
INVERTED = (
    "The mask looks inverted: one object fills the image up to its border, and its holes are "
    "shaped like cells. If the holes are your objects, set 'invert'. If the mask is right, give "
    "it as a binary image, with its objects' value, such as 255, as 'threshold'."
)
PERHAPS_INVERTED = (
    "One clump fills most of the image and its border, and was taken as a sheet of cells. "
    "If the mask is inverted, set 'invert'."
)


class BackgroundValues(NamedTuple):
    """The non-zero values that stand for background. They hold for a whole movie."""

    values: tuple[float, ...] = ()
    notes: tuple[str, ...] = ()

    def apply(self, mask: np.ndarray) -> np.ndarray:
        """The mask, or any part of it, with zero as its background."""
        for value in self.values:
            mask = mask * (mask != value)
        return mask


def find_background(
    samples: Iterable[np.ndarray], name: Callable[[float], str] = "{:g}".format
) -> BackgroundValues:
    """From the first of these planes or volumes that is not flat. `name` words a value.

    Raises
    ------
    InputError
        If it cannot be told which values are the objects.
    """
    has_zero = False
    for mask in samples:
        low, high = mask.min(), mask.max()
        has_zero |= low == 0
        if low != high:
            break
    else:
        return BackgroundValues()
    if not (low >= 0 and np.isfinite(high)):
        return BackgroundValues()
    first = BackgroundValues() if has_zero or not is_mask(mask) else _background(mask, name)
    if mask.dtype != bool and (pair := _two_values(mask := first.apply(mask))):
        second = _second_value(mask, pair, name)
        return BackgroundValues(first.values + second.values, first.notes + second.notes)
    return first


def check_no_frame(mask: np.ndarray) -> None:
    """Refuse a mask with a line drawn around it, as figures and screenshots have."""
    plane = mask.reshape(-1, *mask.shape[-2:])[0]
    for width in range(min(_WIDEST_FRAME, min(plane.shape) // 32) + 1):
        inner = plane[width : len(plane) - width, width : plane.shape[1] - width]
        share = np.mean(_edge(inner) == plane[0, 0]) if plane[0, 0] else 0
        if share < 1:
            if width and share < 0.5:
                raise InputError(
                    f"The mask has a frame of the value {plane[0, 0]:g}, {width} px wide, along "
                    "all four edges, which would join the objects that touch it. Crop it off."
                )
            return


def check_upright(samples: Iterable[np.ndarray]) -> list[str]:
    """Refuse a mask that looks inverted, by the first of these samples that is not flat.

    A confluent sheet fills the image too, but its gaps are pointed or ragged. It gets a note.
    """
    mask = next((sample for sample in samples if sample.min() != sample.max()), None)
    if mask is None or np.mean(_edge(mask) != 0) <= 1 / 3 or not is_binary(mask):
        return []
    inside = min(mask.reshape(-1, *mask.shape[-2:]), key=np.count_nonzero) != 0
    clumps = ndimage.label(inside, np.ones((3, 3)))[0]
    if np.bincount(clumps[inside]).max(initial=0) <= 0.4 * inside.size:
        return []
    if _gaps_look_like_cells(inside):
        raise InputError(INVERTED)
    return [PERHAPS_INVERTED]


def _gaps_look_like_cells(inside: np.ndarray) -> bool:
    """Cells are convex, and where they meet, the sharp corners of their outline point inwards."""
    around = ndimage.gaussian_filter(inside.astype(np.float32), 2.5)
    bends = np.concatenate(
        [(a[1:] + a[:-1])[m[1:] != m[:-1]] for a, m in ((around, inside), (around.T, inside.T))]
    )
    if (~inside).sum() <= _NARROWEST_GAP * len(bends) / 2:
        return False
    inwards = np.mean((bends - bends.mean()) ** 3) / (bends.std() + 0.01) ** 3
    holes = ndimage.binary_fill_holes(inside) & ~inside
    if 4 * holes.sum() <= (~inside).sum():
        return bool(inwards < -0.5)
    every = skimage.measure.regionprops(ndimage.label(holes)[0])
    large = [hole for hole in every if hole.area >= _SMALLEST_CELL]
    votes = sum(np.sqrt(hole.area) * np.sign(hole.solidity - _CONVEX) for hole in large)
    return bool(inwards < 0.1 or votes > 0)


def _edge(mask: np.ndarray) -> np.ndarray:
    sides = mask[..., 0, :], mask[..., -1, :], mask[..., 0], mask[..., -1]
    return np.concatenate([side.ravel() for side in sides])


def _pieces(inside: np.ndarray) -> int:
    return int(ndimage.label(inside, np.ones((3,) * inside.ndim))[1])


def _background(mask: np.ndarray, name: Callable[[float], str]) -> BackgroundValues:
    """Where no pixel is zero: the value that lies around the others, if there is one."""
    values, counts = np.unique(_edge(mask), return_counts=True)
    value, share = values[counts.argmax()].item(), counts.max() / counts.sum()
    if share < _CLEAR_MAJORITY:
        values, areas = np.unique(mask, return_counts=True)
        if len(values) == 2:
            pieces = [_pieces(mask == each) for each in values]
            if max(pieces) < _FEW_PIECES:
                return BackgroundValues()
            if max(pieces) < _FEW_PIECES * min(pieces) or value != values[np.argmin(pieces)]:
                low, high = map(name, values.tolist())
                raise InputError(
                    f"The mask holds the values {low} and {high}, and either could be the "
                    f"background. In split, set 'threshold' to {high} if that marks the objects, "
                    f"with 'invert' if {low} does. In Python, give mask == value."
                )
        elif value != values[areas.argmax()] or areas.max() < 5 * np.sort(areas)[-2]:
            return BackgroundValues()  # a sheet of labels with no background
    note = f"No pixel is 0, so {name(value)}, which lies around the rest, was taken as background."
    return BackgroundValues((value,), (note,))


def _two_values(mask: np.ndarray) -> tuple[float, float] | None:
    """The lower and the higher, if the mask has exactly two values beside zero."""
    high = mask.max()
    others = mask[(mask != high) & (mask != 0)]
    return (others[0].item(), high.item()) if len(others) and (others == others[0]).all() else None


def _second_value(
    mask: np.ndarray, pair: tuple[float, float], name: Callable[[float], str]
) -> BackgroundValues:
    """Two values are two labels or classes, unless one is dust or the rim of the other."""
    low, high = pair
    for value, other in (pair, pair[::-1]):
        at_value, others = mask == value, mask == other
        pieces = _pieces(at_value)
        is_dust = pieces >= _FEW_PIECES and 2 * pieces >= at_value.sum() < others.sum() / 10
        if is_dust and value < other / 16:
            return BackgroundValues(
                (value,), (f"Stray pixels of {name(value)} were taken as background.",)
            )
        around = ndimage.binary_dilation(others) & ~others
        is_rim = at_value[around].mean() > _CLEAR_MAJORITY and _pieces(others) >= _FEW_PIECES
        if is_dust or is_rim:
            how = "lies in specks" if is_dust else f"lies around {name(other)}"
            raise InputError(
                f"The mask holds the values {name(low)} and {name(high)}, and {name(value)} {how}, "
                f"so it is no label. Set 'threshold' to {name(low)} to take both as objects, or to "
                f"{name(high)} to take only that. In Python, give mask > 0 or mask == value."
            )
    return BackgroundValues()
