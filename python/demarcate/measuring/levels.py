"""The background and the noise of a channel, from a sample that does not depend on chunks."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage

Box = tuple[slice, ...]

_SAMPLE_PIXELS = 2**22
_BOXES_ACROSS = 4
_SMOOTHING = 5
_MAD_TO_SD = 1.4826


class Level(NamedTuple):
    background: float
    noise: float
    """The standard deviation of a pixel."""


def sample_boxes(shape: Sequence[int]) -> list[Box]:
    """All of a small plane or volume, or boxes spread evenly over a large one."""
    if math.prod(shape) <= _SAMPLE_PIXELS:
        return [tuple(slice(0, n) for n in shape)]
    side = round(_SAMPLE_PIXELS ** (1 / len(shape)) / _BOXES_ACROSS)
    spans = []
    for n in shape:
        count = min(_BOXES_ACROSS, max(n // side, 1))
        starts = np.linspace(0, max(n - side, 0), count).astype(int).tolist()
        spans.append([slice(start, min(start + side, n)) for start in starts])
    return list(product(*spans))


def pixel_noise(values: np.ndarray, where: np.ndarray) -> float:
    """From second differences along y and x, which edges and gentle slopes hardly move."""
    rough = np.abs(np.diff(np.diff(values, 2, axis=-1), 2, axis=-2))[where[..., 1:-1, 1:-1]]
    rough = rough[np.isfinite(rough)]
    return _MAD_TO_SD * float(np.median(rough)) / 6 if rough.size else 0.0


def level_of(samples: Sequence[np.ndarray]) -> Level:
    """The background is the darkest peak in the histogram of the smoothed image.

    So it holds where cells cover most of the image, and does not depend on the objects found.
    """
    values = np.stack(samples).astype(np.float32)
    valid = np.isfinite(values)
    signal = valid & (values != 0)
    noise = pixel_noise(values, signal)
    if noise > 0 and values[signal].min() > 3 * noise:
        valid = signal  # noise cannot have made these zeros, so they are padding
    window = (1,) * (values.ndim - 2) + (_SMOOTHING,) * 2
    smooth = ndimage.uniform_filter(np.where(valid, values, 0), window)
    smooth = np.sort(smooth[ndimage.minimum_filter(valid, window)])
    if not smooth.size:
        return Level(math.nan, noise)
    middle = smooth.size // 50
    for _ in range(20):
        reach = smooth[middle] + np.float32(3 * noise / _SMOOTHING)
        middle = int(np.searchsorted(smooth, reach, "right")) // 2
    return Level(float(smooth[middle]), noise)
