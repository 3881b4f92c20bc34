"""The foreground that a user's own threshold defines."""

import math

import numpy as np

from demarcate.core.errors import InputError

Threshold = float | tuple[float, float]


def thresholded(values: np.ndarray, threshold: Threshold, dark: bool) -> np.ndarray:
    """The pixels within a range, ends included. One value is its start or, if `dark`, its end."""
    try:
        ends = np.array(threshold, float)
    except (TypeError, ValueError):
        ends = np.array(math.nan)
    if ends.ndim == 0:
        ends = np.array([-math.inf, ends] if dark else [ends, math.inf])
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError(f"threshold must be a number or (lowest, highest), but is {threshold!r}.")
    lowest, highest = ends.tolist()
    with np.errstate(over="ignore"):
        return (values >= lowest) & (values <= highest) & np.isfinite(values)
