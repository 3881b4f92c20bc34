"""Black that was painted into a picture: padding, unscanned tiles, an annotation."""

from itertools import islice

import numpy as np
from scipy.ndimage import binary_dilation

from demarcate.tissue.sample import scattered
from demarcate.tissue.source import Bands, Layer, Rectangle

NOTE = "Black that was painted in, such as padding, has no class. To make it one, scribble on it."

_WINDOWS, _SIDE = 64, 96
_DARK = 1 / 6
"""Of the picture's bright level."""


def find_padding(source: Bands) -> Layer | None:
    """Where there is no padding, if there is some anywhere.

    Padding is one dark colour that recurs exactly and ends sharply, in a picture that has noise.
    A camera's dark pixels scatter, and fluorescence fades into its background, so neither is
    mistaken for it. Nor is what was scribbled on.
    """
    read = [source.stored(window) for window in islice(source.tiles(_SIDE, scattered), _WINDOWS)]
    values = np.hstack([bands[:, ::2, ::2][:, usable[::2, ::2]] for bands, usable in read])
    if not values.size:
        return None
    brightest = values.max(axis=0).astype(float)
    dark = _DARK * float(np.percentile(brightest, 99))
    # The brightest band alone shows whether a colour recurs, and is quicker to count.
    levels, counts = np.unique(brightest, return_counts=True)
    if len(levels) < 16 or levels[0] > dark:
        return None
    level = levels[np.where(levels <= dark, counts, 0).argmax()]
    colour = np.median(values[:, brightest == level], axis=1)
    distance = np.abs(values - colour[:, None]).max(axis=0)
    exact = np.count_nonzero(distance == 0)
    if exact < len(distance) / 500 or exact < 0.8 * np.count_nonzero(distance <= dark):
        return None
    steps = np.hstack([_steps_out(bands, colour, dark / 4) for bands, _ in read])
    if len(steps) and np.median(steps) <= dark:
        return None

    def unpadded(window: Rectangle) -> np.ndarray:
        return ~(np.abs(source.values(window) - colour[:, None, None]) <= dark / 4).all(axis=0)

    if source.scribbles is not None:
        for window in source.tiles(_SIDE):
            marked = source.scribbles(window) != 0
            if marked.any() and not unpadded(window)[marked].all():
                return None
    return unpadded


def _steps_out(bands: np.ndarray, colour: np.ndarray, tolerance: float) -> np.ndarray:
    """How far from `colour` the pixels are that border on it."""
    distance = np.abs(bands - colour[:, None, None]).max(axis=0)
    return distance[binary_dilation(distance <= tolerance) & (distance > tolerance)]
