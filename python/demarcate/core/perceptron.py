"""The small multilayer perceptrons that ship as JSON text."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import vector_kernel

_ROWS = 4096
"""Scored at once: a confluent sheet has millions."""


class Network(NamedTuple):
    """Layers of (inputs + 1, outputs) float32 weights, the biases last, with ReLU between them."""

    layers: tuple[np.ndarray, ...]

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """One score for each row. Unlike with BLAS, it does not depend on the other rows."""
        scores = np.empty(len(features))
        for start in range(0, len(features), _ROWS):
            values = features[start : start + _ROWS]
            for depth, layer in enumerate(self.layers, 1):
                floor = np.float32(0 if depth < len(self.layers) else -np.inf)
                values = _dense(values, np.ascontiguousarray(layer.T), floor)
            scores[start : start + _ROWS] = values[:, 0]
        return scores


@cache
def load_network(path: Path, features: tuple[str, ...]) -> Network:
    """The network in this file, for rows of `features`. It need not use them all."""
    stored = json.loads(path.read_text(encoding="utf-8"))
    first, *rest = (np.array(layer, np.float32, order="F") for layer in stored["layers"])
    arranged = np.zeros((len(features) + 1, first.shape[1]), np.float32, order="F")
    arranged[[*map(features.index, stored["features"]), -1]] = first
    return Network((arranged, *rest))


@vector_kernel
def _dense(inputs: np.ndarray, weights: np.ndarray, floor: np.float32) -> np.ndarray:
    """`weights` has a row for each output. Four outputs at a time share their loads."""
    out = np.empty((len(inputs), len(weights)), np.float32)
    width, last = inputs.shape[1], len(weights) - 1
    for row in range(len(inputs)):
        for j in range(0, last + 1, 4):
            k, m, n = min(j + 1, last), min(j + 2, last), min(j + 3, last)
            a, b, c, d = weights[j, width], weights[k, width], weights[m, width], weights[n, width]
            for i in range(width):
                value = inputs[row, i]
                a, b = a + value * weights[j, i], b + value * weights[k, i]
                c, d = c + value * weights[m, i], d + value * weights[n, i]
            out[row, j], out[row, k] = max(a, floor), max(b, floor)
            out[row, m], out[row, n] = max(c, floor), max(d, floor)
    return out
