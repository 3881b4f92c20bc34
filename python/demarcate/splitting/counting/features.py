"""Describe each candidate object by numbers that do not depend on its position.

A feature "by_x" is the logarithm of the candidate's radius over that of x.
"""

import math
from typing import Any

import numpy as np

from demarcate.core.parallel import kernel, subkernel, vector_subkernel
from demarcate.splitting.counting import graph as g
from demarcate.splitting.counting.candidates import Candidates
from demarcate.splitting.counting.graph import TRAIT_NAMES, FragmentGraph
from demarcate.splitting.counting.moments import (
    ELLIPSE,
    ELLIPSE_ROOM,
    MOMENTS,
    fit_ellipse,
    misfit_of,
    radius_at,
)
from demarcate.splitting.counting.patches import Patches
from demarcate.splitting.counting.population import Population

_OF_SHAPE = (
    *("radius", "coarseness", "fragments", "misfit", "elongation", "length", "height", "peak"),
    *("depth", "surface", "border", "concave", "pointed", "rough", "notch", "pixel"),
    *("convex", "curvature", "solidity", "box_fill", "asymmetry", "width"),
)
_OF_OUTLINE = (
    *("excess", "departure", "inward", "outward", "residual", "residual_share", "pear", "bend"),
    *("box", "deeper_waist", "shallower_waist", "along", "across", "ends", "shift_along"),
    *("shift_across", "stretch"),
)
_OF_CONTEXT = (
    *("by_thickness", "share", "rest_misfit", "cut_share", "seams", "saddle", "waist", "rival"),
    *("cut_radius", "cuts", "longest_cut", "inner_cuts", "inner_seams", "by_rest"),
)
_OF_CLUMP = (
    *("clump_misfit", "clump_concave", "clump_pointed", "clump_rough", "clump_fragments"),
    *("clump_notch", "by_fragments", "by_peaks", "peak_by_peaks"),
)
FROM_SINGLES = (
    *("singles_trust", "singles", "singles_spread", "singles_share", "singles_misfit"),
    *("singles_elongation", "by_singles", "by_trusted_singles", "by_singles_spread"),
    *("from_singles", "peak_by_singles", "by_small_singles", "by_large_singles"),
    *("singles_roughness", "singles_high_elongation", "singles_radius"),
)
"""The features that are zero where no object stands alone."""
FROM_CLUMPS = (
    *("clumps", "clumps_low_misfit", "clumps_misfit", "clumps_dent", "clumps_elongation"),
    *("by_small_clumps", "by_clumps", "by_chords", "clumps_roughness", "clumps_holes"),
)
"""The features that come from all the image's clumps."""
OF_IMAGE = (*FROM_CLUMPS, "singles_roughness", "singles_high_elongation", "singles_radius")
"""Those by which one image differs most from the next."""
CONTACT_KINDS = ("cut", "weakest_cut", "seam", "strongest_seam")
"""A cut is a contact with another candidate, and a seam one inside. Each kind has every trait."""

_SCALARS = (*_OF_SHAPE, *_OF_OUTLINE, *_OF_CONTEXT, *_OF_CLUMP, *FROM_SINGLES, *FROM_CLUMPS)
FEATURES = (*_SCALARS, *(f"{kind}_{trait}" for kind in CONTACT_KINDS for trait in TRAIT_NAMES))
RECORD = np.dtype(
    [(name, "f4") for name in _SCALARS] + [(kind, "f4", len(TRAIT_NAMES)) for kind in CONTACT_KINDS]
)
"""One row of `FEATURES`."""
_MOST_POINTS = 512
"""Of a candidate's outline."""


def column(features: np.ndarray, name: str) -> np.ndarray:
    return features[:, FEATURES.index(name)]


def describe(
    patches: Patches, graph: FragmentGraph, candidates: Candidates, population: Population
) -> np.ndarray:
    """A float32 row of `FEATURES` for each candidate."""
    out, lengths = np.zeros(candidates.first[-1], RECORD), np.empty((2, candidates.first[-1]))
    numbers = np.arange(len(graph.fragments), dtype=np.int32)
    _describe(
        *candidates, graph, numbers, patches.ndim, patches.spacing, patches.thickness, lengths, out
    )
    radius, peak = np.log(lengths * np.repeat(patches.unit, np.diff(candidates.first)))
    features = _against_clumps(radius, population)
    features |= _against_singles(radius, peak, population) if population.radius else {}
    for name, values in features.items():
        out[name] = values
    return out.view(np.float32).reshape(-1, len(FEATURES))


