"""A layout of cells, with the maps that their pictures are painted from."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from demarcate.teaching.batches import log_uniform
from demarcate.teaching.example import typical_diameter
from demarcate.teaching.targets import centres, depths
from training.cells import randomness


class Scene:
    """Lengths are in typical diameters."""

    def __init__(self, rng: Generator, labels: np.ndarray, real: np.ndarray | None = None) -> None:
        self.rng, self.labels = rng, np.ascontiguousarray(labels, np.int32)
        self.real = real
        """A real picture of these cells, around 1 in them if they are bright."""
        self.diameter = typical_diameter(labels[None]) or 20.0
        self.inside = (labels > 0).astype(np.float32)

    def uniform(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def wide(self, low: float, high: float) -> float:
        return log_uniform(self.rng, low, high)

    def maybe(self, share: float) -> bool:
        return bool(self.rng.random() < share)

    def each(self, spread: float) -> np.ndarray:
        """A factor around 1 for each cell, and 0 outside them."""
        factors = np.exp(self.rng.normal(0, spread, self.labels.max() + 1))
        return factors.astype(np.float32)[self.labels] * self.inside

    def some(self, share: float) -> np.ndarray:
        """1 in this share of the cells."""
        return (self.rng.random(self.labels.max() + 1) < share)[self.labels] * self.inside

    def noise(self, low: float, high: float, streaks: bool = False) -> np.ndarray:
        """With a grain between `low` and `high`."""
        grain = self.diameter * self.wide(low, high)
        return randomness.noise(self.rng, self.labels.shape, grain, streaks)

    def texture(self, low: float, high: float, strength: float) -> np.ndarray:
        """A factor around 1, whose contrast is at most `strength`."""
        return np.exp(self.uniform(0.15, 1) * strength * self.noise(low, high))

    def spots(self, low: float, high: float, level: float = 1.5) -> np.ndarray:
        """From 0 to 1; the higher `level`, the fewer."""
        return np.clip(1.5 * (self.noise(low, high) - level), 0, 1)

    def fibres(self) -> np.ndarray:
        """Streaks of unit variance, whose direction changes from place to place."""
        share = 0.5 + 0.5 * np.tanh(2 * self.noise(0.5, 2))
        first, second = (self.noise(0.02, 0.08, streaks=True) for _ in range(2))
        return np.sqrt(share) * first + np.sqrt(1 - share) * second

    def blur(self, values: np.ndarray, low: float, high: float) -> np.ndarray:
        return randomness.blur(values, max(self.diameter * self.wide(low, high), 0.5))

    def slopes(self, low: float, high: float) -> np.ndarray:
        """Of the blurred `dome`, along y and along x: what light from one side shows."""
        return np.stack(np.gradient(self.blur(self.dome, low, high)))

    def rim(self, low: float, high: float) -> np.ndarray:
        """1 along the inside of each cell's edge, falling off over this width."""
        width = max(self.diameter * self.wide(low, high), 0.7)
        return self.inside * np.exp(-np.minimum(((self.depth - 0.5) / width) ** 2, 30))

    @cached_property
    def depth(self) -> np.ndarray:
        """In pixels. The image's edge is not a cell's."""
        pad = round(self.diameter / 2)
        return depths(np.pad(self.labels, pad, "edge"))[pad:-pad, pad:-pad].copy()

    @cached_property
    def _middles(self) -> np.ndarray:
        return centres(self.labels, self.depth)

    @cached_property
    def _radius(self) -> np.ndarray:
        return np.maximum(self.depth[tuple(self._middles.T)], 0.5)[self.labels]

    @cached_property
    def dome(self) -> np.ndarray:
        """A sphere's thickness: 0 at a cell's edge and 1 in its middle."""
        return np.sqrt(1 - np.maximum(1 - self.depth / self._radius, 0) ** 2)

    @cached_property
    def from_nucleus(self) -> np.ndarray:
        """Under 1 in each cell's nucleus, and rising away from it."""
        middles, radius = self._middles, self._radius
        cells = len(middles)
        y, x = np.indices(radius.shape, np.float32) - middles.T.astype(np.float32).take(
            self.labels, 1
        )
        shift = (
            0.15 * self.rng.standard_normal((2, cells), np.float32).take(self.labels, 1) * radius
        )
        y, x = y - shift[0], x - shift[1]
        angle = np.pi * self.rng.random(cells, np.float32)
        cos, sin = np.cos(angle)[self.labels], np.sin(angle)[self.labels]
        long = (1 + self.rng.random(cells, np.float32) / 4)[self.labels]
        distance = np.hypot((y * cos + x * sin) / long, (x * cos - y * sin) * long)
        distance /= radius * self.uniform(0.45, 0.75)
        return np.where(self.depth > 1, distance, np.maximum(distance, 1.01)).astype(np.float32)

    @cached_property
    def nucleus(self) -> np.ndarray:
        return (self.from_nucleus < 1) * self.inside

    def around(self, low: float, high: float) -> "Scene":
        """The cells of which these objects would be the nuclei."""
        distance, nearest = ndimage.distance_transform_edt(self.labels == 0, return_indices=True)
        reach = self.diameter * self.wide(low, high) * self.texture(0.3, 0.8, 0.5)
        return Scene(self.rng, self.labels[tuple(nearest)] * (distance < reach))

    def recorded(self, image: np.ndarray, low: float, high: float) -> np.ndarray:
        """Through a lens, and with noise of this share of the picture's contrast."""
        image = self.blur(image, 0.012, 0.05)
        contrast = float(image.std(axis=(-2, -1)).max()) or 1.0
        return image + self.wide(low, high) * contrast * randomness.white(self.rng, image.shape)
