"""A crop as any laboratory might have taken and saved it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from demarcate.models.intensity import Levels
from demarcate.models.network import BLOCK, DIAMETER
from demarcate.models.resizing import resized
from demarcate.teaching.batches import jittered, log_uniform
from demarcate.teaching.example import Crop
from training.cells import augment
from training.cells.artefacts import ARTEFACTS, debris
from training.cells.example import Example
from training.cells.randomness import contrast, grainy, noise

SIDE = 192
"""Of a crop, in pixels."""
_AS_TAKEN = 0.3


def varied(rng: Generator, example: Example, scale: float) -> tuple[Crop, Levels]:
    """A crop as any laboratory might have taken and saved it. Values start from about 0 to 1."""
    width = min(scale * (example.diameter or DIAMETER), 2 * DIAMETER)
    warp = width * rng.uniform(0.03, 0.15)
    bend = warp * np.stack([noise(rng, (SIDE, SIDE), 8 * warp) for _ in "yx"])
    crop = example.crop(rng, scale, SIDE, bend * (rng.random() < 0.4))
    if len(crop.planes) > 1 and rng.random() < 0.15:  # a section through tissue, seen alone
        crop = replace(crop, planes=crop.planes[:1], rise=np.full_like(crop.rise, np.nan))
    # Blocks from all over the image go along, so that the crop is scaled as the image would be.
    others = np.concatenate(np.split(example.blocks(rng, 4 * SIDE // BLOCK), 4, axis=2), axis=1)
    if rng.random() < _AS_TAKEN:
        levels = jittered(rng, Levels.of([crop.planes[0, :, ::2], others]))
        return replace(crop, planes=levels.scaled(crop.planes)), levels
    others = np.broadcast_to(others, (len(crop.planes), *others.shape))
    both = augment.retoned(rng, np.concatenate([crop.planes, others], axis=2))
    planes, others = augment.lit(rng, both[:, :, :SIDE]), both[:1, :, SIDE:]
    if planes.shape[1] == 1 and rng.random() < 0.1:
        planes, others = augment.tinted(rng, planes), augment.tinted(rng, others)

    # Cells of a few pixels are enlarged for the network, and their noise with them.
    coarse = rng.uniform(1.2, max(width / 3.5, 1.2)) if rng.random() < 0.13 else 1
    planes = resized(planes.astype(np.float32), (round(SIDE / coarse),) * 2)
    if rng.random() < 0.45:
        strength = log_uniform(rng, 0.03, 0.7 / coarse) * contrast(planes)
        shot = rng.random() < 0.5
        planes, others = (grainy(rng, part, strength, shot) for part in (planes, others))
    if rng.random() < 0.15:
        planes = augment.stored(rng, planes, len(planes) == 1 and coarse < 2 and rng.random() < 0.7)
    planes, labels = resized(planes.astype(np.float32), (SIDE, SIDE)), crop.labels

    for artefact, share in ARTEFACTS:
        # With no cells to compare it with, a bright patch is a cell.
        if rng.random() < share and (artefact is not debris or len(np.unique(labels)) > 3):
            labels = np.where(artefact(rng, planes), 0, labels)
    levels = Levels.of([planes[0, :, ::2], others[0]] if rng.random() < 0.8 else [planes[0]])
    levels = jittered(rng, levels)
    return replace(crop, planes=levels.scaled(planes), labels=labels), levels
