"""Cells of known types, with a DNA stain and markers."""

import numpy as np
from scipy import ndimage

NAMES = ["DAPI", "CD3", "CD8"]
TYPES = np.array([(1, 1), (0, 0), (1, 0), (0, 0)] * 12, bool)


def grid():
    """48 round nuclei, 24 pixels apart, in six rows."""
    disc = np.hypot(*np.mgrid[:24, :24] - 11.5) < 7
    return np.kron(np.arange(1, 49).reshape(6, 8), disc).astype(np.uint16)


def painted(types=TYPES):
    """The channels of `grid`, on a background of 100."""
    rng = np.random.default_rng(0)
    levels = np.pad(np.c_[np.ones(48), types] * rng.normal(300, 15, (48, 1)), ((1, 0), (0, 0)))
    return rng.normal(100 + levels.T[:, grid()], 3).astype(np.uint16)


def phenotypes(types):
    return [f"CD3{'-+'[a]} CD8{'-+'[b]}" for a, b in types.astype(int)]


def spilling(labels, membrane, rng, spill=1):
    """Labels from 1, channels and types. Markers reach `spill` pixels too far, and are blurred.

    Four cells in ten have CD3, and half of those CD8. A `membrane` marker is five times as bright
    on the rim as inside.
    """
    labels = np.searchsorted(np.union1d(labels, 0), labels)
    draw, count = rng.random(labels.max()), labels.max()
    types = np.c_[draw < 0.4, draw < 0.2]
    levels = np.where(np.c_[np.ones(count), types], 200, 8) * rng.lognormal(0, 0.3, (count, 3))
    light = np.pad(levels, ((1, 0), (0, 0))).T[:, labels]
    if membrane:
        light[1:, ndimage.maximum_filter(labels, 5) == ndimage.minimum_filter(labels, 5)] /= 5
    light = ndimage.maximum_filter(light, 2 * spill + 1, axes=(1, 2))
    light = ndimage.gaussian_filter(light, 0.5 + spill / 2, axes=(1, 2))
    return labels, rng.normal(rng.poisson(light + 20) + 100, 3), types
