"""The mix of real and simulated examples that the shipped model is shown."""

from collections import deque
from collections.abc import Collection
from pathlib import Path

import numpy as np

from demarcate.teaching.batches import TrainingBatch, batch
from demarcate.teaching.example import Example
from training.cells.datasets import DATASETS, examples
from training.cells.simulate import in_unit_range, simulated
from training.cells.variation import varied

_NEAR, _ANYWHERE = 8, 2
_REAL_SHARE = 0.5
_NEW_SCENES = 1
_REPAINTED = {
    "nuclei": ("bbbc039", "fluorescence", "bsst265", "bitdepth"),
    "outlines of nuclei": ("tnbc", "histology", "bitdepth"),
    "sections": ("tnbc",),
    "cells": ("qpi",),
    "outlines of cells": ("usiigaci", "qpi"),
}
_CROWDED = {
    "usiigaci": 7,
    "qpi": 2,
    "bbbc030": 2,
    "bbbc009": 1,
    "yeast_ac295": 2,
    "bbbc039": 1,
    "fluorescence": 2,
    "bitdepth": 1,
    "tnbc": 2,
    "histology": 1,
}
"""The sets whose cells are pasted into crowds, and how often."""


class Curriculum:
    """Call it for the next batch."""

    def __init__(self, root: Path, without: Collection[str], seed: int, worker: int = 0) -> None:
        self.rng = np.random.default_rng([seed, worker])
        self.real = {
            name: [in_unit_range(example) for example in examples(root, name)]
            for name in DATASETS
            if name not in without
        }
        self.repainted = {
            use: [example for name in names for example in self.real.get(name, ())]
            for use, names in _REPAINTED.items()
        }
        self.repainted["crowds"] = [
            self.real[name][index]
            for name, weight in _CROWDED.items()
            if name in self.real
            for index in self.rng.integers(len(self.real[name]), size=60 * weight)
        ]
        self.pool = [example for found in self.real.values() for example in found]
        # Within a set, an image with many objects has more to teach.
        shares = []
        for name, found in self.real.items():
            rich = np.sqrt([len(np.unique(example.labels)) + 4 for example in found])
            shares += list(DATASETS[name].weight * rich / rich.sum())
        self.shares = np.divide(shares, sum(shares))
        self.recent = deque((simulated(self.rng, self.repainted) for _ in range(60)), 400)

    def __call__(self) -> TrainingBatch:
        self.recent.extend(simulated(self.rng, self.repainted) for _ in range(_NEW_SCENES))
        chosen = [self._example() for _ in range(_NEAR + _ANYWHERE)]
        return batch(self.rng, chosen[:_NEAR], chosen[_NEAR:], varied)

    def _example(self) -> Example:
        if self.rng.random() < _REAL_SHARE:
            return self.pool[self.rng.choice(len(self.pool), p=self.shares)]
        return self.recent[self.rng.integers(len(self.recent))]
