"""A stand-in for the cell model in tests of plumbing, which no retraining can change."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from demarcate.models.model import Description, Model
from demarcate.models.network import BLOCK, DIAMETER, INPUTS, SIZES
from demarcate.teaching.targets import flows


class Thresholder(Model):
    """Its cells are the bright patches, cut at their necks. Each is a nucleus."""

    def __init__(self):
        sure = {"intercept": 3.0}
        regressions = {"confidence": sure, "quality": sure, "apart": sure}
        super().__init__({}, Description(format=2, inputs=INPUTS, **regressions))

    def __reduce__(self):
        return Thresholder, ()

    @cached_property
    def runtime(self):
        return self

    def pixels(self, inputs):
        cells = [self._cells(crop) for crop in inputs]
        return np.array([[np.where(c, 5, -5), *flows(c), 0 * c] for c in cells], np.float32)

    def blocks(self, inputs):
        found = []
        for cells in map(self._cells, inputs):
            areas = np.bincount(cells.ravel())[cells[::BLOCK, ::BLOCK]]
            misfit = np.log2(2 * np.sqrt(areas / np.pi) / SIZES[:, None, None])
            cell = np.where(cells[::BLOCK, ::BLOCK], 9, -19)
            found.append([cell, 0 * cell + 5, *-((misfit / 0.25) ** 2)])
        return np.array(found, np.float32)

    @staticmethod
    def _cells(crop):
        bright = ndimage.gaussian_filter(crop[:3].max(axis=0), 1) > 0.8
        cores = ndimage.label(ndimage.distance_transform_edt(bright) > 0.3 * DIAMETER)[0]
        if not cores.any():
            return ndimage.label(bright)[0]
        nearest = ndimage.distance_transform_edt(cores == 0, return_indices=True)[1]
        return cores[*nearest] * bright
