"""Bright foci within objects.

A focus curves down in every direction, which a nucleus's edge does not. So the response is the
lesser curvature of the blurred image, and a focus is a peak of it in place and in scale.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.measuring.levels import pixel_noise

_SCALES = np.array([0.9, 1.3, 1.9, 2.8])
"""Of the blur, in pixels."""
SPOT_REACH = 14
"""The pixels around an object that are looked at."""

_RIM = 2
_SIGNIFICANCE = 3.8
"""Standard deviations of the curvature that noise alone gives."""
_CONTRAST = 0.5
"""The least height of a focus, as a share of the object's own level above the background."""
_LONE_PIXEL = 0.2
"""A peak whose brightest neighbour has less than this share of its height is a hot pixel."""


class Spots(NamedTuple):
    parents: np.ndarray
    places: np.ndarray
    """(n, d) pixel indices."""
    heights: np.ndarray
    """Above their surroundings."""


def find_spots(
    labels: np.ndarray, channel: np.ndarray, background: float, spacing: Sequence[float]
) -> Spots:
    """The foci of each object in turn, judged by that object's own noise and brightness."""
    parents, places, heights = [], [], []
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(s.start - SPOT_REACH, 0), s.stop + SPOT_REACH) for s in tight)
        values = np.nan_to_num(channel[box] - np.float32(background), posinf=0, neginf=0)
        for place, height in _foci(values.astype(np.float32), labels[box] == label, spacing):
            parents.append(label)
            places.append(place + [side.start for side in box])
            heights.append(height)
    rows = np.array(places, int).reshape(-1, labels.ndim)
    return Spots(np.array(parents, int), rows, np.array(heights, float))


def _height(values: np.ndarray, scale: float, steps: np.ndarray) -> tuple[np.ndarray, float]:
    """The height that a focus of this scale would have at each pixel, and the gain for noise."""
    blur = scale / steps
    deep = ndimage.gaussian_filter1d(values, blur[0], 0) if values.ndim == 3 else values
    offsets = np.arange(-int(4 * scale + 1), int(4 * scale + 1) + 1) / scale
    bell = np.exp(-(offsets**2) / 2)
    bell /= bell.sum()
    slope, bend = offsets * bell, (offsets**2 - offsets**2 @ bell) * bell

    def filtered(down: np.ndarray, across: np.ndarray) -> np.ndarray:
        return ndimage.correlate1d(ndimage.correlate1d(deep, down, -2), across, -1)

    yy, xx, xy = filtered(bend, bell), filtered(bell, bend), filtered(slope, slope)
    gain = 4 * float(np.linalg.norm(bend) * np.linalg.norm(bell))
    if values.ndim == 3:
        gain *= float(np.linalg.norm(ndimage.gaussian_filter1d(np.eye(31)[15], blur[0])))
    return -2 * (yy + xx + np.hypot(yy - xx, 2 * xy)), gain


def _foci(
    values: np.ndarray, inside: np.ndarray, spacing: Sequence[float]
) -> list[tuple[np.ndarray, float]]:
    steps = np.array(spacing) / spacing[-1]
    # Foci crowd the object's upper quantiles, so its own level is taken from a lower one.
    level = max(float(np.quantile(values[inside], 0.4)), 1e-4 * float(np.abs(values).max()))
    # The rim of a small object curves down too, so the surroundings are raised to its level.
    core = ndimage.minimum_filter(inside, 2 * _RIM + 1, axes=(-2, -1))
    raised = np.where(core, values, np.maximum(values, level))
    maps, gains = zip(*(_height(raised, scale, steps) for scale in _SCALES), strict=True)
    heights = np.stack(maps)
    least = np.maximum(
        _SIGNIFICANCE * pixel_noise(values, inside) * np.array(gains), _CONTRAST * level
    )
    heights *= heights > least.reshape(-1, *[1] * values.ndim)
    peaks = np.argwhere((heights == ndimage.maximum_filter(heights, 3)) & (heights > 0) & inside)
    kept = np.empty((0, 1 + values.ndim), int)
    for peak in peaks[np.argsort(-heights[tuple(peaks.T)], kind="stable")]:
        apart = np.linalg.norm((kept[:, 1:] - peak[1:]) * np.minimum(steps, 1), axis=1)
        near = apart < np.maximum(1.5 * _SCALES[np.maximum(kept[:, 0], peak[0])], 2)
        if not near.any() and not _is_lone(values, peak[1:]):
            kept = np.vstack([kept, peak])
    return [(peak[1:], float(heights[tuple(peak)])) for peak in kept]


def _is_lone(values: np.ndarray, place: np.ndarray) -> bool:
    *depth, y, x = place
    around = np.sort(values[*depth, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3], axis=None)
    base = around[len(around) // 4]
    return bool(around[-2:][0] - base < _LONE_PIXEL * (around[-1] - base))
