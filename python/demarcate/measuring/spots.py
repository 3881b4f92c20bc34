"""Bright foci within objects.

A focus curves down in every direction, which a nucleus's edge does not. So a candidate is a peak,
in place and in scale, of the lesser curvature of the blurred image. A small network tells the foci
from noise, hot pixels and chromatin, by their shape and by the object's other peaks.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy
from scipy import ndimage

from demarcate.core.fields import with_margin
from demarcate.core.perceptron import load_network
from demarcate.measuring.levels import pixel_noise

SHIPPED = Path(__file__).with_name("foci.json")
SPOT_REACH = 14
"""The pixels around an object that are looked at."""
_SCALES = np.array([0.9, 1.3, 1.9, 2.8])
"""Of the blur, in pixels."""
_FAINT, _CONTRAST = 1.5, 0.5
"""A candidate's least height: in standard deviations of the noise, and of the object's level."""
FEATURES = (
    *(f"{curve} at {scale}" for curve in ("lesser", "mean", "blurred") for scale in _SCALES),
    *("level", "noise", "texture", "surroundings", "typical peak", "highest peak"),
    *("pixel", "next pixel", "scale", "typical scale", "peaks", "inside", "area", "depth"),
    *("rank", "higher peak"),
)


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
    found = [Spots(np.zeros(0, int), np.zeros((0, labels.ndim), int), np.zeros(0))]
    for peaks, features in candidates(labels, channel, backgrounds, spacing):
        is_focus = load_network(SHIPPED, FEATURES)(features) > 0
        found.append(Spots(*(each[is_focus] for each in peaks)))
    return Spots(*map(np.concatenate, zip(*found, strict=True)))


def candidates(
    labels: np.ndarray, channel: np.ndarray, backgrounds: np.ndarray, spacing: Sequence[float]
) -> Iterator[tuple[Spots, np.ndarray]]:
    """Of each object that has any, the highest first, and their rows of `FEATURES`."""
    steps = np.divide(spacing, spacing[-1])
    for label, tight in enumerate(ndimage.find_objects(labels), 1):
        box = with_margin(tight, SPOT_REACH)
        values = channel[box].astype(np.float32) - np.float32(backgrounds[label - 1])
        values, inside = np.nan_to_num(values, posinf=0, neginf=0), labels[box] == label
        # Foci crowd the object's upper quantiles, so its own level is taken from a lower one.
        level = max(float(np.quantile(values[inside], 0.4)), 1e-4 * float(np.abs(values).max()))
        curves, gains = zip(*(_curvatures(values, scale, steps) for scale in _SCALES), strict=True)
        maps, noise = np.stack(curves, axis=1), pixel_noise(values, inside) * np.array(gains)
        least = np.maximum(_FAINT * noise, _CONTRAST * level).reshape(-1, *[1] * values.ndim)
        is_peak = (maps[0] == ndimage.maximum_filter(maps[0], 3)) & (maps[0] > least) & inside
        if not is_peak.any():
            continue
        order = np.argsort(-maps[0][is_peak], kind="stable")
        peaks, heights = np.argwhere(is_peak)[order], maps[0][is_peak][order].astype(float)
        scales, places, at = peaks[:, 0], peaks[:, 1:], tuple(peaks.T[1:])
        amounts = [
            *maps[:, :, *at].reshape(-1, len(peaks)),
            level,
            noise[scales],
            np.median(np.abs(maps[1][:, inside]), axis=1)[scales],
            np.median(np.abs(maps[1][..., ::2, ::2]).reshape(len(_SCALES), -1), axis=1)[scales],
            np.quantile(heights, 0.5, weights=heights**3, method="inverted_cdf"),
            heights[0],
            values[at],
            ndimage.rank_filter(values, -2, 3, axes=(-2, -1))[at],
        ]
        area = inside.sum(axis=(-2, -1)).max()
        sizes = [
            _SCALES[scales],
            np.average(_SCALES[scales], weights=heights**2),
            heights.sum() / heights[0],
            ndimage.uniform_filter(inside * 1.0, 7, mode="constant", axes=(-2, -1))[at],
            min(area, 5000),
            min(inside.sum() / area, 10),
            np.arange(1, len(peaks) + 1) / inside.sum(),
            _to_higher(places * np.minimum(steps, 1)),
        ]
        columns = [np.arcsinh(np.clip(4 * each / heights, -20, 20)) for each in amounts]
        features = np.column_stack(np.broadcast_arrays(*columns, *map(np.log, sizes)))
        places = places + [side.start for side in box]
        yield Spots(np.full(len(peaks), label), places, heights), features.astype(np.float32)


def _curvatures(values: np.ndarray, scale: float, steps: np.ndarray) -> tuple[np.ndarray, float]:
    """The lesser and the mean, as heights of foci, and the blurred image; the gain for noise."""
    blur = scale / steps
    deep = ndimage.gaussian_filter1d(values, blur[0], 0) if values.ndim == 3 else values
    offsets = np.arange(-int(4 * scale + 1), int(4 * scale + 1) + 1) / scale
    bell = np.exp(-(offsets**2) / 2)
    bell /= bell.sum()
    slope, bend = offsets * bell, (offsets**2 - offsets**2 @ bell) * bell
    yy, xx, xy, blurred = (
        ndimage.correlate1d(ndimage.correlate1d(deep, down, -2), across, -1)
        for down, across in ((bend, bell), (bell, bend), (slope, slope), (bell, bell))
    )
    gain = 4 * float(np.linalg.norm(bend) * np.linalg.norm(bell))
    if values.ndim == 3:
        gain *= float(np.linalg.norm(ndimage.gaussian_filter1d(np.eye(31)[15], blur[0])))
    mean = -2 * (yy + xx)
    return np.stack([mean - 2 * np.hypot(yy - xx, 2 * xy), mean, blurred]), gain


def _to_higher(places: np.ndarray) -> np.ndarray:
    """The distance from each to the nearest of those before it, from 1 to 10."""
    distances, nearest = scipy.spatial.KDTree(places).query(places, 8)
    return distances.min(1, where=nearest < np.arange(len(places))[:, None], initial=10).clip(1)