@kernel
def _describe(
    first: np.ndarray,
    members: np.ndarray,
    graph: FragmentGraph,
    numbers: np.ndarray,
    ndim: int,
    spacing: np.ndarray,
    thickness: np.ndarray,
    lengths: np.ndarray,
    out: np.ndarray,
) -> None:
    """`numbers` counts the fragments. `lengths` gets each candidate's radius and its peak."""
    fragments = graph.fragments
    sums, whole = np.empty(g.FRAGMENT_COLUMNS), np.empty(g.FRAGMENT_COLUMNS)
    rest, ellipse, marks = (
        np.empty(MOMENTS),
        np.empty(ELLIPSE_ROOM),
        np.full(len(fragments), -1, np.int64),
    )
    polar, gram = np.empty((12, _MOST_POINTS), np.float32), np.empty((10, 10))
    for t in range(len(first) - 1):
        if first[t] == first[t + 1]:
            continue
        every = numbers[graph.first[t] : graph.first[t + 1]]
        _join(fragments, every, whole)
        sizes = peaks = 0.0
        for fragment in every:
            sizes += fragments[fragment, 0] ** 2 / whole[0]
            peaks += fragments[fragment, 0] * fragments[fragment, g.PEAK] / whole[0]
        misfit, surface = _root(misfit_of(whole, ndim)), whole[g.SURFACE] + 1
        for c in range(first[t], first[t + 1]):
            parts, row = members[c, 1 : members[c, 0] + 1], out[c]
            for fragment in parts:
                marks[fragment] = c
            _join(fragments, parts, sums)
            radius = _shape(sums, spacing[t], ndim, ellipse, row)
            if ndim == 2:
                _hull(sums, spacing[t], ellipse, radius, row)
            _contacts(parts, marks, graph, sums, ellipse, radius, ndim, row)
            count = _to_polar(parts, graph.point_first, graph.points, ellipse, polar)
            _departures(polar, count, ndim, gram, row)

            for m in range(MOMENTS):
                rest[m] = whole[m] - sums[m]
            row["fragments"], row["share"] = math.log(len(parts)), sums[0] / whole[0]
            row["rest_misfit"] = _root(misfit_of(rest, ndim)) if rest[0] else 0.0
            row["by_rest"] = _log(sums[0] / max(rest[0], 1)) / ndim
            row["by_thickness"] = math.log(radius / thickness[t])
            row["by_fragments"] = _log(sums[0] / sizes) / ndim
            row["by_peaks"] = _log(radius / peaks)
            row["peak_by_peaks"] = _log(sums[g.PEAK] / peaks)
            row["clump_misfit"], row["clump_notch"] = misfit, whole[g.NOTCH]
            row["clump_concave"] = _root(whole[g.CONCAVE] / surface)
            row["clump_pointed"] = _root(whole[g.POINTED] / surface)
            row["clump_rough"] = _root(whole[g.ROUGH] / surface)
            row["clump_fragments"] = math.log(min(len(every), 100))
            lengths[0, c], lengths[1, c] = radius, sums[g.PEAK]


@subkernel
def _join(fragments: np.ndarray, parts: np.ndarray, sums: np.ndarray) -> None:
    """The row that the fragments `parts` would have as one."""
    for m in range(g.FRAGMENT_COLUMNS):
        sums[m] = fragments[parts[0], m]
    for k in range(1, len(parts)):
        for m in range(g.PEAK):
            sums[m] += fragments[parts[k], m]
        for m in range(g.PEAK, g.FRAGMENT_COLUMNS):
            sums[m] = max(sums[m], fragments[parts[k], m])


@subkernel
def _log(ratio: float) -> float:
    """A logarithm that stays within the range seen in training."""
    return min(max(math.log(ratio), -3.0), 3.0)


