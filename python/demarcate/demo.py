"""A simulated field of touching nuclei, for the demo, the tutorial and warming up."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.core.image import Calibration, Image

_CLUMP_SIZES = (2, 1, 3, 2, 4, 1, 2, 3, 1, 2, 5, 2)
_CELL = 150


class Demo(NamedTuple):
    """A mask, the grey image behind it, and the true labels."""

    mask: Image
    image: Image
    truth: np.ndarray


def demo_scene(seed: int = 0) -> Demo:
    """Twelve clumps of one to five oval nuclei."""
    rng = np.random.default_rng(seed)
    tiles = [_clump(rng, size) for size in _CLUMP_SIZES]
    before = np.cumsum([0, *_CLUMP_SIZES])
    tiles = [np.where(tile > 0, tile + n, 0) for tile, n in zip(tiles, before, strict=False)]
    truth = np.block([tiles[row : row + 4] for row in (0, 4, 8)])
    brightness = np.append(0, rng.uniform(110, 190, truth.max()))[truth]
    texture = 1 + 0.6 * ndimage.gaussian_filter(rng.normal(size=truth.shape), 2)
    grey = ndimage.gaussian_filter(brightness * texture, 1) + rng.normal(15, 3, truth.shape)

    def as_image(plane: np.ndarray, name: str) -> Image:
        pixels = plane.clip(0, 255).astype(np.uint8)[None, None, None]
        return Image(pixels, name, Calibration(1.0, 0.4, 0.4, "µm"))

    return Demo(as_image(255 * (truth > 0), "demo-mask"), as_image(grey, "demo-image"), truth)


def _clump(rng: np.random.Generator, size: int) -> np.ndarray:
    """Ovals that overlap a little. Each pixel goes to the one that it lies deepest in."""
    y, x = np.mgrid[:_CELL, :_CELL] - _CELL / 2
    depths: list[np.ndarray] = []
    while len(depths) < size:
        dy, dx = rng.normal(0, 22 if depths else 6, 2).clip(-48, 48)
        angle, long, short = rng.uniform(0, np.pi), rng.uniform(18, 24), rng.uniform(12, 15)
        along = (x - dx) * np.cos(angle) + (y - dy) * np.sin(angle)
        across = (y - dy) * np.cos(angle) - (x - dx) * np.sin(angle)
        depth = 1 - np.hypot(along / long, across / short)
        if not depths or 0.08 < (np.max(depths, axis=0) > 0)[depth > 0].mean() < 0.2:
            depths.append(depth)
    return np.argmax([np.zeros_like(x), *depths], axis=0)
