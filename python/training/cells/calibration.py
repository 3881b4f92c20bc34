"""Fit the regressions for seams, confidence and quality.

A model is surer and more often right on images that it has learned from, so the last two are
fitted on an earlier stage of it, for which about half the sets are another laboratory's. That for
confidence takes the model's own objects too.
"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from demarcate.core.fields import Field
from demarcate.evaluation.matching import Overlaps, f1
from demarcate.inputs.arrays import as_image
from demarcate.models.confidence import Features, describe, image_features, object_features
from demarcate.models.flows import cells_of, contacts, is_fragment, pieces_of, redrawn
from demarcate.models.model import Model
from demarcate.models.tiles import paint_tiles
from demarcate.segmentation.segmenter import Segmenter
from training.cells.datasets import DATASETS, pairs

_IMAGES = 10
_SIDE = 640
LEAST_PIXELS = 20
"""The sets' smaller labels are specks."""


class Observations(NamedTuple):
    """Observations from one image."""

    dataset: str
    features: Features
    outcomes: np.ndarray


def regression(rows: Sequence[Observations]) -> dict[str, float]:
    """A logistic regression in which a set weighs as the square root of its observations."""
    names = list(rows[0].features)
    x = np.vstack([np.column_stack([row.features[name] for name in names]) for row in rows])
    x, y = np.column_stack([np.ones(len(x)), x]), np.concatenate([row.outcomes for row in rows])
    sets = np.concatenate([[row.dataset] * len(row.outcomes) for row in rows])
    _, which, counts = np.unique(sets, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(counts[which]) / np.sqrt(counts).sum()

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        odds = x @ w
        value = weights @ (np.logaddexp(0, odds) - y * odds) + 1e-4 * w[1:] @ w[1:]
        return value, x.T @ (weights * (expit(odds) - y)) + 2e-4 * np.r_[0, w[1:]]

    fitted = minimize(loss, np.zeros(x.shape[1]), jac=True).x
    return dict(zip(["intercept", *names], fitted.round(3).tolist(), strict=True))


def seam_rows(model: Model, root: Path, names: Sequence[str]) -> Iterator[Observations]:
    """Whether each two touching pieces of true cells belong to different ones."""
    for name, outputs, truth in _answers(model, root, names):
        labels = pieces_of(outputs)
        touching, features = contacts(labels, outputs)
        overlaps = Overlaps.of(truth, redrawn(labels, outputs[0], *truth.shape))
        cells, within = np.full(labels.max() + 1, -1), overlaps.most_of_found
        cells[overlaps.found_ids[overlaps.found[within]]] = overlaps.true[within]
        smaller, larger = cells[touching]
        used = (smaller >= 0) & (larger >= 0) & ~is_fragment(features)
        chosen = {key: values[used] for key, values in features.items()}
        yield Observations(name, chosen, (smaller != larger)[used])


def object_rows(model: Model, root: Path, names: Sequence[str]) -> Iterator[Observations]:
    """Whether each object that the flows give matches a true one."""
    for name, outputs, truth in _answers(model, root, names):
        labels = cells_of(outputs, 0.0, model.description.merge_weights)
        overlaps = Overlaps.of(truth, redrawn(labels, outputs[0], *truth.shape))
        right = overlaps.matched()[1]
        used = right | (overlaps.found_sizes >= LEAST_PIXELS)
        features = object_features(describe(labels, outputs))
        chosen = {key: values[overlaps.found_ids[used]] for key, values in features.items()}
        yield Observations(name, chosen, right[used])


def image_rows(
    model: Model, root: Path, names: Sequence[str], part: str = "train"
) -> Iterator[Observations]:
    """Each image's F1."""
    for name, segmenter, truth in _cases(model, root, names, part):
        (predictor,), labels = (
            segmenter.predictors(segmenter.fields[0]),
            np.zeros_like(truth, np.int32),
        )
        find = partial(map, partial(predictor.find, segmenter.image, model, None))
        confidence, missed = paint_tiles(predictor.tiles(), find, labels[None], 1)
        if len(confidence):
            features = image_features(confidence, missed)
            score = f1(Overlaps.of(truth, labels).counts(least=LEAST_PIXELS))
            yield Observations(name, features, np.array([score]))


def _answers(
    model: Model, root: Path, names: Sequence[str]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """The network's answers for some training images of each set, and their true labels."""
    for name, segmenter, truth in _cases(model, root, names, "train"):
        (predictor,) = segmenter.predictors(segmenter.fields[0])
        (outputs,), _ = predictor.predict(model, segmenter.image.frame(0))
        yield name, outputs, truth


def _cases(
    model: Model, root: Path, names: Sequence[str], part: str
) -> Iterator[tuple[str, Segmenter, np.ndarray]]:
    for name in names:
        found = list(pairs(root, name, part))
        for image, truth in found[:: -(-len(found) // _IMAGES)]:
            picture = as_image(image[:_SIDE, :_SIDE])
            yield name, Segmenter(picture, [Field(0, 0, 0)], model), truth[:_SIDE, :_SIDE]


def described(model: Model, **changes: Mapping[str, float]) -> Model:
    return Model(model.weights, model.description.model_copy(update=changes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the sets")
    parser.add_argument("earlier", type=Path, help="the stage that some sets were kept from")
    parser.add_argument("models", type=Path, nargs="+", help="the models to write the fits into")
    given = parser.parse_args()
    names = [name for name, set_ in DATASETS.items() if not set_.spacing and name != "baby_yeast"]

    def with_seams(path: Path) -> Model:
        model = Model.load(path)
        return described(model, merge_weights=regression(list(seam_rows(model, given.data, names))))

    earlier = with_seams(given.earlier)
    unseen = list(object_rows(earlier, given.data, names))
    fitted = described(earlier, confidence=regression(unseen))
    quality = regression(list(image_rows(fitted, given.data, names)))
    for path in given.models:
        model = with_seams(path)
        confidence = regression([*unseen, *object_rows(model, given.data, names)])
        described(model, confidence=confidence, quality=quality).save(path)
        print(path, model.description.merge_weights, confidence, quality, sep="\n")


if __name__ == "__main__":
    main()