@subkernel
def _root(value: float) -> float:
    """Spreads out small values."""
    return math.sqrt(max(value, 0.0))


@subkernel
def _shape(
    sums: np.ndarray, spacing: np.ndarray, ndim: int, ellipse: np.ndarray, row: np.void
) -> float:
    """What follows from the fragments' sums. Fits `ellipse`, and returns the candidate's radius."""
    size, misfit, longest, shortest = fit_ellipse(sums, spacing, ndim, ellipse)
    radius = math.sqrt(size / math.pi) if ndim == 2 else np.cbrt(size * 0.75 / math.pi)
    ideal, surface = size * ndim / radius, sums[g.SURFACE] + 1
    row["radius"], row["coarseness"], row["misfit"] = math.log(radius), 1 / radius, _root(misfit)
    row["elongation"], row["length"] = math.log(longest / shortest), math.log(longest / radius)
    row["height"] = _root(sums[4] / sums[0] - ellipse[0] ** 2) * spacing[0] / radius
    row["peak"] = min(sums[g.PEAK] / shortest, 3.0)
    row["depth"] = min(sums[g.DEPTH] / sums[0] / radius, 1.5)
    row["surface"] = min(sums[g.SURFACE] / ideal, 3.0)
    row["border"] = min(sums[g.BORDER] / ideal, 1.0)
    row["concave"] = _root(sums[g.CONCAVE] / surface)
    row["pointed"] = _root(sums[g.POINTED] / surface)
    row["rough"], row["notch"] = _root(sums[g.ROUGH] / surface), sums[g.NOTCH]
    row["convex"] = sums[g.CONVEX] / surface
    row["curvature"] = min(sums[g.CURVATURE] / (sums[g.CONVEX] + 1) * radius, 8.0)
    row["pixel"] = max(spacing[0], spacing[1], spacing[2]) / radius
    return radius


