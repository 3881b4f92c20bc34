"""The learned rule, for one batch of clumps."""

from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.objects.clumps import Clumps
from demarcate.objects.ellipses import Ellipses, radius_of
from demarcate.objects.moments import as_volume
from demarcate.splitting import regions
from demarcate.splitting.counting import sheets, shipped_network
from demarcate.splitting.counting.analysis import Analysis, analyse, describe_ragged
from demarcate.splitting.counting.choice import choose
from demarcate.splitting.counting.features import CUT_SHARE, FEATURES, RADIUS, SHARE
from demarcate.splitting.counting.population import HOLES, Population, relative_sides
from demarcate.splitting.counting.resolution import enlarge
from demarcate.splitting.settings import Settings

NETWORKS = {2: "planes", 3: "volumes"}

_SPLITTING = 5.0
"""What `splitting=1` adds to the score of every object."""
_STIFFNESS = 40.0
"""How hard the score falls as an object's size leaves the `_LEEWAY` around a given diameter."""
_LEEWAY = 0.2
_WHOLE = {2: 1.5, 3: 0.0}
"""Added to the score of a whole clump: cutting a lone cell is the error that users mind most."""
_COARSE, _COARSE_BONUS = (4.0, 7.0), (1.5, 0.0)
"""Added to every object's score, by the thickness of a plane clump in the image's pixels. Few
pixels hide notches, so that the likeliest partition has too few objects."""


class Pieces(NamedTuple):
    """The objects of one clump."""

    labels: np.ndarray | None
    """From 1, over the clump's box; None for a single object."""
    confidence: np.ndarray
    ellipses: Ellipses | None = None
    """Where a fit drew the boundaries: its ellipses, from the corner of the box."""


class _Chosen(NamedTuple):
    """The objects of a batch, in the order of their first fragments."""

    first: list[int]
    """The first object of each patch, and the number of objects."""
    candidates: np.ndarray
    confidence: np.ndarray
    of_fragment: np.ndarray
    """Each fragment's object, from 1, and then a 0 for the pixels of no fragment."""


def find_objects(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
) -> list[Pieces]:
    """Split the clumps `indices`, which are in rising order."""
    analysis = analyse(clumps, indices, rows, population, settings)
    found = _choose(analysis, _scores(analysis, population, settings))
    buried = analysis.features[found.candidates, CUT_SHARE] ** 2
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
            pieces.append(Pieces(None, np.array([wholes[t]])))
            continue
        labels, sure = None, found.confidence[low:high] if high > low else np.ones(1)
        if high - low > 1:
            labels = np.maximum(
                found.of_fragment[analysis.patches.crop(analysis.fragments, t)] - low, 0
            )
            if rows[index, HOLES] or analysis.factors[t].max() > 1:
                labels = _on_clump(labels, analysis.factors[t], clumps.crop(index), high - low)
            labels = labels.reshape(labels.shape[-clumps.ndim :])
        if expected or high - low >= sheets.FEWEST:
            labels = clumps.crop(index).astype(np.int32) if labels is None else labels
            labels, sure = sheets.divide_by_size(labels, sure, buried[low:high], sides, expected)
        pieces.append(Pieces(labels if len(sure) > 1 else None, sure))
    return pieces


def _choose(analysis: Analysis, scores: np.ndarray) -> _Chosen:
    owner, confidence = choose(analysis.graph, analysis.candidates, scores)
    _, leaders, objects = np.unique(owner, return_index=True, return_inverse=True)
    order = np.argsort(leaders)
    of_fragment, leaders = np.append(np.argsort(order)[objects] + 1, 0), leaders[order]
    first = np.searchsorted(leaders, analysis.graph.first).tolist()
    return _Chosen(
        first, owner[leaders], confidence[leaders].clip(0, 1), of_fragment.astype(np.int32)
    )


def _scores(analysis: Analysis, population: Population, settings: Settings) -> np.ndarray:
    patches, rows = analysis.patches, np.diff(analysis.candidates.first)
    scores = shipped_network(NETWORKS[patches.ndim], FEATURES)(analysis.features)
    scores += _SPLITTING * settings.splitting
    scores += _WHOLE[patches.ndim] * (analysis.features[:, SHARE] == 1)
    if patches.ndim == 2:
        thickness = patches.thickness * patches.unit
        scores += np.repeat(np.interp(thickness, _COARSE, _COARSE_BONUS), rows)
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
    ratio = features[:, RADIUS] + np.log(units / population.radius)
    return np.minimum(_STIFFNESS * np.maximum(np.abs(ratio) - _LEEWAY, 0) ** 2, 25)


def _on_clump(
    labels: np.ndarray, factors: np.ndarray, inside: np.ndarray, count: int
) -> np.ndarray:
    """Labels of a reduced or filled patch, as connected objects on the clump's own pixels."""
    inside = as_volume(inside)
    if factors.max() > 1:
        labels = enlarge(labels, factors, inside.shape)
    return regions.connect(np.where(labels > 0, labels, regions.UNCLAIMED) * inside, count)
