"""Score class maps, and the methods that make them, against the true classes."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from training.tissue.images import LabelledTissue
from training.tissue.strokes import simulate_strokes

DRAWS = 5
"""Sets of strokes for each image."""

Method = Callable[[np.ndarray, int], np.ndarray]
"""From an image and a number of classes to labels."""
Learner = Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]]
"""From an image to a function from its scribbles to its labels."""


def _overlaps(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Pixels of each true class (rows) with each label (columns), label 0 coming last."""
    size = max(int(truth.max()), int(labels.max())) + 1
    pairs = truth.ravel().astype(int) * size + (labels.ravel().astype(int) - 1) % size
    return np.bincount(pairs, minlength=size**2).reshape(size, size)[1 : truth.max() + 1]


def dice(truth: np.ndarray, labels: np.ndarray, *, rename: bool = True) -> float:
    """Dice averaged over the true classes; if `rename`, under the best one-to-one naming."""
    overlaps = _overlaps(truth, labels)
    each = (2 * overlaps / np.maximum(overlaps.sum(1)[:, None] + overlaps.sum(0), 1))[:, :-1]
    present = overlaps.any(axis=1)
    return float(
        (each[linear_sum_assignment(-each)] if rename else each.diagonal()[present]).mean()
    )


def accuracy(truth: np.ndarray, labels: np.ndarray) -> float:
    """The share of labelled pixels that are right under the best one-to-one naming."""
    overlaps = _overlaps(truth, labels)
    return float(overlaps[linear_sum_assignment(-overlaps[:, :-1])].sum() / overlaps.sum())


def renamed(truth: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`labels` with the numbers of the true classes that they match best."""
    classes, found = linear_sum_assignment(-_overlaps(truth, labels)[:, :-1])
    numbers = np.zeros(256, np.uint8)
    numbers[found + 1] = classes + 1
    return numbers[labels]


def unaided_dice(method: Method, images: Sequence[LabelledTissue]) -> float:
    """With the number of classes given, and the classes named at their best."""
    return float(np.mean([dice(e.truth, method(e.image, e.classes)) for e in images]))


def scribbled_dice(learner: Learner, images: Sequence[LabelledTissue], draws: int = DRAWS) -> float:
    """The strokes name the classes."""
    scores = []
    for number, (_, image, truth) in enumerate(images):
        learn = learner(image)
        for draw in range(draws):
            labels = learn(simulate_strokes(truth, seed=1000 * draw + number))
            scores.append(dice(truth, labels, rename=False))
    return float(np.mean(scores))
