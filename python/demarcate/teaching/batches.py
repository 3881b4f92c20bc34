"""Crops with their right answers, as the trainer takes them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from demarcate.models.intensity import Levels, Prompts, network_inputs
from demarcate.models.network import BLOCK, DIAMETER, SIZES, SMALLEST_VIEW
from demarcate.teaching.example import UNKNOWN, Crop, Example
from demarcate.teaching.targets import flows

E = TypeVar("E", bound=Example)

_SPREADS = (0.3, 0.3, 0.7)
"""Of the sizes that are outlined, in octaves."""
_FEW_CLICKS = 5
"""Cells that are clicked among few weigh more."""
_BLANK_SCALES = np.array([(0.07, 0.2), (0.2, 9), (2.5, 9)])


class TrainingBatch(NamedTuple):
    """The first crops are near the working size. Only they have answers for each pixel."""

    inputs: np.ndarray
    pixels: np.ndarray
    """The network's `OUTPUTS`, with 0 or 1 for a cell, and then each pixel's weight."""
    cover: np.ndarray
    """For each block: the share that cells cover, and the share that is known."""
    sizes: np.ndarray
    """For all blocks of each crop, a weight for each of `SIZES`."""
    nuclei: np.ndarray
    """Likewise: 0, 1, or NaN where it is not known."""


def batch(
    rng: Generator,
    near: Sequence[E],
    anywhere: Sequence[E],
    draw: Callable[[Generator, E, float, bool], tuple[Crop, Levels, Prompts]],
) -> TrainingBatch:
    """A crop of each example: of `near` at about the working size, of `anywhere` at any size.

    `draw` is given an example, the factor to enlarge it by, and whether it is to be outlined.
    """
    widths = [DIAMETER * 2 ** np.clip(rng.normal(0, rng.choice(_SPREADS)), -1.3, 1.5) for _ in near]
    widths += [_any_width(rng, example) for example in anywhere]
    examples = [*near, *anywhere]
    # In an image without cells, its grain or its whole vignette is what could pass for one.
    scales = [
        width / e.diameter if e.diameter else log_uniform(rng, *_BLANK_SCALES[rng.integers(3)])
        for e, width in zip(examples, widths, strict=True)
    ]
    crops, inputs, answers = [], [], []
    for number, (example, scale) in enumerate(zip(examples, scales, strict=True)):
        crop, levels, asked = draw(rng, example, scale, number < len(near))
        if number < len(near):
            answers.append(_answers(crop, asked.clicks))
        crops.append(crop)
        inputs.append(network_inputs(crop.planes, levels, asked))
    labels = np.stack([crop.labels for crop in crops])
    cover: np.ndarray = np.stack([labels > 0, labels != UNKNOWN], axis=1).astype(np.float32)
    cover = cover.reshape(len(labels), 2, labels.shape[1] // BLOCK, BLOCK, -1).sum(axis=3)
    cover = cover.reshape(*cover.shape[:3], -1, BLOCK).sum(axis=4) / BLOCK**2
    sizes = np.exp(-0.5 * (np.log2(SIZES / np.maximum(widths, SIZES[0])[:, None]) / 0.25) ** 2)
    return TrainingBatch(
        np.stack(inputs),
        np.stack(answers),
        cover,
        (sizes / sizes.sum(axis=1, keepdims=True)).astype(np.float32)[..., None, None],
        np.array([e.nuclei for e in examples], np.float32)[:, None, None],
    )


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _any_width(rng: Generator, example: Example) -> float:
    """Down to cells of under a pixel, where a colony or a fold of tissue could pass for a cell."""
    diameter = example.diameter or DIAMETER
    least = max(0.7, SMALLEST_VIEW * diameter / min(example.labels.shape[1:]))
    return log_uniform(rng, min(least, SIZES[0]), min(SIZES[-1], 5 * diameter))


def _answers(crop: Crop, clicks: np.ndarray | None) -> np.ndarray:
    labels = np.where(crop.mirrored, 0, np.maximum(crop.labels, 0))
    areas = np.bincount(labels.ravel())
    # Errors are counted by the object, so the pixels of a small one weigh more.
    weights = np.clip(DIAMETER * np.sqrt(np.pi / 4 / (areas + 1)), 0.6, 2.5)
    if clicks is not None and (clicks[:, 2] > 0).sum() <= _FEW_CLICKS:
        weights[labels[clicks[:, 0], clicks[:, 1]]] *= 3
    weights[0] = 1
    known = ~crop.mirrored & (crop.labels != UNKNOWN)
    planes = [labels > 0, *flows(labels), crop.rise[labels], weights[labels] * known]
    return np.stack(planes, dtype=np.float32)


def jittered(rng: Generator, levels: Levels) -> Levels:
    """As another part of the image might have set them."""
    peak, bulk = np.exp(rng.normal(0, (0.25, 0.4))).tolist()
    centre = np.add(levels.centre, rng.normal(0, 0.25) * levels.bulk * np.array(levels.units))
    return Levels(tuple(centre.tolist()), levels.peak * peak, levels.bulk * bulk, levels.units)
