"""The size, centre and second moments of labelled objects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.ellipses import Ellipses


class Moments(NamedTuple):
    """Each object's pixel count, and the ellipse with the same first and second moments."""

    pixels: np.ndarray
    ellipses: Ellipses


def as_volume(array: np.ndarray) -> np.ndarray:
    """View a plane as a volume of one slice, so that one kernel serves both."""
    return array[None] if array.ndim == 2 else array


@kernel
def _sums(labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sum offsets from each object's first pixel: small numbers, so the sums are exact."""
    pixels = np.zeros(count, np.int64)
    origin = np.zeros((count, 3))
    first = np.zeros((count, 3))
    second = np.zeros((count, 3, 3))
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                i = labels[z, y, x] - 1
                if not 0 <= i < count:
                    continue
                if pixels[i] == 0:
                    origin[i, 0], origin[i, 1], origin[i, 2] = z, y, x
                pixels[i] += 1
                offset = (z - origin[i, 0], y - origin[i, 1], x - origin[i, 2])
                for a in range(3):
                    first[i, a] += offset[a]
                    for b in range(3):
                        second[i, a, b] += offset[a] * offset[b]
    return pixels, origin, first, second


def moments(
    labels: np.ndarray, count: int, spacing: Sequence[float], origin: Sequence[int] | None = None
) -> Moments:
    """The moments of labels 1 to `count`, with each pixel taken as a filled box.

    If `labels` is a crop, `origin` is the index of its first pixel in the whole image.
    """
    d = labels.ndim
    pixels, anchor, first, second = _sums(as_volume(np.ascontiguousarray(labels, np.int32)), count)
    size = np.maximum(pixels, 1)[:, None]
    mean = first[:, -d:] / size
    covariance = second[:, -d:, -d:] / size[..., None] - mean[:, :, None] * mean[:, None, :]
    corner = 0 if origin is None else np.asarray(origin)
    scale = np.asarray(spacing, float)
    covariance = (covariance + np.eye(d) / 12) * np.outer(scale, scale)
    return Moments(
        pixels, Ellipses.of_uniform((mean + (anchor[:, -d:] + corner)) * scale, covariance)
    )
