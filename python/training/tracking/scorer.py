"""A `Scorer` in training: a perceptron on named features, clipped to their usual range."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from demarcate.core.perceptron import Network
from demarcate.tracking.features import NamedFeatures
from demarcate.tracking.linking import Scorer, as_matrix
from training.perceptron import Learner

_RARE = 0.0002


class ScorerLearner:
    def __init__(
        self, samples: Sequence[NamedFeatures], hidden: Sequence[int], rng: np.random.Generator
    ) -> None:
        self.names = list(samples[0])
        rows = np.concatenate([as_matrix(sample, self.names)[::3] for sample in samples])
        self.low, self.high = np.quantile(rows, [_RARE, 1 - _RARE], axis=0).astype(np.float32)
        self.learner = Learner(rows.clip(self.low, self.high), hidden, rng)

    def inputs(self, features: NamedFeatures) -> np.ndarray:
        """The rows that `learner` takes."""
        rows = np.clip(as_matrix(features, self.names), self.low, self.high, order="C")
        return (rows - self.learner.mean) * self.learner.scale

    def scorer(self, gain: float = 1.0) -> Scorer:
        """Its scores are `gain` times the learner's."""
        *layers, last = self.learner.network().layers
        return Scorer(self.names, self.low, self.high, Network((*layers, gain * last)))


def save_scorer(scorer: Scorer, path: Path) -> None:
    """Write it with five significant digits."""

    def short(values: np.ndarray) -> list[float]:
        return [float(f"{value:.5g}") for value in values]

    ranges = map(short, np.c_[scorer.low, scorer.high])
    stored = {
        "features": dict(zip(scorer.names, ranges, strict=True)),
        "layers": [list(map(short, layer)) for layer in scorer.network.layers],
    }
    path.write_text(json.dumps(stored, separators=(",", ":")) + "\n", encoding="utf-8")
