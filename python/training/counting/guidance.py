"""Masks of real images, each with the cells that the cell model finds there.

The model has learned from these images, and does worse on other people's. So it sees some of them
with noise, and at a wrong size.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import ndimage

from demarcate.core.fields import Field
from demarcate.geometry.clumps import find_clumps
from demarcate.geometry.ellipses import radius_of
from demarcate.geometry.moments import as_volume
from demarcate.inputs.arrays import as_image
from demarcate.models.model import Model
from demarcate.models.tiles import paint_tiles
from demarcate.splitting.counting.overlay import FoundCells
from demarcate.splitting.guide import Guide, typical_size
from demarcate.splitting.settings import Settings
from training.counting import thresholds
from training.counting.alterations import Rng, cropped, enlargement, flipped, with_mask
from training.counting.simulate import LabelledMask

_SPOILT = 0.2
"""The share of the images that the model is misled about."""


def window(scene: LabelledMask, rng: Rng) -> LabelledMask:
    """A flipped part of the scene, of a size that the model is quick on."""
    side = 420 * enlargement(scene) if scene.mask.ndim == 2 else 90
    return flipped(cropped(scene, [side] * scene.mask.ndim, rng), rng)


def found_cells(scene: LabelledMask, model: Model, rng: Rng) -> FoundCells:
    assert scene.image is not None
    channels = np.moveaxis(scene.image.reshape(*scene.mask.shape, -1), -1, 0).astype(np.float32)
    sizes = np.bincount(scene.truth[scene.mask]) * np.prod(scene.spacing)
    size = np.quantile(sizes, 0.5, weights=np.sqrt(sizes), method="inverted_cdf")
    diameter = 2 * radius_of(size, scene.mask.ndim) * np.exp(rng.normal(0, 0.1))
    if rng.random() < _SPOILT:
        diameter *= np.exp(rng.normal(0, 0.4))
        channels += rng.normal(0, rng.uniform(0, 0.6) * channels.std(), scene.mask.shape)
    field, settings = (
        Field(0, None if channels.ndim == 4 else 0, 0),
        Settings(scene.spacing, diameter=float(diameter)),
    )
    guide = Guide(as_image(channels, 0), field, None, model, settings)
    predictor, labels = guide.predictor(), np.zeros(scene.mask.shape, np.int32)
    find = partial(map, partial(guide.find, predictor))
    confidence, _ = paint_tiles(predictor.tiles(), find, as_volume(labels), 1)
    return FoundCells(labels, confidence, typical_size(predictor))


def masks_of(scene: LabelledMask, bright: bool, rng: Rng) -> Iterator[LabelledMask]:
    """The true mask, and some that a threshold might give. Only `bright` images give real ones."""
    yield scene
    if scene.mask.ndim == 2:  # a blur that leaves no notch between touching cells
        radius = radius_of(scene.mask.sum() / len(np.unique(scene.truth)), 2)
        blurred = ndimage.gaussian_filter(scene.mask * 1.0, radius * rng.uniform(0.3, 0.7))
        yield with_mask(scene, blurred > 0.45)
    if bright:
        for _ in range(2):
            found = thresholds.otsu(scene, rng.uniform(0.6, 1.5), rng.uniform(0.75, 1.1))
            if thresholds.agreement(scene, found) > 0.65:
                yield found
    elif scene.mask.ndim == 2 and (drawn := thresholds.rendered(scene, rng)):
        yield drawn


def touching(scene: LabelledMask) -> int:
    """How many more objects than clumps there are, plus one."""
    return max(len(np.unique(scene.truth)) - len(find_clumps(scene.mask)), 0) * bool(
        scene.mask.any()
    )
