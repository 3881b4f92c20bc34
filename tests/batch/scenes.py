"""Small images for the tests of plates."""

from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage

WAYS = ("out of focus", "saturated", "empty", "mostly debris")


def discs(count, side=96):
    """Labels in rows, 24 pixels apart."""
    labels, (y, x) = np.zeros((side, side), np.uint16), np.mgrid[:side, :side]
    for n in range(count):
        row, column = divmod(n, side // 24)
        labels[np.hypot(y - 12 - 24 * row, x - 12 - 24 * column) <= 7] = n + 1
    return labels


def save(path, pixels, axes="YX", **metadata):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": axes, **metadata})


def spoilt(way, image, labels, rng):
    """A field spoilt in one of the `WAYS`, and the true cells that are left in it."""
    plane, top = image.astype(float), 255 if image.dtype == np.uint8 else 4095
    ground, level = np.median(plane[labels == 0]), np.median(plane[labels > 0])
    noise = np.median(np.abs(np.diff(plane))) / 0.954 * rng.normal(size=plane.shape)
    if way == "out of focus":
        plane = ndimage.gaussian_filter(plane, rng.uniform(2, 5)) + noise
    elif way == "saturated":
        plane *= top / np.percentile(plane[labels > 0], rng.uniform(20, 75))
    else:
        labels, specks = 0 * labels, np.zeros(plane.shape)
        for sigma in (1, 1.5, 2.5) if way == "mostly debris" else ():
            points = (rng.random(plane.shape) < 3e-4) * rng.uniform(0.5, 2, plane.shape)
            specks += 2 * np.pi * sigma**2 * ndimage.gaussian_filter(points, sigma)
        plane = ground + (level - ground) * specks + noise
    return plane.round().clip(0, top).astype(image.dtype), labels
