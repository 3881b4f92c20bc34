"""The tracker's small networks, each stored with the names and ranges of its features."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.core.perceptron import Network

FORMAT_VERSION = 2
_MODELS = Path(__file__).with_name("models")

Features = Mapping[str, np.ndarray | float]
"""A value for each row, or one for all, under each feature's name."""


def as_matrix(features: Features, names: list[str]) -> np.ndarray:
    """A column for each name."""
    return np.array(np.broadcast_arrays(*(features[name] for name in names)), np.float32).T


class Scorer(NamedTuple):
    """Gives log odds. Features are clipped to the range that it was trained on."""

    names: list[str]
    low: np.ndarray
    high: np.ndarray
    network: Network

    def __call__(self, features: Features) -> np.ndarray:
        rows = np.clip(as_matrix(features, self.names), self.low, self.high, order="C")
        return self.network(rows)

    def save(self, path: Path) -> None:
        """Write it with five significant digits."""

        def short(values: np.ndarray) -> list[float]:
            return [float(f"{value:.5g}") for value in values]

        stored = {
            "version": FORMAT_VERSION,
            "features": dict(zip(self.names, map(short, np.c_[self.low, self.high]), strict=True)),
            "layers": [list(map(short, layer)) for layer in self.network.layers],
        }
        text = json.dumps(stored, separators=(",", ":"))
        path.write_text(text + "\n", encoding="utf-8")


@cache
def shipped(name: str) -> Scorer:
    """The scorer of "cells", "links" or "divisions"."""
    stored = json.loads((_MODELS / f"{name}.json").read_text(encoding="utf-8"))
    if stored["version"] != FORMAT_VERSION:
        raise ValueError(f"The model {name} has version {stored['version']}. Install it again.")
    low, high = np.array(list(stored["features"].values()), np.float32).T
    layers = tuple(np.array(layer, np.float32, order="F") for layer in stored["layers"])
    return Scorer(list(stored["features"]), low, high, Network(layers))
