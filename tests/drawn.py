"""Drawn cells, and pictures of them. They are not what the networks learned from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from demarcate.geometry.overlaps import Overlaps


def ovals(diameter: float = 24) -> np.ndarray:
    """Labels of nine ovals; the first two touch."""
    y, x = np.mgrid[: round(6.2 * diameter), : round(6.5 * diameter)] / diameter
    centres = [(1.1, 1.3), (1.2, 2.2), (1.2, 5), (3, 1), (3.1, 3.2), (3.2, 5.3)]
    centres += [(5, 1.4), (5.1, 3.3), (5, 5.2)]
    labels = np.zeros(y.shape, np.int32)
    for label, (cy, cx) in enumerate(centres, 1):
        turned = (x - cx + 1j * (y - cy)) * np.exp(0.6j * (label > 2) * label)
        labels[np.hypot(turned.real / 0.47, turned.imag / 0.56) < 1] = label
    return labels


def ellipsoids(depth: int, planes: int) -> np.ndarray:
    """Eighteen cells, 24 pixels wide and `depth` planes deep, in two layers that touch."""
    z, y, x = np.ogrid[:planes, :110, :110]
    labels = np.zeros((planes, 110, 110), np.int32)
    for number, (k, i, j) in enumerate(np.ndindex(2, 3, 3), 1):
        along = (z - (planes - 1) / 2 - (k - 0.5) * depth) / (depth / 2)
        across = np.hypot(y - 20 - 33 * i - 5 * k, x - 20 - 33 * j) / 12
        labels[np.hypot(along, across) < 1] = number
    return labels


def photo(
    labels: np.ndarray,
    brightness: Sequence[float] | None = None,
    blur: Any = 1.0,
    noise: float = 3.0,
) -> np.ndarray:
    """A blurred, noisy picture of labels, with a contrast of 100 on a background of 20."""
    image = 100.0 * (labels > 0) if brightness is None else np.r_[0.0, brightness][labels]
    noisy = np.random.default_rng(0).normal(20, noise, labels.shape)
    return np.asarray(ndimage.gaussian_filter(image, blur) + noisy)


def errors(truth: np.ndarray, labels: np.ndarray, overlap: float = 0.6) -> int:
    """Missed and spurious objects, where a match needs an IoU above `overlap`."""
    return sum(int((~side).sum()) for side in Overlaps.of(truth, labels).matched(overlap))
