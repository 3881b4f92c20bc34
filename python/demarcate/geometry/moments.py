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
def _add_up(labels: np.ndarray, origin: np.ndarray, sums: np.ndarray) -> None:
    """Sum the products of 1 and the offsets from each object's first pixel: small, so exact."""
    for z in range(labels.shape[0]):
        for y in range(labels.shape[1]):
            for x in range(labels.shape[2]):
                i = labels[z, y, x] - 1
                if not 0 <= i < len(sums):
                    continue
                if sums[i, 0, 0] == 0:
                    origin[i, 0], origin[i, 1], origin[i, 2] = z, y, x
                offset = (1.0, z - origin[i, 0], y - origin[i, 1], x - origin[i, 2])
                for a in range(4):
                    for b in range(4):
                        sums[i, a, b] += offset[a] * offset[b]


def moments(
    labels: np.ndarray, count: int, spacing: Sequence[float], origin: Sequence[int] | None = None
) -> Moments:
    """The moments of labels 1 to `count`, with each pixel taken as a filled box.

    If `labels` is a crop, `origin` is the index of its first pixel in the whole image.
    """
    d = labels.ndim
    anchor, sums = np.zeros((count, 3)), np.zeros((count, 4, 4))
    _add_up(as_volume(np.ascontiguousarray(labels, np.int32)), anchor, sums)
    pixels = sums[:, 0, 0].astype(np.int64)
    size = np.maximum(pixels, 1)[:, None]
    mean = sums[:, 0, -d:] / size
    covariance = sums[:, -d:, -d:] / size[..., None] - mean[:, :, None] * mean[:, None, :]
    corner = 0 if origin is None else np.asarray(origin)
    scale = np.asarray(spacing, float)
    covariance = (covariance + np.eye(d) / 12) * np.outer(scale, scale)
    centres = (mean + (anchor[:, -d:] + corner)) * scale
    return Moments(pixels, Ellipses(centres, covariance * (d + 2)))
