"""Fit a multilayer perceptron to groups of rows."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.core.perceptron import Network
from demarcate.splitting.counting.choice import marginals
from training.counting.examples import Examples
from training.perceptron import Learner

Weighted = Sequence[tuple[Examples, float]]
Gradient = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From (each group's first row, masks, targets, scores) to the loss's gradient by the scores."""

_STRICTNESS = 4.0
"""How sharply the best partitions of a group are preferred to nearly as good ones."""
_RATE = 3e-3
_GROUPS = 96
"""In one step."""
_EASIEST = 0.15
"""A group is drawn in proportion to this plus the length of its last gradients."""


def partition_gradient(
    first: np.ndarray, masks: np.ndarray, overlaps: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """The loss is minus the logarithm of the expected exp(-strictness × errors) of a partition."""
    merit = 2 * np.clip((overlaps - 0.45) / 0.5, 0, 1) - 1
    return marginals(first, masks, scores) - marginals(first, masks, scores + _STRICTNESS * merit)


def logistic_gradient(
    first: np.ndarray, masks: np.ndarray, targets: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    return expit(scores) - targets


class Recipe(NamedTuple):
    """How one network is fitted."""

    gradient: Gradient
    hidden: tuple[int, ...]
    steps: int
    jitter: float
    """The noise on the features, in standard deviations. It is doubled for `of_image`."""
    decay: float


def of_image(names: Sequence[str]) -> np.ndarray:
    """Which features differ most between images, so that a network could know an image by them."""
    others = ("singles_high_elongation", "singles_radius")
    return np.array(["clumps" in name or name in others for name in names])


def fit_network(parts: Weighted, recipe: Recipe) -> Network:
    """Learn from weighted examples. Hard groups are drawn more often, and count less each time."""
    rng = np.random.default_rng(0)
    *columns, (names, *_) = zip(*(e for e, _ in parts), strict=True)
    rows, features, targets, masks = map(np.concatenate, columns)
    always = np.array(["singles" not in name for name in names])  # some images have no singles
    weights = np.concatenate([np.full(len(e.rows), weight) for e, weight in parts])
    starts, hardness = np.cumsum(rows) - rows, np.ones(len(rows))
    learner = Learner(features[:: len(features) // 50_000 + 1].astype("f4"), recipe.hidden, rng)
    noise = rng.standard_normal((40_000, features.shape[1])) * recipe.jitter * (1 + of_image(names))
    noise = (noise - learner.mean * learner.scale).astype(np.float32)
    for step in range(recipe.steps):
        if step % 200 == 0:
            odds = (hardness + _EASIEST) / np.average(hardness + _EASIEST, weights=weights)
            chances = np.cumsum(weights * odds)
        groups = np.searchsorted(chances, rng.random(_GROUPS) * chances[-1])
        first = np.append(0, np.cumsum(rows[groups]))
        batch = np.arange(first[-1]) + np.repeat(starts[groups] - first[:-1], rows[groups])
        x = features.take(batch, axis=0).astype(np.float32)
        x[: first[_GROUPS // 7]] *= always
        x *= learner.scale
        x += noise[rng.integers(len(noise) - len(x)) :][: len(x)]
        error = recipe.gradient(first, masks[batch], targets[batch], learner(x))
        hardness[groups] += 0.8 * (np.add.reduceat(error**2, first[:-1]) ** 0.5 - hardness[groups])
        error = np.where(np.abs(error) < 1e-3, 0, error) / np.repeat(odds[groups], rows[groups])
        rate = _RATE * min((step + 1) / 100, 1.01 - step / recipe.steps)
        learner.update(error / _GROUPS, rate, recipe.decay)
    return learner.network()
