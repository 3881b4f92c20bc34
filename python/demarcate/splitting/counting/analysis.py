"""From a batch of clumps to described candidate objects: all that training shares with use."""

from typing import NamedTuple

import numpy as np

from demarcate.geometry.clumps import Clumps
from demarcate.splitting.counting.candidates import (
    MOST_FRAGMENTS,
    Candidates,
    find_candidates,
    whole_clumps,
)
from demarcate.splitting.counting.chords import draw_chords
from demarcate.splitting.counting.features import describe
from demarcate.splitting.counting.fragments import find_fragments
from demarcate.splitting.counting.graph import FragmentGraph, build_graph
from demarcate.splitting.counting.holes import SHEET_GAPS, fill_holes, list_holes
from demarcate.splitting.counting.outline import blurs, trace_outline
from demarcate.splitting.counting.patches import Patches, cut_patches
from demarcate.splitting.counting.population import HOLES, Population, relative_spacing
from demarcate.splitting.counting.resolution import reduce_patches, reductions
from demarcate.splitting.settings import Settings

_THIN = 8.0
"""In a plane clump less thick than this, chords miss many cuts, so finer bulges count."""
_MOST_IN_ONE = 200
"""A clump of more fragments is never one object."""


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
    # A sheet is up to twice as thick as its objects.
    radii = np.minimum(
        _working_radii(patches, population, settings), patches.thickness / (1 + sheets)
    )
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


def _working_radii(patches: Patches, population: Population, settings: Settings) -> np.ndarray:
    """A thick clump is either a large object or many small ones with no gaps between them."""
    if not population.radius:
        return patches.thickness
    radii = np.minimum(patches.thickness, 1.5 * population.radius)
    return radii if settings.diameter else np.maximum(radii, patches.thickness / 2)


def _relief(patches: Patches) -> np.ndarray:
    """The distance map, sharpened so that each bulge has a peak."""
    sharp, fine, broad = blurs(patches, patches.distance)
    for t in np.flatnonzero((patches.thickness < _THIN) & (patches.ndim == 2)):
        pixels = slice(*patches.starts[t : t + 2])
        sharp[pixels], broad[pixels] = 2 * (sharp[pixels] - fine[pixels]), 0
    return 2.5 * (sharp - 0.9 * broad)
