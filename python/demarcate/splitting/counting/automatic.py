"""The learned rule, for one batch of clumps: describe candidate objects, score them, and choose."""

from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from demarcate.geometry.clumps import Clumps
from demarcate.geometry.ellipses import Ellipses, unit_ball
from demarcate.geometry.moments import as_volume
from demarcate.splitting import regions
from demarcate.splitting.counting import Features
from demarcate.splitting.counting.candidates import Candidates, find_candidates
from demarcate.splitting.counting.choice import choose
from demarcate.splitting.counting.chords import draw_chords
from demarcate.splitting.counting.features import describe
from demarcate.splitting.counting.fragments import find_fragments
from demarcate.splitting.counting.graph import FragmentGraph, build_graph
from demarcate.splitting.counting.holes import SHEET_GAPS, fill_holes, list_holes
from demarcate.splitting.counting.outline import blurs, trace_outline
from demarcate.splitting.counting.patches import Patches, cut_patches, enlarge, reduce_patches
from demarcate.splitting.counting.population import HOLES, Population
from demarcate.splitting.counting.sheets import FEWEST, divide_by_size
from demarcate.splitting.options import Settings

NETWORKS = {2: "planes", 3: "volumes"}

_SPLITTING = 5.0
"""What `splitting=1` adds to the score of every object."""
_STIFFNESS = 40.0
"""How hard the score falls as an object's size leaves the `_LEEWAY` around a given diameter."""
_LEEWAY = 0.2
_THIN = 8.0
"""In a plane clump less thick than this, chords miss many cuts, so finer bulges count."""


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
    features: Features


@dataclass(frozen=True)
class Counter:
    """Clumps with their rows of `measure_shapes`. Their `indices` are given in rising order."""

    clumps: Clumps
    rows: np.ndarray
    population: Population
    settings: Settings

    def objects(self, indices: np.ndarray) -> list[ClumpObjects]:
        analysis = self.analyse(indices)
        patches, factors, fragments, graph, candidates, features = analysis
        scores, wholes = self._scores(analysis)
        owner, confidence = choose(graph, candidates, scores)
        # An object is known by its first fragment, and they are counted from 1 in each patch.
        leaders = np.full(len(scores), len(owner))
        np.minimum.at(leaders, owner, np.arange(len(owner)))
        leads = leaders[owner] == np.arange(len(owner))
        counted = np.append(0, leads.cumsum())
        first = counted[graph.first]
        numbers = counted[leaders[owner] + 1] - first[:-1].repeat(np.diff(graph.first))
        numbers, confidence = np.append(numbers, 0).astype(np.int32), confidence[leads].clip(0, 1)
        buried = features.column("cut_share")[owner[leads]] ** 2
        ndim, sides, expected = patches.ndim, self.settings.sides, None
        if self.settings.radius:
            expected = max(unit_ball(ndim) * self.settings.radius**ndim / prod(sides), 4**ndim)

        pieces, altered = [], (self.rows[indices, HOLES] > 0) | (factors > 1).any(axis=1)
        for t, (low, high) in enumerate(pairwise(first.tolist())):
            if t in wholes:
                pieces.append(ClumpObjects(None, np.array([wholes[t]])))
                continue
            labels, sure = None, confidence[low:high] if high > low else np.ones(1)
            if len(sure) > 1:
                labels = numbers.take(patches.crop(fragments, t)[0 if ndim == 2 else ...])
                if altered[t]:
                    labels = _on_clump(labels, factors[t], self.clumps.crop(indices[t]), len(sure))
            if expected or len(sure) >= FEWEST:
                labels = self.clumps.crop(indices[t]).astype(np.int32) if labels is None else labels
                labels, sure = divide_by_size(labels, sure, buried[low:high], sides, expected)
            pieces.append(ClumpObjects(labels if len(sure) > 1 else None, sure))
        return pieces

    def patches(self, indices: np.ndarray) -> tuple[Patches, np.ndarray]:
        """At the image's resolution, with holes treated as asked; and a pixel of each gap."""
        patches = cut_patches(self.clumps, indices, self.settings.sides)
        if not self.rows[indices, HOLES].any():
            return patches, np.empty(0, np.int64)
        holes = list_holes(self.clumps, indices, self.rows, patches)
        if self.settings.holes == "background":
            return patches, holes.middles
        return patches, fill_holes(holes, self.rows[indices], self.population, patches)

    def analyse(self, indices: np.ndarray) -> Analysis:
        patches, gaps = self.patches(indices)
        sheets = np.diff(np.searchsorted(np.sort(gaps), patches.starts)) >= SHEET_GAPS
        radii = patches.thickness / (1 + sheets)  # a sheet is up to twice as thick as its objects
        if self.settings.radius:
            radii = np.minimum(radii, 1.5 * self.settings.radius)
        patches, factors = reduce_patches(patches, radii, gaps)
        outline = trace_outline(patches)
        walls = draw_chords(patches, outline, sheets)
        fragments, first = find_fragments(patches, _relief(patches), walls)
        graph = build_graph(patches, outline, walls, fragments, first)
        candidates = find_candidates(graph, patches.ndim)
        features = describe(patches, graph, candidates, self.population)
        return Analysis(patches, factors, fragments, graph, candidates, features)

    def _scores(self, analysis: Analysis) -> tuple[np.ndarray, dict[int, float]]:
        """Of the candidates; and by patch, the chance of each whole that is likely one object."""
        features, (patch, _, _, wholes) = analysis.features, analysis.candidates
        more = _SPLITTING * self.settings.splitting
        scores = features.scores(NETWORKS[self.clumps.ndim]) + more
        scores[wholes] = features.scores("wholes", wholes) - more
        if radius := self.settings.radius:
            ratio = features.column("radius") + np.log(analysis.patches.unit[patch] / radius)
            scores -= np.minimum(_STIFFNESS * np.maximum(np.abs(ratio) - _LEEWAY, 0) ** 2, 25)
        chances = zip(patch[wholes].tolist(), expit(scores[wholes]).tolist(), strict=True)
        return scores, {t: chance for t, chance in chances if chance > 0.5}


def _relief(patches: Patches) -> np.ndarray:
    """The distance map, sharpened so that each bulge has a peak."""
    sharp, fine, broad = blurs(patches, patches.distance)
    for t in np.flatnonzero((patches.thickness < _THIN) & (patches.ndim == 2)):
        pixels = slice(*patches.starts[t : t + 2])
        sharp[pixels], broad[pixels] = 2 * (sharp[pixels] - fine[pixels]), 0
    sharp -= np.multiply(broad, 0.9, out=broad)
    return 2.5 * sharp


def _on_clump(
    labels: np.ndarray, factors: np.ndarray, inside: np.ndarray, count: int
) -> np.ndarray:
    """Labels of a reduced or filled patch, as connected objects on the clump's own pixels."""
    if factors.max() > 1:
        coarse, labels = as_volume(labels), np.empty(inside.shape, np.int32)
        enlarge(coarse, factors, as_volume(labels))
    return regions.completed(labels, inside, count)
