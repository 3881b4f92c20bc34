"""Real pictures made more crowded, by pasting copies of their cells against one another."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from demarcate.teaching.batches import log_uniform
from demarcate.teaching.example import UNKNOWN, Crop
from demarcate.teaching.targets import depths
from training.cells.example import Example
from training.cells.randomness import blur

_HALO = 6
"""The pixels around a cell that are copied with it."""

_MOST_COPIED = 16


class _Cutout(NamedTuple):
    values: np.ndarray
    """With axes channel, y, x, and the ground taken off."""
    depth: np.ndarray
    """As a share of the cell's greatest; 0 outside it."""
    cover: np.ndarray
    """1 on the cell, and fading around it."""


def crowded(rng: Generator, example: Example, side: int) -> Example:
    diameter = log_uniform(rng, 22, 36)
    crop = example.crop(rng, diameter / (example.diameter or diameter), side)
    image = crop.planes[0]
    labels = np.where(crop.mirrored & (crop.labels > 0), UNKNOWN, crop.labels)
    ground = np.median(image[:, ::3, ::3][:, labels[::3, ::3] <= 0], axis=1)[:, None, None]
    image, cutouts = image - ground, _cutouts(rng, crop, ground)
    depth = np.where(labels != 0, np.float32(0.5), 0)
    # Cells let light through one another, hide one another, or meet halfway.
    manner = rng.choice(("through", "over", "halfway")[len(image) > 1 :])
    overlap, turned = rng.uniform(0.05, 0.35), rng.random() < 0.7
    first = int(labels.max()) + 1
    tries = round(log_uniform(rng, 0.7, 7) * (side / diameter) ** 2) if cutouts else 0
    for label in range(first, first + tries):
        cutout = cutouts[int(rng.integers(len(cutouts)))]
        if turned:
            turns = int(rng.integers(4))
            cutout = _Cutout(*(np.rot90(part, turns, (-2, -1)) for part in cutout))
        y, x = rng.integers(0, side + 1 - np.array(cutout.depth.shape))
        box = np.s_[y : y + cutout.depth.shape[0], x : x + cutout.depth.shape[1]]
        inside, taken = cutout.depth > 0, labels[box] != 0
        if np.count_nonzero(inside & taken) > overlap * np.count_nonzero(inside):
            continue
        won = inside if manner == "over" else cutout.depth > depth[box]
        if manner == "through":
            image[:, *box] += cutout.cover * cutout.values
        else:
            cover = blur(cutout.cover * (won | ~taken), 0.6)
            image[:, *box] += cover * (cutout.values - image[:, *box])
        labels[box][won], depth[box][won] = label, cutout.depth[won]
    return Example.flat(np.maximum(image + ground, 0), labels, example.nuclei)


def _cutouts(rng: Generator, crop: Crop, ground: np.ndarray) -> list[_Cutout]:
    """Some of the cells that the crop shows whole."""
    labels, cutouts = np.where(crop.mirrored, 0, crop.labels), []
    boxes = [(n, box) for n, box in enumerate(ndimage.find_objects(labels), 1) if box]
    for index in rng.permutation(len(boxes)):
        label, box = boxes[index]
        if any(s.start < _HALO or s.stop + _HALO > len(labels) for s in box):
            continue
        box = tuple(slice(s.start - _HALO, s.stop + _HALO) for s in box)
        if crop.mirrored[box].any():
            continue
        inside = labels[box] == label
        depth = depths(inside.astype(np.int32))
        cover = np.clip(4 * blur(inside, _HALO / 2.5), 0, 1) * (inside | (labels[box] == 0))
        values = (crop.planes[0][:, *box] - ground) * log_uniform(rng, 0.8, 1.2)
        cutouts.append(_Cutout(values, depth / depth.max(), cover))
        if len(cutouts) == _MOST_COPIED:
            break
    return cutouts
