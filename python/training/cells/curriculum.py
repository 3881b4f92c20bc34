"""The mix of real and simulated examples that the shipped model is shown."""

from collections import deque
from pathlib import Path

import numpy as np

from demarcate.teaching.batches import TrainingBatch, batch
from training.cells.datasets import DATASETS, examples
from training.cells.example import Example
from training.cells.prompts import prompted
from training.cells.simulate import extremes, readings, volumes
from training.cells.simulate.kinds import Real, in_unit_range, simulated

_NEAR, _ANYWHERE = 7, 1
_REAL_SHARE = 0.56
_NEW_SCENES = 2
SCENES = {
    volumes.nuclei: 8,
    volumes.walled_cells: 1.5,
    readings.bright_cores: 7,
    readings.two_channels: 6,
    readings.rings: 5,
    readings.plain_shapes: 5,
    readings.real_cells_with_nuclei: 2.5,
    readings.cytology: 2,
    readings.unstained_nuclei: 1.5,
    readings.glowing_tissue: 3,
    extremes.chromosomes: 2.5,
    extremes.pinpoint_colonies: 2,
    extremes.giants: 4,
    extremes.microcolonies: 3.5,
    extremes.filaments: 3,
    extremes.cysts: 4,
    extremes.mixed_sizes: 3,
    extremes.vacuoles: 2,
    extremes.blank_jpegs: 1.5,
}
"""Each one's percentage of the simulated scenes. The rest are of the plain kinds."""
_REPAINTED = {
    "nuclei": ("bbbc039", "fluorescence", "bsst265", "bitdepth"),
    "outlines of nuclei": ("tnbc", "histology", "bitdepth"),
    "sections": ("tnbc",),
    "cells": ("qpi",),
    "outlines of cells": ("usiigaci", "qpi"),
    "whole cells": ("usiigaci", "qpi", "fly_sheets"),
    "stained sections": ("histology", "tnbc", "nuinsseg_organs", "nuinsseg_spleen", "tnbc_more"),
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


def scene(rng: np.random.Generator, real: Real) -> list[Example]:
    """The examples of one new simulated picture: one for each reading of it."""
    draw = 100 * rng.random()
    for simulate, percent in SCENES.items():
        if (draw := draw - percent) < 0:
            return [in_unit_range(example) for example in simulate(rng, real)]
    return [simulated(rng, real)]


class Curriculum:
    """Call it for the next batch."""

    def __init__(self, root: Path, seed: int, worker: int = 0) -> None:
        self.rng = np.random.default_rng([seed, worker])
        self.real = {
            name: [in_unit_range(example) for example in examples(root, name)] for name in DATASETS
        }
        self.repainted = {
            use: [example for name in names for example in self.real[name] if example.diameter]
            for use, names in _REPAINTED.items()
        }
        self.repainted["crowds"] = [
            self.real[name][index]
            for name, weight in _CROWDED.items()
            for index in self.rng.integers(len(self.real[name]), size=60 * weight)
        ]
        self.pool = [example for found in self.real.values() for example in found]
        # Within a set, an image with many objects has more to teach.
        shares = []
        for name, found in self.real.items():
            rich = np.sqrt([len(np.unique(example.labels)) + 4 for example in found])
            shares += list(DATASETS[name].weight * rich / rich.sum())
        self.shares = np.divide(shares, sum(shares))
        self.recent = deque[Example](maxlen=300)
        while len(self.recent) < 60:
            self.recent += scene(self.rng, self.repainted)

    def __call__(self) -> TrainingBatch:
        for _ in range(_NEW_SCENES):
            self.recent += scene(self.rng, self.repainted)
        chosen = [self._example() for _ in range(_NEAR + _ANYWHERE)]
        return batch(self.rng, chosen[:_NEAR], chosen[_NEAR:], prompted)

    def _example(self) -> Example:
        if self.rng.random() < _REAL_SHARE:
            return self.pool[self.rng.choice(len(self.pool), p=self.shares)]
        return self.recent[self.rng.integers(len(self.recent))]
