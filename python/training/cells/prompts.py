"""What the network is asked about a crop in training: what to find, clicks, or a mask to divide."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from skimage.filters import threshold_otsu

from demarcate.models.intensity import CELLS, NUCLEI, Levels, Prompts
from demarcate.models.network import DIAMETER
from demarcate.models.resizing import resized
from demarcate.teaching.batches import log_uniform
from demarcate.teaching.example import UNKNOWN, Crop
from demarcate.teaching.targets import depths
from training.cells.example import Example
from training.cells.randomness import blur, noise
from training.cells.variation import varied

_UNASKED, _CLICKED, _MASKED, _BY_SHAPE = 0.4, 0.25, 0.16, 0.4
"""Shares of the crops; the last is of those with a mask."""


def prompted(
    rng: Generator, example: Example, scale: float, outlined: bool
) -> tuple[Crop, Levels, Prompts]:
    """A varied crop, and prompts that its labels answer."""
    crop, levels = varied(rng, example, scale)
    prompts, flat = Prompts(find_for(rng, example)), outlined and len(crop.planes) == 1
    complete = crop.labels.min() != UNKNOWN and crop.labels.any()
    if flat and complete and rng.random() < _MASKED:
        mask, labels = _mask(rng, crop, scale * (example.diameter or DIAMETER))
        crop = replace(crop, labels=labels, rise=np.full(labels.max() + 1, np.nan))
        prompts = prompts._replace(mask=mask)
        if rng.random() < _BY_SHAPE:
            prompts, crop = prompts._replace(find=0), replace(crop, planes=0 * crop.planes)
    if flat and rng.random() < _CLICKED:
        prompts = prompts._replace(clicks=_clicks(rng, crop.labels))
    return crop, levels, prompts


def find_for(rng: Generator, example: Example) -> int:
    """As in `Prompts`. A picture of no cells may be asked for either."""
    if not example.asked and rng.random() < _UNASKED:
        return 0
    if not example.diameter and example.nuclei is None:
        return int(rng.choice((NUCLEI, CELLS)))
    return NUCLEI if example.nuclei else CELLS


def _clicks(rng: Generator, labels: np.ndarray) -> np.ndarray:
    """One well inside each of some cells and, at times, a few on the background."""
    cells = np.maximum(labels, 0)
    depth, flat = depths(cells).ravel(), cells.ravel()
    deepest = np.zeros(flat.max() + 1, np.float32)
    np.maximum.at(deepest, flat, depth)
    inner = rng.permutation(np.flatnonzero((flat > 0) & (2 * depth >= deepest[flat])))
    inside = inner[np.unique(flat[inner], return_index=True)[1]]
    inside = inside[rng.random(len(inside)) < log_uniform(rng, 0.08, 1.6)]
    anywhere = rng.integers(flat.size, size=rng.integers(6) * (rng.random() < 0.4))
    points = np.concatenate([anywhere[labels.flat[anywhere] == 0], inside])
    return np.column_stack([*np.divmod(points, labels.shape[1]), np.where(flat[points], 1, -1)])


def _mask(rng: Generator, crop: Crop, width: float) -> tuple[np.ndarray, np.ndarray]:
    """A mask as a user might draw or threshold it, and the labels stretched over it."""
    true, way = crop.labels > 0, rng.random()
    mask = true if way < 0.25 else _thresholded(rng, crop) if way > 0.5 else None
    if mask is None:
        grain = width * log_uniform(rng, 0.03, 0.2)
        ragged = 0.25 * rng.random() ** 2 * noise(rng, true.shape, grain)
        smooth = blur(true, width * log_uniform(rng, 0.025, 0.1))
        mask = smooth + ragged * np.sqrt(smooth) > rng.uniform(0.2, 0.65)
    soft = mask.astype(np.float32)
    if rng.random() < 0.3:  # the mask of small cells is enlarged for the network
        side = round(len(mask) / rng.uniform(1.2, max(width / 8, 1.3)))
        soft = resized((resized(soft, (side, side)) > 0.5).astype(np.float32), mask.shape)
        mask = soft > 0.5
    elif rng.random() < 0.7:
        soft = blur(soft, 0.5)
    nearest = ndimage.distance_transform_edt(~true, return_distances=False, return_indices=True)
    clumps = ndimage.label(mask, np.ones((3, 3)))[0]
    without_cell = np.bincount(clumps.ravel(), true.ravel()) == 0
    labels = np.where(without_cell[clumps], clumps + crop.labels.max(), crop.labels[*nearest])
    return soft, (labels * mask).astype(np.int32)


def _thresholded(rng: Generator, crop: Crop) -> np.ndarray | None:
    """None if a threshold does not find the cells."""
    true, grey = crop.labels > 0, blur(crop.planes[0].mean(axis=0), rng.uniform(0.5, 1.8))
    grey *= np.sign(grey[true].mean() - grey.mean()) or 1
    found = grey > threshold_otsu(grey[::2, ::2]) + rng.normal(0, 0.15) * grey.std()
    found = ndimage.binary_fill_holes(found) if rng.random() < 0.75 else found
    return found if (found & true).sum() > 0.55 * (found | true).sum() else None
