"""The learned rule, for one batch of clumps: describe candidate objects, score them, and choose."""

from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses, radius_of
from demarcate.geometry.moments import as_volume
from demarcate.splitting import regions
from demarcate.splitting.counting import sheets, shipped_network
from demarcate.splitting.counting.candidates import (
    MOST_FRAGMENTS,
    Candidates,
    find_candidates,
    whole_clumps,
)
from demarcate.splitting.counting.choice import choose
from demarcate.splitting.counting.chords import draw_chords
from demarcate.splitting.counting.features import FEATURES, column, describe
from demarcate.splitting.counting.fragments import find_fragments
from demarcate.splitting.counting.graph import FragmentGraph, build_graph
from demarcate.splitting.counting.holes import SHEET_GAPS, fill_holes, list_holes
from demarcate.splitting.counting.outline import blurs, trace_outline
from demarcate.splitting.counting.patches import (
    Patches,
    cut_patches,
    enlarge,
    reduce_patches,
    reductions,
)
from demarcate.splitting.counting.population import (
    HOLES,
    Population,
    relative_sides,
    relative_spacing,
)
from demarcate.splitting.options import Settings

NETWORKS = {2: "planes", 3: "volumes"}

_SPLITTING = 5.0
"""What `splitting=1` adds to the score of every object."""
_STIFFNESS = 40.0
"""How hard the score falls as an object's size leaves the `_LEEWAY` around a given diameter."""
_LEEWAY = 0.2
_THIN = 8.0
"""In a plane clump less thick than this, chords miss many cuts, so finer bulges count."""
_MOST_IN_ONE = 200
"""A clump of more fragments is never one object."""


class ClumpObjects(NamedTuple):
    """The objects of one clump."""

    labels: np.ndarray | None
    """From 1, over the clump's box; None for a single object."""
    confidence: np.ndarray
    ellipses: Ellipses | None = None
    """Where a fit drew the boundaries: its ellipses, from the corner of the box."""


PLAIN = ClumpObjects(None, np.array([0.999]))
"""A clump that is plainly one object. In the training images, one in a thousand was not."""


class Analysis(NamedTuple):
    """A batch of clumps, ready to be scored."""

    patches: Patches
    """At the working resolution."""
    factors: np.ndarray
    """(n, 3): image pixels in one pixel of each patch."""
    fragments: np.ndarray
    """For each pixel of the patches, its fragment or -1."""
    graph: FragmentGraph
    candidates: Candidates
    features: np.ndarray


class _Chosen(NamedTuple):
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
        labels = np.maximum(self.of_fragment.take(fragments) - self.first[patch], 0)
        return labels.reshape(labels.shape[-analysis.patches.ndim :])


def count_objects(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
) -> list[ClumpObjects]:
    """Split the clumps `indices`, which are in rising order."""
    analysis = analyse(clumps, indices, rows, population, settings)
    found = _choose_objects(analysis, _scores(analysis, population, settings))
    buried = column(analysis.features, "cut_share")[found.candidates] ** 2
    wholes = _wholes(analysis, population, settings)
    sides = relative_sides(settings.spacing, clumps.ndim)
    expected = None
    if settings.diameter is not None:
        size = (population.radius / radius_of(1.0, clumps.ndim)) ** clumps.ndim
        expected = max(size / prod(sides), 4**clumps.ndim)

    pieces, altered = [], (rows[indices, HOLES] > 0) | (analysis.factors > 1).any(axis=1)
    for t, (low, high) in enumerate(pairwise(found.first)):
        if t in wholes:
            pieces.append(ClumpObjects(None, np.array([wholes[t]])))
            continue
        labels, sure = None, found.confidence[low:high] if high > low else np.ones(1)
        if high - low > 1:
            labels = found.labels(analysis, t)
            if altered[t]:
                labels = _on_clump(labels, analysis.factors[t], clumps.crop(indices[t]), high - low)
        if expected or high - low >= sheets.FEWEST:
            labels = clumps.crop(indices[t]).astype(np.int32) if labels is None else labels
            labels, sure = sheets.divide_by_size(labels, sure, buried[low:high], sides, expected)
        pieces.append(ClumpObjects(labels if len(sure) > 1 else None, sure))
    return pieces


def filled_patches(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
) -> tuple[Patches, np.ndarray]:
    """Patches at the image's resolution with holes treated as asked, and a pixel of each gap."""
    patches = cut_patches(clumps, indices, relative_spacing(settings.spacing))
    if not rows[indices, HOLES].any():
        return patches, np.empty(0, np.int64)
    holes = list_holes(clumps, indices, rows, patches)
    if settings.holes == "background":
        return patches, holes.middles
    return patches, fill_holes(holes, rows[indices], population, patches)


def analyse(
    clumps: Clumps,
    indices: np.ndarray,
    rows: np.ndarray,
    population: Population,
    settings: Settings,
) -> Analysis:
    """Analyse the clumps `indices`, which are in rising order."""
    patches, gaps = filled_patches(clumps, indices, rows, population, settings)
    sheets = np.diff(np.searchsorted(np.sort(gaps), patches.starts)) >= SHEET_GAPS
    radii = patches.thickness / (1 + sheets)  # a sheet is up to twice as thick as its objects
    if settings.diameter:
        radii = np.minimum(radii, 1.5 * population.radius)
    factors = reductions(patches, radii)
    if (factors > 1).any():
        patches = reduce_patches(patches, factors, gaps)
    outline = trace_outline(patches)
    walls = draw_chords(patches, outline, sheets)
    between = np.subtract(patches.inside.view(bool) & (walls == 0), 1, dtype=np.int32)
    fragments, first = find_fragments(patches, _relief(patches), between, walls)
    graph = build_graph(patches, outline, walls, fragments, first)
    candidates = find_candidates(graph, patches.ndim)
    features = describe(patches, graph, candidates, population)
    return Analysis(patches, factors, fragments, graph, candidates, features)


def describe_ragged(analysis: Analysis, population: Population) -> tuple[np.ndarray, np.ndarray]:
    """The plane patches with more fragments than a candidate holds, and their features as wholes.

    Such a clump is several objects, or one with a ragged or branched outline.
    """
    patches, graph, counts = analysis.patches, analysis.graph, np.diff(analysis.graph.first)
    ragged = (counts > MOST_FRAGMENTS) & (counts <= _MOST_IN_ONE) & (patches.ndim == 2)
    if not ragged.any():
        return np.flatnonzero(ragged), analysis.features[:0]
    return np.flatnonzero(ragged), describe(patches, graph, whole_clumps(graph, ragged), population)


def _relief(patches: Patches) -> np.ndarray:
    """The distance map, sharpened so that each bulge has a peak."""
    sharp, fine, broad = blurs(patches, patches.distance)
    for t in np.flatnonzero((patches.thickness < _THIN) & (patches.ndim == 2)):
        pixels = slice(*patches.starts[t : t + 2])
        sharp[pixels], broad[pixels] = 2 * (sharp[pixels] - fine[pixels]), 0
    return 2.5 * (sharp - 0.9 * broad)


def _choose_objects(analysis: Analysis, scores: np.ndarray) -> _Chosen:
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
        coarse, labels = as_volume(labels), np.empty(inside.shape, np.int32)
        enlarge(coarse, factors, as_volume(labels))
    return regions.completed(labels, inside, count)
