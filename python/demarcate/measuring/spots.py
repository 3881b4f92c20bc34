"""Bright foci within objects.

A focus curves down in every direction, which a nucleus's edge does not. So the response is the
lesser curvature of the blurred image, and a focus is a peak of it in place and in scale. Curvature
is noisy, so a faint peak is judged by a matched filter, once the clear foci have been subtracted.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.measuring.levels import pixel_noise

_SCALES = np.array([0.9, 1.3, 1.9, 2.8])
"""Of the blur, in pixels."""
SPOT_REACH = 14
"""The pixels around an object that are looked at."""

_RIM = 2
_OUTSIDE = 0.8
"""The share of an object's level to which its surroundings are raised. More would hide the foci
on its dim edge."""
_FAINT, _CLEAR = 1.5, 4.5
"""Standard deviations of the curvature that noise alone gives."""
_MATCHED = 4.3
"""The same for the matched filter."""
_PIXELS_EACH, _PRIOR = 150, 0.18
"""Among many clear foci a faint peak is likelier to be one too. Its limits hold where there is a
focus in this many pixels, and fall with this power of their density."""
_SURROUND = 2.0
"""The blur, in pixels, that gives that filter its local background."""
_CONTRAST, _FAINT_CONTRAST = 0.5, 0.65
"""The least height of a focus, as a share of the object's own level above the background."""
_ROOM = 65
"""In fewer pixels than this for each square of its scale, a wide peak is the object itself."""
_TEXTURE = 3.0
"""Standard deviations of the bumps and pits that are left in an object without its foci."""
_LONE_PIXEL = 0.2
"""A peak whose brightest neighbour has less than this share of its height is a hot pixel."""


class Spots(NamedTuple):
    parents: np.ndarray
    places: np.ndarray
    """(n, d) pixel indices."""
    heights: np.ndarray
    """Above their surroundings."""


def find_spots(
    labels: np.ndarray, channel: np.ndarray, backgrounds: np.ndarray, spacing: Sequence[float]
) -> Spots:
    """The foci of each object in turn, judged by that object's own noise and brightness."""
    parents, places, heights = [], [], []
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = tuple(slice(max(s.start - SPOT_REACH, 0), s.stop + SPOT_REACH) for s in tight)
        values = np.nan_to_num(
            channel[box] - np.float32(backgrounds[label - 1]), posinf=0, neginf=0
        )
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
    # The rim of a small object curves down too, so the surroundings are raised.
    core = ndimage.minimum_filter(inside, 2 * _RIM + 1, axes=(-2, -1))
    raised = np.where(core, values, np.maximum(values, _OUTSIDE * level))
    maps, gains = zip(*(_height(raised, scale, steps) for scale in _SCALES), strict=True)
    heights = np.stack(maps)
    noise = pixel_noise(values, inside)
    spreads = noise * np.array(gains)
    area = inside.sum(axis=(-2, -1)).max()
    least = np.maximum(_FAINT * spreads, _CONTRAST * level)
    least[1:][_ROOM * _SCALES[1:] ** 2 > area] = np.inf
    heights *= heights > least.reshape(-1, *[1] * values.ndim)
    peaks = np.argwhere((heights == ndimage.maximum_filter(heights, 3)) & (heights > 0) & inside)
    peaks = peaks[np.argsort(-heights[tuple(peaks.T)], kind="stable")]
    clear = heights[tuple(peaks.T)] > _CLEAR * spreads[peaks[:, 0]]
    kept = _add_apart(peaks[:0], peaks[clear], values, steps)
    if len(faint := peaks[~clear & (_SCALES[peaks[:, 0]] < _SURROUND)]):
        height, gain = _matched(raised - _drawn(kept, heights, steps), faint, steps)
        density = (len(kept) + 1) * _PIXELS_EACH / area
        limit = np.maximum(_MATCHED * noise * gain, _FAINT_CONTRAST * level)
        likely = height > limit * max(density, 0.1) ** -_PRIOR
        kept = _add_apart(kept, faint[likely], values, steps)
    rest = raised - _drawn(kept, heights, steps)
    for index in np.unique(kept[:, 0]):
        blurred = ndimage.gaussian_filter(rest, _SCALES[index] / steps)
        bumps = ndimage.laplace(blurred, axes=(-2, -1)) * 2 * _SCALES[index] ** 2
        texture = np.median(np.abs(bumps[inside])) / 0.6745
        kept = kept[(kept[:, 0] != index) | (heights[tuple(kept.T)] > _TEXTURE * texture)]
    return [(peak[1:], float(heights[tuple(peak)])) for peak in kept]


def _add_apart(
    kept: np.ndarray, peaks: np.ndarray, values: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Add each peak, a row of scale and place, that is neither part of an earlier one nor hot."""
    for peak in peaks:
        apart = np.linalg.norm((kept[:, 1:] - peak[1:]) * np.minimum(steps, 1), axis=1)
        near = apart < np.maximum(1.5 * _SCALES[np.maximum(kept[:, 0], peak[0])], 2)
        if not near.any() and not _is_lone(values, peak[1:]):
            kept = np.vstack([kept, peak])
    return kept


@lru_cache
def _bell(scale: float, *steps: float) -> np.ndarray:
    """A Gaussian whose sum is 1, in the middle of a box that is the same for every scale."""
    point = np.pad(np.ones([1] * len(steps)), [[int(4 * _SURROUND / s + 1)] * 2 for s in steps])
    return ndimage.gaussian_filter(point, np.divide(scale, steps))


def _drawn(peaks: np.ndarray, heights: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """An image of these foci alone."""
    image = np.zeros_like(heights[0])
    for index in np.unique(peaks[:, 0]):
        at_scale, points = tuple(peaks[peaks[:, 0] == index].T), np.zeros_like(image)
        points[at_scale[1:]] = heights[at_scale] / _bell(_SCALES[index], *steps).max()
        image += ndimage.gaussian_filter(points, _SCALES[index] / steps, mode="constant")
    return image


def _matched(image: np.ndarray, peaks: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each peak's height by a difference of Gaussians, and that filter's gain for noise."""
    found, wide = np.empty((2, len(peaks))), _bell(_SURROUND, *steps)
    background = ndimage.gaussian_filter(image, _SURROUND / steps)
    for index in np.unique(peaks[:, 0]):
        at_scale, bell = peaks[:, 0] == index, _bell(_SCALES[index], *steps)
        response = ndimage.gaussian_filter(image, _SCALES[index] / steps) - background
        found[0, at_scale] = response[tuple(peaks[at_scale, 1:].T)]
        found[1, at_scale] = np.linalg.norm(bell - wide)
        found[:, at_scale] /= ((bell - wide) * bell).sum() / bell.max()
    return found


def _is_lone(values: np.ndarray, place: np.ndarray) -> bool:
    *depth, y, x = place
    around = np.sort(values[*depth, max(y - 2, 0) : y + 3, max(x - 2, 0) : x + 3], axis=None)
    base = around[len(around) // 4]
    return bool(around[-2:][0] - base < _LONE_PIXEL * (around[-1] - base))
