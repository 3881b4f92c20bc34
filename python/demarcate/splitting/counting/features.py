"""Describe each candidate object by numbers that do not depend on its position.

A feature "by_x" is the logarithm of the candidate's radius over that of x. Ratios are kept within
the range seen in training.
"""

import math
from typing import Any

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.counting import Features
from demarcate.splitting.counting import graph as g
from demarcate.splitting.counting.candidates import Candidates
from demarcate.splitting.counting.graph import TRAIT_NAMES, FragmentGraph
from demarcate.splitting.counting.moments import Shapes, spreads
from demarcate.splitting.counting.patches import Patches
from demarcate.splitting.counting.population import Population

_CONTACT_KINDS = ("cut", "weakest_cut", "seam", "strongest_seam")
"""A cut is a contact with another candidate, and a seam one inside. Each kind has every trait."""
_OF_TRAITS = tuple(f"{kind}_{trait}" for kind in _CONTACT_KINDS for trait in TRAIT_NAMES)


def describe(
    patches: Patches, graph: FragmentGraph, candidates: Candidates, population: Population
) -> Features:
    ndim, patch = patches.ndim, candidates.patch
    sums = _as_one(graph.fragments, candidates.first, candidates.parts)
    spacing, peak, unit = patches.spacing[patch], sums[:, g.PEAK], patches.unit[patch]
    shapes = Shapes.of(sums, spacing, ndim)
    radius = radius_of(shapes.size, ndim)
    across = radius ** (ndim - 1)
    traits, totals = _add_contacts(graph, candidates.first, candidates.parts, sums, across)
    features = _of_contacts(totals, sums, across)
    features |= _of_shape(sums, shapes, radius, spacing, ndim)
    features |= _against_clump(graph, sums, radius, patch, ndim)
    features |= _against_clumps(np.log(radius * unit), population)
    features |= _against_singles(np.log(radius * unit), np.log(peak * unit), population)
    features["by_thickness"] = np.log(radius / patches.thickness[patch])
    features["fragments"] = np.log(np.diff(candidates.first))
    names, rows = Features.of(features, len(patch))
    return Features(names + _OF_TRAITS, np.hstack([rows, traits]))


