"""A labelled image to learn from, and turned and resized crops of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from demarcate.models.depth import cell_depth
from demarcate.models.intensity import with_neighbours
from demarcate.models.network import DIAMETER
from demarcate.models.resizing import halved

UNKNOWN = -1
"""The label of pixels that nobody has looked at."""


@dataclass(frozen=True)
class Crop:
    planes: np.ndarray
    """float32, with axes plane, channel, y, x: see `network_inputs`."""
    labels: np.ndarray
    mirrored: np.ndarray
    """The pixels beyond the image's edge, which repeat those within it."""
    rise: np.ndarray
    """For each label, from -1 to 1, how far along z its centre is; NaN if that is not known."""


@dataclass(frozen=True, eq=False)
class Example:
    image: np.ndarray
    """float32, with axes z, channel, y, x. There are one to three channels."""
    labels: np.ndarray
    """int32, with axes z, y, x."""
    nuclei: bool | None = None
    """Whether the objects are nuclei, if that is known."""
    z_step: float = 1.0
    """The distance between planes, in pixels."""

    @cached_property
    def diameter(self) -> float | None:
        return typical_diameter(self.labels)

    @cached_property
    def _depth(self) -> float:
        diameter = self.diameter or DIAMETER
        return cell_depth(self.image, diameter, diameter / self.z_step)

    @cached_property
    def _boxes(self) -> np.ndarray:
        """For each label from 0: its first and last z, y and x, or -1 if it is not used."""
        found = [None, *ndimage.find_objects(np.maximum(self.labels, 0))]
        return np.array(
            [[(s.start, s.stop - 1) for s in b] if b else [(-1, -1)] * 3 for b in found]
        )

    @cached_property
    def _known(self) -> np.ndarray:
        """The planes that have been looked at."""
        return np.flatnonzero((self.labels != UNKNOWN).any(axis=(1, 2)))

    @cached_property
    def _pyramid(self) -> list[np.ndarray]:
        levels = [self.image]
        while min(levels[-1].shape[2:]) >= 16:
            levels.append(halved(levels[-1]))
        return levels

    def crop(self, rng: Generator, scale: float, side: int, bend: np.ndarray | float = 0) -> Crop:
        """A square of the image enlarged by `scale`, each pixel moved by `bend` along y and x.

        Most squares are near an object.
        """
        depth, *shape = self.labels.shape
        centre = rng.uniform(0, self.labels.shape)
        used = np.flatnonzero(self._boxes[:, 0, 0] >= 0)
        reach = side / 2 / scale
        if len(used) and rng.random() < 0.8:
            first, last = self._boxes[rng.choice(used)].T
            centre = rng.uniform(first - (1, reach, reach), last + np.array((2, reach, reach)))
        z = int(self._known[np.abs(self._known + 0.5 - centre[0]).argmin()])
        margin = np.minimum(reach, np.divide(shape, 2))
        centre = np.clip(centre[1:], margin, shape - margin)

        angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        squeeze = np.exp(rng.uniform(-0.15, 0.15))
        matrix = turn * (squeeze, rng.choice((-1, 1)) / squeeze) / scale

        v, u = np.indices((side, side), np.float32) + (0.5 - side / 2) + bend
        rows = np.column_stack([centre, matrix]).tolist()
        places = np.stack([middle + a * v + b * u for middle, a, b in rows], dtype=np.float32)

        level = int(np.clip(np.log2(1 / scale) + 0.4, 0, len(self._pyramid) - 1))
        direction = int(rng.choice((-1, 1)))
        reach = self._depth * np.exp(rng.uniform(-0.5, 0.5))
        stack = self._pyramid[level][::direction]
        near = with_neighbours(stack, z if direction > 0 else depth - 1 - z, reach)
        planes = _interpolated(near.copy(), places / 2**level)
        first, last = self._boxes[:, 0].T
        rise = direction * ((first + last) / 2 - z) / ((last - first + 1) / 2)
        if len(self._known) < depth:
            rise[:] = np.nan
        pixels, sides = np.floor(places).astype(np.int32), np.array(shape, np.int32)[:, None, None]
        within = np.minimum(pixels % (2 * sides), ~pixels % (2 * sides))
        return Crop(planes, self.labels[z, *within], (within != pixels).any(axis=0), rise)


def typical_diameter(labels: Iterable[np.ndarray]) -> float | None:
    """The median width of the objects' sections in the planes, in which specks count little."""
    areas = np.concatenate([np.bincount(plane[plane > 0]) for plane in labels])
    widths = np.sort(2 * np.sqrt(areas[areas > 0] / np.pi))
    total = np.cumsum(widths)
    return float(widths[np.searchsorted(total, total[-1] / 2)]) if len(widths) else None


def _interpolated(planes: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The values at `places`, which holds a y and an x for each pixel of the crop."""
    import torch

    (y, x), (height, width) = places, planes.shape[2:]
    grid = torch.from_numpy(np.dstack([x / width, y / height]) * 2 - 1)
    crops, grids = torch.from_numpy(planes), grid.expand(len(planes), *grid.shape)
    return torch.nn.functional.grid_sample(crops, grids, "bilinear", "reflection", False).numpy()
