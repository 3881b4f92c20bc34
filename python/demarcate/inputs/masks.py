"""What an array must be to count as a mask."""

from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.geometry.clumps import find_clumps

NOT_A_MASK = (
    "This is a grey or colour image, not a mask or a label image. "
    "Set a threshold, or use segment (Segment Cells...), which finds one."
)
_FEW_STEPS = 32
"""Up to this many steps between non-zero values are too few to tell grey levels from labels."""


class NotAMask(InputError):
    """The array holds grey levels."""


def as_regions(mask: np.ndarray, invert: bool = False) -> np.ndarray:
    """A mask as a C-ordered bool array, or a label image as int32. Non-zero is foreground."""
    if mask.dtype.kind == "f" and not np.isfinite(mask).all():
        raise InputError("The mask holds NaN or infinity. Replace those pixels with 0.")
    if is_binary(mask):
        mask = mask.view(np.uint8) if mask.dtype == bool else mask  # far quicker to compare
        return np.ascontiguousarray(mask == 0 if invert else mask != 0)
    if not _is_labelled(mask):
        raise NotAMask(NOT_A_MASK)
    if invert:
        raise InputError("A label image cannot be inverted. Leave 'invert' out.")
    if mask.max() > np.iinfo(np.int32).max:
        mask = np.searchsorted(np.union1d(mask, np.zeros(1, mask.dtype)), mask)
    return np.array(mask, np.int32, order="C")


def packed(colours: np.ndarray) -> np.ndarray:
    """One value for each colour of (3, ...) red, green and blue. A grey keeps its own."""
    red, green, blue = colours
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red
    red, green, blue = colours.astype(np.int64)
    return red + ((red ^ green) << 16) + ((red ^ blue) << 32)


def colour_name(value: float) -> str:
    """A `packed` colour, for messages."""
    red, green, blue = (int(value) >> shift & 0xFFFF for shift in (0, 16, 32))
    return f"RGB ({red}, {red ^ green}, {red ^ blue})" if green or blue else str(red)


def is_mask(array: np.ndarray) -> bool:
    """Whether a plane or volume is a mask or a label image, and not grey levels."""
    return is_binary(array) or _is_labelled(array)


def is_binary(array: np.ndarray) -> bool:
    """Whether it has no more than one value beside zero."""
    if array.dtype == bool:
        return True
    level = array.max() or array.min()
    return bool(level == 0 or np.count_nonzero(array) == np.count_nonzero(array == level))


def _is_labelled(array: np.ndarray) -> bool:
    """Labels are whole numbers in flat patches; grey levels break into specks and recur."""
    if array.min() < 0 or (array.dtype.kind == "f" and (array != np.rint(array)).any()):
        return False
    planes = array.reshape(-1, *array.shape[-2:])
    pairs = np.array([_neighbour_pairs(plane) for plane in planes])
    equal, steps = pairs.sum(axis=0)
    if steps <= _FEW_STEPS:
        return True
    if steps > equal:
        return False
    roughest = pairs[:, 1].argmax()
    return not _is_speckled(planes[roughest], rough=steps > equal / 4)


def _neighbour_pairs(plane: np.ndarray) -> tuple[int, int]:
    """How many pairs of non-zero neighbours are equal, and how many differ."""
    inside = plane != 0
    equal = total = 0
    for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        both = inside[a] & inside[b]
        total += int(np.count_nonzero(both))
        equal += int(np.count_nonzero(both & (plane[a] == plane[b])))
    return equal, total - equal


def _is_speckled(plane: np.ndarray, rough: bool) -> bool:
    """Whether the patches that touch another are mostly specks or, if `rough`, repeat values."""
    found = find_clumps(plane.astype(np.int64).astype(np.int32))
    patches = found.labels()
    left, right = patches[:, :-1], patches[:, 1:]
    step = (left != right) & (left > 0) & (right > 0)
    touching = np.union1d(left[step], right[step])
    if len(touching) <= _FEW_STEPS:
        return False
    specks = np.median(found.sizes[touching - 1]) <= 3
    return bool(specks or (rough and len(touching) > 4 * len(np.unique(plane))))


def threshold_range(threshold: Any, dark: bool = False) -> tuple[float, float]:
    """Its lowest and highest value. A single one is its start or, if `dark`, its end."""
    try:
        ends = np.array(threshold, float)
    except (TypeError, ValueError):
        ends = np.array(np.nan)
    if ends.ndim == 0:
        ends = np.array([-np.inf, ends] if dark else [ends, np.inf])
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError(f"threshold must be a number or (lowest, highest), but is {threshold!r}.")
    return float(ends[0]), float(ends[1])
