"""Fit a cell model's regressions: for seams, for confidence and for quality.

A model is surer and more often right on images that it has learned from, so the last two are
fitted on other laboratories' sets too. The network's weights never see those.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from demarcate.core.fields import Field
from demarcate.core.grid import read
from demarcate.geometry.overlaps import Overlaps, f1
from demarcate.inputs.arrays import as_image
from demarcate.models.confidence import Features, describe, image_features, object_features
from demarcate.models.flows import cells_of, contacts, is_fragment, pieces_of, redrawn
from demarcate.models.model import Model
from demarcate.models.tiles import TilePredictor, paint_tiles
from demarcate.segmentation.segmenter import Segmenter
from training.cells.datasets import DATASETS, labelled_in, pairs

_IMAGES, _SIDE = 3, 512
"""Of each training set: how many images are looked at, and at most how much of each."""
LEAST_PIXELS = 20
"""The sets' smaller labels are specks."""


@dataclass(frozen=True, eq=False)
class _Remembering(TilePredictor):
    """The regressions change nothing that the network answers, so it is asked once."""

    answers: dict[bytes, tuple[np.ndarray, float]] = field(default_factory=dict)

    def predict(
        self, model: Model, stored: np.ndarray, window: np.ndarray, mask: np.ndarray | None = None
    ) -> tuple[np.ndarray, float]:
        if (key := window.tobytes()) not in self.answers:
            self.answers[key] = super().predict(model, stored, window, mask)
        return self.answers[key]


class Case(NamedTuple):
    """One labelled image, as a model looks at it."""

    dataset: str
    predictor: TilePredictor
    read: Any
    truth: np.ndarray

    @classmethod
    def of(cls, model: Model, dataset: str, image: np.ndarray, truth: np.ndarray) -> "Case":
        picture, plane = as_image(image), Field(0, 0, 0)
        (predictor,) = Segmenter(picture, [plane], model).predictors(plane)
        return cls(dataset, _Remembering(**vars(predictor)), partial(read, picture, plane), truth)

    def outputs(self, model: Model) -> np.ndarray:
        whole = np.array([(0, 1), *((0, side) for side in self.truth.shape)])
        return self.predictor.predict(model, self.predictor.stored(self.read, whole), whole)[0][0]

    def segmented(self, model: Model) -> tuple[np.ndarray, Features]:
        """The matched, false and missed cells, and what the quality is computed from."""
        labels = np.zeros_like(self.truth, np.int32)
        find = partial(map, partial(self.predictor.find, self.read, model, None))
        confidence, missed = paint_tiles(self.predictor.tiles(), find, labels[None], 1)
        counts = Overlaps.of(self.truth, labels).counts(least=LEAST_PIXELS)
        return counts, image_features(confidence, missed) if len(confidence) else {}


def training_cases(model: Model, data: Path) -> Iterator[Case]:
    for name in (name for name, dataset in DATASETS.items() if not dataset.spacing):
        found = list(pairs(data / "cells", name, "train"))
        for image, truth in found[:: -(-len(found) // _IMAGES)]:
            yield Case.of(model, name, image[:_SIDE, :_SIDE], truth[:_SIDE, :_SIDE])


def unseen_cases(model: Model, data: Path) -> Iterator[Case]:
    for folder in sorted((data / "unseen").glob("*/")):
        yield from (Case.of(model, folder.name, *pair) for pair in labelled_in(folder))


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


def _seams(model: Model, case: Case) -> Observations:
    """Whether each two touching pieces of true cells belong to different ones."""
    labels = pieces_of(outputs := case.outputs(model))
    touching, features = contacts(labels, outputs)
    overlaps = Overlaps.of(case.truth, redrawn(labels, outputs[0], *case.truth.shape))
    cells, within = np.full(labels.max() + 1, -1), overlaps.most_of_found
    cells[overlaps.found_ids[overlaps.found[within]]] = overlaps.true[within]
    smaller, larger = cells[touching]
    used = (smaller >= 0) & (larger >= 0) & ~is_fragment(features)
    chosen = {key: values[used] for key, values in features.items()}
    return Observations(case.dataset, chosen, (smaller != larger)[used])


def _objects(model: Model, case: Case) -> Observations:
    """Whether each object that the flows give matches a true one."""
    labels = cells_of(outputs := case.outputs(model), 0.0, model.description.merge_weights)
    overlaps = Overlaps.of(case.truth, redrawn(labels, outputs[0], *case.truth.shape))
    right = overlaps.matched()[1]
    used = right | (overlaps.found_sizes >= LEAST_PIXELS)
    features = object_features(describe(labels, outputs))
    chosen = {key: values[overlaps.found_ids[used]] for key, values in features.items()}
    return Observations(case.dataset, chosen, right[used])


def _images(model: Model, cases: Sequence[Case]) -> Iterator[Observations]:
    """Each image's F1."""
    for case in cases:
        counts, features = case.segmented(model)
        if features:
            yield Observations(case.dataset, features, np.array([f1(counts)]))


def fitted(model: Model, training: Sequence[Case], unseen: Sequence[Case]) -> Model:
    """With the three regressions fitted on these cases."""

    def described(**changes: Mapping[str, float]) -> Model:
        return Model(model.weights, model.description.model_copy(update=changes))

    both = [*training, *unseen]
    model = described(merge_weights=regression([_seams(model, case) for case in training]))
    model = described(confidence=regression([_objects(model, case) for case in both]))
    return described(quality=regression(list(_images(model, both))))


def calibrated(model: Model, data: Path) -> Model:
    """The search for the size goes by the regressions, so a new model first takes the shipped."""
    if not model.description.confidence:
        shipped = Model.load().description.model_dump(include={"merge_weights", "confidence"})
        model = Model(model.weights, model.description.model_copy(update=shipped))
    return fitted(model, list(training_cases(model, data)), list(unseen_cases(model, data)))
