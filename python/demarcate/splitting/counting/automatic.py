"""The learned rule, for one batch of clumps."""

from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume
from demarcate.splitting import regions
from demarcate.splitting.counting import sheets, shipped_network
from demarcate.splitting.counting.analysis import Analysis, analyse, describe_ragged
from demarcate.splitting.counting.choice import choose
from demarcate.splitting.counting.features import FEATURES, column
from demarcate.splitting.counting.population import HOLES, Population, relative_sides
from demarcate.splitting.counting.resolution import enlarge
from demarcate.splitting.settings import Settings

NETWORKS = {2: "planes", 3: "volumes"}

_SPLITTING = 5.0
"""What `splitting=1` adds to the score of every object."""
_STIFFNESS = 40.0
"""How hard the score falls as an object's size leaves the `_LEEWAY` around a given diameter."""
_LEEWAY = 0.2


class ClumpObjects(NamedTuple):
    """The objects of one clump."""

    labels: np.ndarray | None
    """From 1, over the clump's box; None for a single object."""
    confidence: np.ndarray
    ellipses: Ellipses | None = None
    """Where a fit drew the boundaries: its ellipses, from the corner of the box."""


PLAIN = ClumpObjects(None, np.array([0.999]))
"""A clump that is plainly one object. In the training images, one in a thousand was not."""


class Chosen(NamedTuple):
    """The objects of a batch, in the order of their first fragments."""

    first: list[int]
    """The first object of each patch, and the number of objects."""
    candidates: np.ndarray
    confidence: np.ndarray
    of_fragment: np.ndarray
    """Each fragment's object, from 1, and then a 0 for the pixels of no fragment."""

    def labels(self, analysis: Analysis, patch: int) -> np.ndarray:
        """One patch's objects, from 1, with the image's number of axes."""
        fragments = analysis.patches.crop(analysis.fragments, patch)
        labels = np.maximum(self.of_fragment[fragments] - self.first[patch], 0)
        return labels.reshape(labels.shape[-analysis.patches.ndim :])


def find_objects(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
) -> list[ClumpObjects]:
    """Split the clumps `indices`, which are in rising order."""
    analysis = analyse(clumps, indices, rows, population, settings)
    found = choose_objects(analysis, _scores(analysis, population, settings))
    buried = column(analysis.features, "cut_share")[found.candidates] ** 2
    wholes = _wholes(analysis, population, settings)
    sides = relative_sides(settings.spacing, clumps.ndim)
    expected = None
    if settings.diameter is not None:
        size = (population.radius / radius_of(1.0, clumps.ndim)) ** clumps.ndim
        expected = max(size / prod(sides), 4**clumps.ndim)

    pieces = []
    for t, (index, low, high) in enumerate(
        zip(indices, found.first, found.first[1:], strict=False)
    ):
        if t in wholes:
            pieces.append(ClumpObjects(None, np.array([wholes[t]])))
            continue
        labels, sure = None, found.confidence[low:high] if high > low else np.ones(1)
        if high - low > 1:
            labels = found.labels(analysis, t)
            if rows[index, HOLES] or analysis.factors[t].max() > 1:
                labels = _on_clump(labels, analysis.factors[t], clumps.crop(index), high - low)
        if expected or high - low >= sheets.FEWEST:
            labels = clumps.crop(index).astype(np.int32) if labels is None else labels
            labels, sure = sheets.divide_by_size(labels, sure, buried[low:high], sides, expected)
        pieces.append(ClumpObjects(labels if len(sure) > 1 else None, sure))
    return pieces


def choose_objects(analysis: Analysis, scores: np.ndarray) -> Chosen:
    owner, confidence = choose(analysis.graph, analysis.candidates, scores)
    _, leaders, objects = np.unique(owner, return_index=True, return_inverse=True)
    order = np.argsort(leaders)
    of_fragment, leaders = np.append(np.argsort(order)[objects] + 1, 0), leaders[order]
    first = np.searchsorted(leaders, analysis.graph.first).tolist()
    return Chosen(
        first, owner[leaders], confidence[leaders].clip(0, 1), of_fragment.astype(np.int32)
    )


def _scores(analysis: Analysis, population: Population, settings: Settings) -> np.ndarray:
    patches, rows = analysis.patches, np.diff(analysis.candidates.first)
    scores = shipped_network(NETWORKS[patches.ndim], FEATURES)(analysis.features)
    scores += _SPLITTING * settings.splitting
    units = np.repeat(patches.unit, rows)
    return scores - _size_penalty(analysis.features, units, population, settings)


def _wholes(analysis: Analysis, population: Population, settings: Settings) -> dict[int, float]:
    """The patches of very many fragments that are one object after all, and how surely."""
    ragged, features = describe_ragged(analysis, population)
    if not len(ragged):
        return {}
    odds = shipped_network("wholes", FEATURES)(features) - _SPLITTING * settings.splitting
    odds -= _size_penalty(features, analysis.patches.unit[ragged], population, settings)
    return dict(zip(ragged[odds > 0].tolist(), expit(odds[odds > 0]).tolist(), strict=True))


def _size_penalty(
    features: np.ndarray, units: np.ndarray, population: Population, settings: Settings
) -> np.ndarray | float:
    """For candidates whose size is not the diameter that the user gave."""
    if settings.diameter is None:
        return 0.0
    ratio = column(features, "radius") + np.log(units / population.radius)
    return np.minimum(_STIFFNESS * np.maximum(np.abs(ratio) - _LEEWAY, 0) ** 2, 25)


def _on_clump(
    labels: np.ndarray, factors: np.ndarray, inside: np.ndarray, count: int
) -> np.ndarray:
    """Labels of a reduced or filled patch, as connected objects on the clump's own pixels."""
    if factors.max() > 1:
        labels = enlarge(as_volume(labels), factors, as_volume(inside).shape)
    return regions.completed(labels, inside, count)
