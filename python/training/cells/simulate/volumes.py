"""Stacks of nuclei, or of cells with stained membranes."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from demarcate.teaching.batches import log_uniform
from training.cells.example import Example
from training.cells.randomness import blur, noise, white
from training.cells.simulate.kinds import Real

_SIDE, _PLANES, _RADIUS = 144, 24, 10.0


def nuclei(rng: Generator, real: Real) -> list[Example]:
    """The lens draws them out along z, but their labels keep their true depth."""
    z_step = _RADIUS * log_uniform(rng, 0.14, 0.8)
    labels, distance = _ellipsoids(rng, z_step, 1.0)
    stain = _stain(rng, labels) * (1 - 0.5 * rng.random() ** 2 * np.minimum(distance, 1) ** 2)
    stain *= 1 - rng.choice((0, 0, 0.4, 0.8)) * (distance < rng.uniform(0.25, 0.5))
    return [Example(_recorded(rng, stain, z_step), labels, True, z_step)]


def walled_cells(rng: Generator, real: Real) -> list[Example]:
    z_step = _RADIUS * log_uniform(rng, 0.18, 0.9)
    labels, _ = _ellipsoids(rng, z_step, 1.7)
    edges = [labels != np.roll(labels, 1, axis) for axis in range(3)]
    walls = (edges[1] | edges[2]) + edges[0] * 1.5 / z_step
    stain = log_uniform(rng, 0.03, 0.3) * _stain(rng, labels) + walls
    return [Example(_recorded(rng, stain, z_step), labels, False, z_step)]


def _stain(rng: Generator, labels: np.ndarray) -> np.ndarray:
    gain = np.exp(rng.normal(0, rng.uniform(0.05, 0.5), labels.max() + 1)).astype(np.float32)
    grain = log_uniform(rng, 0.7, 2.5)
    texture = np.stack([noise(rng, labels.shape, grain) for _ in labels])
    return np.asarray(gain[labels] * (labels > 0) * np.exp(log_uniform(rng, 0.02, 0.45) * texture))


def _recorded(rng: Generator, stain: np.ndarray, z_step: float) -> np.ndarray:
    """With axes z, channel, y, x."""
    axial = _RADIUS * log_uniform(rng, 0.06, 0.5) / z_step
    stain = ndimage.gaussian_filter1d(blur(stain, rng.uniform(0.5, 1.5)), axial, axis=0)
    haze = ndimage.gaussian_filter1d(blur(stain, rng.uniform(3, 8)), 3 * axial, axis=0)
    image = stain + log_uniform(rng, 0.01, 1.2) * haze + log_uniform(rng, 0.02, 0.4)
    image *= np.linspace(1, 1 - 0.6 * rng.random() ** 2, _PLANES)[:, None, None]
    image += log_uniform(rng, 0.01, 0.6) * np.sqrt(image) * white(rng, image.shape)
    return np.asarray(image[:, None], np.float32)


def _ellipsoids(rng: Generator, z_step: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Labels, and each voxel's distance from its ellipsoid's centre, in radii."""
    steps, shape = np.array([z_step, 1, 1]), np.array([_PLANES, _SIDE, _SIDE])
    labels, nearest = np.zeros(shape, np.int32), np.full(shape, reach, np.float32)
    flat = np.array([rng.choice((1, 1, 0.6, 0.35, 1.5)), 1, 1])
    tries = (
        np.prod(shape * steps) / _RADIUS**3 * (0.8 if reach > 1 else log_uniform(rng, 0.01, 0.7))
    )
    apart, centres = _RADIUS * rng.uniform(1.6, 2.1), np.zeros((0, 3))
    for centre in rng.uniform(0, shape * steps, (int(tries) + 1, 3)):
        if (np.linalg.norm((centres - centre) / flat, axis=1) < apart).any():
            continue
        centres = np.vstack([centres, centre])
        radii = _RADIUS * flat * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.1, 3))
        first = np.maximum((centre - reach * radii) / steps, 0).astype(int)
        stop = np.minimum((centre + reach * radii) / steps + 1, shape).astype(int)
        box = tuple(map(slice, first, stop))
        offsets = zip(np.ogrid[box], steps, centre, radii, strict=True)
        distance = np.sqrt(sum(((i * step - c) / r) ** 2 for i, step, c, r in offsets))
        labels[box][distance < nearest[box]] = len(centres)
        nearest[box] = np.minimum(nearest[box], distance)
    return labels, nearest
