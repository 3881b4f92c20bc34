"""Fit a multilayer perceptron by Adam, in NumPy."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from scipy.special import expit

from demarcate.core.perceptron import Network
from demarcate.learn.counting.examples import Examples
from demarcate.splitting.counting.choice import marginals

Weighted = Sequence[tuple[Examples, float]]
Gradient = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From (each group's first row, masks, targets, scores) to the loss's gradient by the scores."""

STRICTNESS = 4.0
"""How sharply the best partitions of a group are preferred to nearly as good ones."""
RATE = 3e-3


def partition_gradient(
    first: np.ndarray, masks: np.ndarray, overlaps: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """The loss is minus the logarithm of the expected exp(-STRICTNESS × errors) of a partition."""
    merit = 2 * np.clip((overlaps - 0.45) / 0.5, 0, 1) - 1
    return marginals(first, masks, scores) - marginals(first, masks, scores + STRICTNESS * merit)


def logistic_gradient(
    first: np.ndarray, masks: np.ndarray, targets: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    return expit(scores) - targets


def _backward(
    layers: list[np.ndarray], inputs: list[np.ndarray], error: np.ndarray
) -> list[np.ndarray]:
    gradients = []
    for layer, x in zip(layers[::-1], inputs[::-1], strict=True):
        gradients.append(np.vstack([x.T @ error, error.sum(axis=0)]))
        if layer is not layers[0]:
            error = (error @ layer[:-1].T) * (x > 0)
    return gradients[::-1]


def fit_network(
    parts: Weighted,
    gradient: Gradient,
    hidden: Sequence[int],
    steps: int,
    optional: Sequence[tuple[np.ndarray, float]],
    jitter: float | np.ndarray,
    decay: float,
) -> Network:
    """Learn from weighted examples.

    Each `optional` mask of features is zeroed with its chance, and all features get noise of
    `jitter` standard deviations.
    """
    rng = np.random.default_rng(0)
    rows, features, targets, masks = map(np.concatenate, zip(*(e for e, _ in parts), strict=True))
    chances = np.cumsum(np.concatenate([np.full(len(e.rows), weight) for e, weight in parts]))
    starts, sample = np.cumsum(rows) - rows, features[:: len(features) // 50_000 + 1].astype("f4")
    mean, scale = sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), 0.01)
    noise = (rng.standard_normal((40_000, len(mean))) * jitter - mean * scale).astype(np.float32)

    widths = [len(mean), *hidden, 1]
    layers = [rng.standard_normal((a + 1, b), np.float32) / a**0.5 for a, b in pairwise(widths)]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    for step in range(1, steps + 1):
        groups = np.searchsorted(chances, rng.random(96) * chances[-1])
        first = np.append(0, np.cumsum(rows[groups]))
        batch = np.arange(first[-1]) + np.repeat(starts[groups] - first[:-1], rows[groups])
        x = features.take(batch, axis=0).astype(np.float32, copy=False)
        for block, chance in optional:
            x[np.repeat(rng.random(len(groups)) < chance, rows[groups])] *= ~block
        x *= scale
        x += noise[rng.integers(len(noise) - len(x)) :][: len(x)]
        inputs = [x]
        for layer in layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        scores = (inputs[-1] @ layers[-1][:-1] + layers[-1][-1])[:, 0].astype(float)
        error = gradient(first, masks[batch], targets[batch], scores)
        error = np.where(np.abs(error) < 1e-6, 0, error).astype(np.float32)[:, None] / len(groups)
        rate = RATE * min(step / 100, 1 - step / steps + 0.01)
        for layer, slope, (m, v) in zip(
            layers, _backward(layers, inputs, error), moments, strict=True
        ):
            m += 0.1 * (slope + 1e-12 - m)
            v += max(0.005, 1 / step) * (slope * slope + 1e-16 - v)
            layer -= rate * (m / np.sqrt(v) + decay * layer)
    layers[0][-1] -= (mean * scale) @ layers[0][:-1]
    layers[0][:-1] *= scale[:, None]
    return Network(tuple(np.asfortranarray(layer) for layer in layers))
