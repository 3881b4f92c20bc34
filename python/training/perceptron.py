"""Train the small perceptrons of `core.perceptron` by AdamW, in NumPy."""

import json
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from demarcate.core.perceptron import Network


class Learner:
    """A perceptron in training. Its inputs are standardised: `(features - mean) * scale`."""

    def __init__(self, sample: np.ndarray, hidden: Sequence[int], rng: np.random.Generator) -> None:
        """`sample` has typical float32 rows of features."""
        self.mean, self.scale = sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), 0.01)
        widths = pairwise([len(self.mean), *hidden, 1])
        self.layers = [rng.standard_normal((a + 1, b), np.float32) / a**0.5 for a, b in widths]
        self._moments = [np.zeros((2, *layer.shape), np.float32) for layer in self.layers]
        self._inputs: list[np.ndarray] = []
        self._steps = 0

    def __call__(self, standardised: np.ndarray) -> np.ndarray:
        """One score for each row."""
        self._inputs = inputs = [standardised]
        for layer in self.layers[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        return (inputs[-1] @ self.layers[-1][:-1] + self.layers[-1][-1])[:, 0].astype(float)

    def update(self, gradient: np.ndarray, rate: float, decay: float) -> None:
        """One step, given the loss's gradient by the scores of the last call."""
        self._steps += 1
        rows = np.flatnonzero(gradient)
        error = gradient[rows, None].astype(np.float32)
        stages = zip(self.layers, self._inputs, self._moments, strict=True)
        for layer, inputs, (mean, square) in reversed(list(stages)):
            x = inputs if len(rows) == len(inputs) else inputs[rows]
            slope = np.vstack([x.T @ error, error.sum(axis=0)])
            if layer is not self.layers[0]:
                error = (error @ layer[:-1].T) * (x > 0)
            mean += 0.1 * (slope + 1e-12 - mean)
            square += max(0.005, 1 / self._steps) * (slope * slope + 1e-16 - square)
            layer -= rate * (mean / np.sqrt(square) + decay * layer)

    def network(self) -> Network:
        """For plain features: the standardisation is folded into the first layer."""
        first, *rest = (layer.copy(order="F") for layer in self.layers)
        first[-1] -= (self.mean * self.scale) @ first[:-1]
        first[:-1] *= self.scale[:, None]
        return Network((first, *rest))


def save_network(network: Network, path: Path, features: tuple[str, ...]) -> None:
    """Write the features' names, and the weights with four significant digits."""
    layers = (
        ",\n".join("[" + ",".join(f"{w:.4g}" for w in row) + "]" for row in layer)
        for layer in network.layers
    )
    head = f'{{"features": {json.dumps(features)}, "layers": [[\n'
    path.write_text(head + "\n], [\n".join(layers) + "\n]]}\n", encoding="utf-8")
