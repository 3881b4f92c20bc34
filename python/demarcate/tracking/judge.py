"""A small network that says how likely a proposed cell is to be a true one.

`python -m benchmarks.tracking.train` rebuilds its weights from simulated movies.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.tracking.hypotheses import Contest

FORMAT_VERSION = 1
MODEL = Path(__file__).with_name("judge.json")


class Network(NamedTuple):
    """Rectified layers, then one logistic output. Features are clipped to the range trained on."""

    low: np.ndarray
    high: np.ndarray
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def judge(self, contest: Contest) -> np.ndarray:
        """How likely each disputed cell is to be a true one."""
        values = contest.features().clip(self.low, self.high)
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            values = np.maximum(np.einsum("ni,io->no", values, weights) + biases, 0)
        logits = np.einsum("ni,io->no", values, self.weights[-1]) + self.biases[-1]
        return (1 + np.tanh(logits[:, 0] / 2)) / 2


@cache
def shipped_network() -> Network:
    stored = json.loads(MODEL.read_text(encoding="utf-8"))
    if stored["version"] != FORMAT_VERSION:
        raise ValueError(f"{MODEL} has version {stored['version']}. Install Demarcate again.")
    layers = ([np.array(layer) for layer in stored[name]] for name in ("weights", "biases"))
    return Network(np.array(stored["low"]), np.array(stored["high"]), *layers)