@kernel
def _as_one(fragments: np.ndarray, first: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The row that the `parts` from each of `first` to the next would have as one fragment."""
    out = np.zeros((len(first) - 1, fragments.shape[1]))
    for c in range(len(out)):
        for i in range(first[c], first[c + 1]):
            for k in range(g.NOTCH + 1):
                value = fragments[parts[i], k]
                out[c, k] = out[c, k] + value if k < g.PEAK else max(out[c, k], value)
    return out


def _root(values: np.ndarray) -> np.ndarray:
    """Spreads out small values."""
    return np.sqrt(np.maximum(values, 0))


def _of_outline(sums: np.ndarray) -> dict[str, Any]:
    concave, pointed, rough = _root(sums.T[g.CONCAVE : g.ROUGH + 1] / (sums[:, g.SURFACE] + 1))
    return {"concave": concave, "pointed": pointed, "rough": rough, "notch": sums[:, g.NOTCH]}


def _of_shape(
    sums: np.ndarray, shapes: Shapes, radius: np.ndarray, spacing: np.ndarray, ndim: int
) -> dict[str, Any]:
    """`sums` has the row that each candidate's fragments would have as one."""
    ideal = shapes.size * ndim / radius
    height = _root(sums[:, 4] / sums[:, 0] - shapes.centres[:, 0] ** 2) * spacing[:, 0]
    return _of_outline(sums) | {
        "radius": np.log(radius),
        "coarseness": 1 / radius,
        "misfit": _root(shapes.misfit),
        "elongation": shapes.elongation,
        "length": np.log(shapes.longest / radius),
        "height": height / radius,
        "peak": np.minimum(sums[:, g.PEAK] / shapes.shortest, 3),
        "depth": np.minimum(sums[:, g.DEPTH] / sums[:, 0] / radius, 1.5),
        "surface": np.minimum(sums[:, g.SURFACE] / ideal, 3),
        "border": np.minimum(sums[:, g.BORDER] / ideal, 1),
        "convex": sums[:, g.CONVEX] / (sums[:, g.SURFACE] + 1),
        "curvature": np.minimum(sums[:, g.CURVATURE] / (sums[:, g.CONVEX] + 1) * radius, 8),
        "pixel": np.maximum.reduce(list(spacing.T)) / radius,
    }


def _against_clump(
    graph: FragmentGraph, sums: np.ndarray, radius: np.ndarray, patch: np.ndarray, ndim: int
) -> dict[str, Any]:
    """From all the fragments of each candidate's clump."""
    fragments, counts = graph.fragments, np.diff(graph.first)
    whole = _as_one(fragments, graph.first, np.arange(len(fragments)))[patch]
    owners, rest = np.arange(len(counts)).repeat(counts), whole - sums
    sizes, peaks = (
        np.bincount(owners, fragments[:, k] * fragments[:, 0])[patch] / whole[:, 0]
        for k in (0, g.PEAK)
    )
    return {f"clump_{name}": values for name, values in _of_outline(whole).items()} | {
        "clump_misfit": _root(spreads(whole, ndim)[1]),
        "clump_fragments": np.log(np.minimum(counts[patch], 100)),
        "share": sums[:, 0] / whole[:, 0],
        "rest_misfit": _root(spreads(rest, ndim)[1]),
        "by_rest": np.log(sums[:, 0] / np.maximum(rest[:, 0], 1)).clip(-3, 3) / ndim,
        "by_fragments": np.log(sums[:, 0] / sizes).clip(-3, 3) / ndim,
        "by_peaks": np.log(radius / peaks).clip(-3, 3),
        "peak_by_peaks": np.log(sums[:, g.PEAK] / peaks).clip(-3, 3),
    }


def _of_contacts(totals: np.ndarray, sums: np.ndarray, across: np.ndarray) -> dict[str, Any]:
    """`across` is the size of a section through each candidate."""
    cut, seam, inner_cut, inner_seam, cuts, longest, saddle, waist, rival = totals
    return {
        "cut_share": _root(cut / (cut + sums[:, g.SURFACE] + 1e-9)),
        "cuts": _root(cuts),
        "longest_cut": _root(longest / across),
        "seams": _root(seam / across),
        "inner_cuts": inner_cut / (cut + 1e-9),
        "inner_seams": inner_seam / (seam + 1e-9),
        "saddle": saddle / sums[:, g.PEAK],
        "waist": waist,
        "rival": rival / (rival + sums[:, g.PEAK]),
    }


@kernel
def _add_contacts(
    graph: FragmentGraph, first: np.ndarray, parts: np.ndarray, sums: np.ndarray, across: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each trait's mean and least over the cuts and mean and most over the seams; and totals."""
    _, fragments, _, contacts, link_first, links = graph
    out, totals = np.empty((len(sums), 4 * g.TRAITS), np.float32), np.zeros((9, len(sums)))
    marks = np.zeros(len(fragments), np.int64)
    for c in range(len(out)):
        for i in range(first[c], first[c + 1]):
            marks[parts[i]] = c + 1
        traits = out[c]
        traits[:] = 0
        cut = seam = inner_cut = inner_seam = cuts = longest = saddle = waist = rival = 0.0
        for fragment in parts[first[c] : first[c + 1]]:
            for link in range(link_first[fragment], link_first[fragment + 1]):
                other, contact = links[link, 0], contacts[links[link, 1]]
                area = contact[g.AREA]
                inner = area * (contact[g.RIM] == 0)
                if marks[other] <= c:
                    cut, inner_cut, longest = cut + area, inner_cut + inner, max(longest, area)
                    for k in range(g.TRAITS):
                        traits[k] += area / cut * (contact[k] - traits[k])
                        if not cuts or contact[k] < traits[g.TRAITS + k]:
                            traits[g.TRAITS + k] = contact[k]
                    cuts, saddle = cuts + 1, max(saddle, contact[g.SADDLE])
                    rival = max(rival, fragments[other, g.PEAK])
                elif other > fragment:
                    seam, inner_seam = seam + area, inner_seam + inner
                    weight = min(2 * area / across[c] + max(contact[g.NECK], 0.0), 1.0)
                    for k in range(g.TRAITS):
                        mean, most = 2 * g.TRAITS + k, 3 * g.TRAITS + k
                        traits[mean] += area / seam * (contact[k] - traits[mean])
                        traits[most] = max(np.float64(traits[most]), weight * contact[k])
                    waist = max(waist, weight * (1 - contact[g.SADDLE] / sums[c, g.PEAK]))
        found = cut, seam, inner_cut, inner_seam, cuts, longest, saddle, waist, rival
        for k in range(len(totals)):
            totals[k, c] = found[k]
    return out, totals


def _against_singles(radius: np.ndarray, peak: np.ndarray, singles: Population) -> dict[str, Any]:
    """`radius` and `peak` are logarithms. All are zero where no object stands alone."""
    typical, trust = math.log(singles.radius or 1), singles.trust
    ratio = (radius - typical).clip(-1.5, 1.5)
    features = {
        "singles_trust": trust,
        "singles": math.log(min(singles.number or 1, 200)),
        "singles_spread": min(singles.spread, 1),
        "singles_share": math.sqrt(singles.share),
        "singles_misfit": math.sqrt(max(singles.misfit, 0)),
        "singles_elongation": singles.elongation,
        "singles_high_elongation": min(singles.high_elongation, 2),
        "singles_radius": min(4 / (singles.radius or 1), 2),
        "by_singles": ratio,
        "by_trusted_singles": ratio * trust,
        "by_singles_spread": np.tanh(ratio / (3 * singles.spread + 0.2)) * trust,
        "from_singles": abs(ratio) * trust,
        "peak_by_singles": (peak - typical).clip(-1.5, 1.5),
        "by_small_singles": (radius - typical - math.log(singles.smallest)).clip(-1, 1) * trust,
        "by_large_singles": (radius - typical - math.log(singles.largest)).clip(-1, 1) * trust,
    }
    return features if singles.radius else dict.fromkeys(features, 0.0)


def _against_clumps(radius: np.ndarray, clumps: Population) -> dict[str, Any]:
    return {
        "clumps": math.log(min(max(clumps.clumps, 1), 200)),
        "clumps_low_misfit": math.sqrt(max(clumps.low_misfit, 0)),
        "clumps_misfit": math.sqrt(max(clumps.median_misfit, 0)),
        "clumps_dent": clumps.median_dent,
        "clumps_elongation": min(clumps.median_elongation, 2),
        "clumps_holes": math.sqrt(clumps.holed),
        "by_small_clumps": (radius - math.log(clumps.small_radius)).clip(-3, 3),
        "by_clumps": (radius - math.log(clumps.median_radius)).clip(-3, 3),
    }