@subkernel
def _hull(
    sums: np.ndarray, spacing: np.ndarray, ellipse: np.ndarray, radius: float, row: np.void
) -> None:
    """From the polygon around a plane candidate, whose sides face the graph's `DIRECTIONS`."""
    y, x, n = ellipse[1] * spacing[1], ellipse[2] * spacing[2], g.DIRECTIONS.shape[1]
    reach = sums[g.SUPPORT :]
    for k in range(n):
        reach[k] += 0.4 - y * g.DIRECTIONS[0, k] - x * g.DIRECTIONS[1, k]
    sine, cosine = g.DIRECTIONS[0, 1], g.DIRECTIONS[1, 1]
    area, asymmetry, width, box = 0.0, 0.0, np.inf, np.inf
    for k in range(n):
        opposite = reach[(k + n // 2) % n]
        area += reach[k] * (reach[(k + 1) % n] - cosine * reach[k]) / sine
        asymmetry, width = max(asymmetry, reach[k] - opposite), min(width, reach[k] + opposite)
        height = reach[(k + n // 4) % n] + reach[(k + 3 * n // 4) % n]
        box = min(box, (reach[k] + opposite) * height)
    size = math.pi * radius * radius
    row["solidity"], row["box_fill"] = math.log(max(area / size - 0.95, 0.01)), size / box
    row["asymmetry"], row["width"] = asymmetry / radius, width / radius


@subkernel
def _contacts(
    parts: np.ndarray,
    marks: np.ndarray,
    graph: FragmentGraph,
    sums: np.ndarray,
    ellipse: np.ndarray,
    radius: float,
    ndim: int,
    row: np.void,
) -> None:
    """For each trait: its mean and least over the cuts, and its mean and most over the seams."""
    _, fragments, _, contacts, link_first, links, _, _ = graph
    of_cuts, weakest, of_seams = row["cut"], row["weakest_cut"], row["seam"]
    strongest, across = row["strongest_seam"], radius if ndim == 2 else radius * radius
    cut = seam = cuts = saddle = waist = rival = central = longest = inner_cut = inner_seam = 0.0
    for fragment in parts:
        for link in range(link_first[fragment], link_first[fragment + 1]):
            other, contact = links[link, 0], contacts[links[link, 1]]
            area = contact[g.AREA]
            if marks[other] != marks[fragment]:
                for k in range(g.TRAITS):
                    of_cuts[k] += area * contact[k]
                    weakest[k] = min(weakest[k], contact[k]) if cuts else contact[k]
                z, y, x = contact[g.CENTRE], contact[g.CENTRE + 1], contact[g.CENTRE + 2]
                cut, cuts, longest = cut + area, cuts + 1, max(longest, area)
                central += area * radius_at(ellipse, z, y, x)
                inner_cut += area * (contact[g.RIM] == 0)
                saddle, rival = max(saddle, contact[g.SADDLE]), max(rival, fragments[other, g.PEAK])
            elif other > fragment:
                weight = min(2 * area / across + max(contact[g.NECK], 0.0), 1.0)
                for k in range(g.TRAITS):
                    of_seams[k] += area * contact[k]
                    strongest[k] = max(strongest[k], weight * contact[k])
                seam, inner_seam = seam + area, inner_seam + area * (contact[g.RIM] == 0)
                waist = max(waist, weight * (1 - contact[g.SADDLE] / sums[g.PEAK]))
    for k in range(g.TRAITS):
        of_cuts[k] /= cut + 1e-9
        of_seams[k] /= seam + 1e-9
    row["cut_share"] = _root(cut / (cut + sums[g.SURFACE] + 1e-9))
    row["cuts"], row["longest_cut"] = _root(cuts), _root(longest / across)
    row["seams"], row["cut_radius"] = _root(seam / across), central / (cut + 1e-9)
    row["inner_cuts"], row["inner_seams"] = inner_cut / (cut + 1e-9), inner_seam / (seam + 1e-9)
    row["saddle"], row["waist"] = saddle / sums[g.PEAK], waist
    row["rival"] = rival / (rival + sums[g.PEAK])


@vector_subkernel
def _to_polar(
    parts: np.ndarray, first: np.ndarray, points: np.ndarray, ellipse: np.ndarray, polar: np.ndarray
) -> int:
    """The outline in the frame where the ellipse is the unit ball. Returns the number of points.

    The rows: radius minus one; then 1, the direction u, v, w from the longest axis to the shortest,
    and their products, in such an order that a plane needs only the first five; then the area.
    """
    total = count = 0
    for fragment in parts:
        total += first[fragment + 1] - first[fragment]
    stride = total // (_MOST_POINTS - len(parts)) + 1
    for fragment in parts:
        for i in range(first[fragment], first[fragment + 1], stride):
            for k in range(4):
                polar[7 + k, np.uint64(count)] = points[k, np.uint64(i)]
            count += 1
    e = polar[11]  # the ellipse in single precision
    for k in range(ELLIPSE):
        e[k] = ellipse[k]
    for i in range(count):
        z, y, x = polar[7, i] - e[0], polar[8, i] - e[1], polar[9, i] - e[2]
        u, v = e[3] * z + e[4] * y + e[5] * x, e[6] * z + e[7] * y + e[8] * x
        w = e[9] * z + e[10] * y + e[11] * x
        length = np.sqrt(u * u + v * v + w * w) + np.float32(1e-6)
        u, v, w = u / length, v / length, w / length
        polar[0, i], polar[1, i], polar[2, i], polar[3, i] = length - np.float32(1), 1, u, w
        polar[4, i], polar[5, i], polar[6, i] = u * w, u * u - w * w, v
        polar[7, i], polar[8, i], polar[9, i] = u * v, v * w, v * v
    return count


@vector_subkernel
def _departures(polar: np.ndarray, count: int, ndim: int, gram: np.ndarray, row: np.void) -> None:
    """How the free outline departs from the moment ellipse, and from the ellipse that fits it."""
    if count < 3:
        return
    terms = 6 if ndim == 2 else 10
    for a in range(terms):
        for b in range(a + 1):
            total = np.float32(0)
            for i in range(count):
                total += polar[a, i] * polar[b, i] * polar[10, i]
            gram[a, b] = gram[b, a] = total
    area, inward, outward = gram[1, 1], np.float32(0), np.float32(0)
    pear = bend = box = left = right = np.float32(0)
    mean = np.float32(gram[0, 1] / area)
    for i in range(count):
        inward, outward = min(inward, polar[0, i]), max(outward, polar[0, i])
    for i in range(count):
        excess, u, w = (polar[0, i] - mean) * polar[10, i], polar[2, i], polar[3, i]
        pear += excess * u * (np.float32(4) * u * u - np.float32(3))
        bend += excess * w * (np.float32(4) * u * u - np.float32(1))
        box += excess * (np.float32(8) * u * u * (u * u - np.float32(1)) + np.float32(1))
        waist = excess * (np.float32(1) - u * u) ** 8
        left, right = left + waist * (w < 0), right + waist * (w > 0)
    row["excess"], row["inward"], row["outward"] = mean, inward, outward
    row["pear"], row["bend"], row["box"] = abs(pear) / area, abs(bend) / area, box / area
    row["deeper_waist"], row["shallower_waist"] = min(left, right) / area, max(left, right) / area
    row["along"], row["across"] = abs(gram[1, 2]) / area, abs(gram[1, 3]) / area
    row["ends"] = gram[1, 5] / area
    row["shift_along"] = (gram[0, 2] - mean * gram[1, 2]) / area * np.sign(gram[1, 2])
    row["shift_across"] = (gram[0, 3] - mean * gram[1, 3]) / area * np.sign(gram[1, 3])
    row["stretch"] = (gram[0, 5] - mean * gram[1, 5]) / area

    spread = math.sqrt(gram[0, 0] / area)
    for pivot in range(terms - 1, 0, -1):  # least squares, by eliminating all terms but the radius
        for a in range(pivot):
            factor = gram[a, pivot] / (gram[pivot, pivot] + 1e-3 * area)
            for b in range(pivot):
                gram[a, b] -= factor * gram[pivot, b]
    left_over = math.sqrt(max(gram[0, 0] / area, 0.0))
    row["departure"], row["residual"] = math.log(spread + 0.01), math.log(left_over + 0.01)
    row["residual_share"] = left_over / (spread + 1e-3)


def _against_singles(radius: np.ndarray, peak: np.ndarray, singles: Population) -> dict[str, Any]:
    """`radius` and `peak` are logarithms. Ratios stay within the range seen in training."""
    typical, trust = math.log(singles.radius), singles.number / (singles.number + 4)
    ratio = (radius - typical).clip(-1.5, 1.5)
    return {
        "singles_trust": trust,
        "singles": math.log(min(singles.number, 200)),
        "singles_spread": min(singles.spread, 1),
        "singles_share": math.sqrt(singles.share),
        "singles_misfit": math.sqrt(max(singles.misfit, 0)),
        "singles_elongation": singles.elongation,
        "singles_high_elongation": min(singles.high_elongation, 2),
        "singles_roughness": math.sqrt(singles.roughness),
        "singles_radius": min(4 / singles.radius, 2),
        "by_singles": ratio,
        "by_trusted_singles": ratio * trust,
        "by_singles_spread": np.tanh(ratio / (3 * singles.spread + 0.2)) * trust,
        "from_singles": abs(ratio) * trust,
        "peak_by_singles": (peak - typical).clip(-1.5, 1.5),
        "by_small_singles": (radius - typical - math.log(singles.smallest)).clip(-1, 1) * trust,
        "by_large_singles": (radius - typical - math.log(singles.largest)).clip(-1, 1) * trust,
    }


def _against_clumps(radius: np.ndarray, clumps: Population) -> dict[str, Any]:
    return {
        "clumps": math.log(min(max(clumps.clumps, 1), 200)),
        "clumps_low_misfit": math.sqrt(max(clumps.low_misfit, 0)),
        "clumps_misfit": math.sqrt(max(clumps.median_misfit, 0)),
        "clumps_dent": clumps.median_dent,
        "clumps_elongation": min(clumps.median_elongation, 2),
        "clumps_roughness": math.sqrt(clumps.median_roughness),
        "clumps_holes": math.sqrt(clumps.holed),
        "by_small_clumps": (radius - math.log(clumps.small_radius)).clip(-3, 3),
        "by_clumps": (radius - math.log(clumps.median_radius)).clip(-3, 3),
        "by_chords": (radius - math.log(clumps.median_chord)).clip(-3, 3),
    }
