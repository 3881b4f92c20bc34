"""The shapes of simulated cells: ellipses, or the outlines of real nuclei."""

from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.geometry.ellipses import unit_ball
from training.cells.datasets import DATASETS, pairs


class Template(NamedTuple):
    """A shape as large as the unit ball. Its depth is 1 at the core and negative outside."""

    depth: Callable[[np.ndarray], np.ndarray]
    reach: float


def ellipse(d: int, aspect: float, rng: np.random.Generator) -> Template:
    stretch = rng.uniform(0, np.log(aspect), d)
    radii = np.exp(stretch - stretch.mean())
    return Template(lambda points: 1 - np.linalg.norm(points / radii, axis=-1), radii.max())


def _traced(mask: np.ndarray, spacing: np.ndarray) -> Template:
    mask = np.pad(mask, 2)
    depth = ndimage.distance_transform_edt(mask, spacing)
    depth = np.where(mask, depth, -ndimage.distance_transform_edt(~mask, spacing)) / depth.max()
    pixels = np.argwhere(mask)
    centre = pixels.mean(0)
    scale = (len(pixels) * spacing.prod() / unit_ball(mask.ndim)) ** (1 / mask.ndim) / spacing

    def at(points: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(depth, (points * scale + centre).T, order=1, cval=-1)

    return Template(at, np.linalg.norm((np.abs(pixels - centre) + 1) / scale, axis=1).max())


@cache
def nuclei(data: Path, name: str, quarter: int) -> tuple[Template, ...]:
    """The whole, lone nuclei in one quarter, from 0 to 3, of a set's training images."""
    outlines = []
    spacing = np.array(DATASETS[name].spacing or (1.0, 1.0))
    for _, labels in islice(pairs(data / "cells", name, "train"), quarter, None, 4):
        padded = np.pad(labels.astype(np.int32), 1, constant_values=-1)
        for label, box in list(enumerate(ndimage.find_objects(labels), 1))[::3]:
            if box is not None:
                crop = padded[tuple(slice(s.start, s.stop + 2) for s in box)]
                mask = crop == label
                alone = not crop[ndimage.binary_dilation(mask) & ~mask].any()
                if alone and mask.sum() >= 100 and ndimage.label(mask)[1] == 1:
                    outlines.append(_traced(mask, spacing))
    return tuple(outlines)
