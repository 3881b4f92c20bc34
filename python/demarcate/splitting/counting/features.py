"""Describe each candidate object by numbers that do not depend on its size or position."""

import math

import numpy as np

from demarcate.core.parallel import kernel, vector_kernel
from demarcate.splitting.counting import graph as g
from demarcate.splitting.counting.candidates import Candidates
from demarcate.splitting.counting.graph import TRAIT_NAMES, TRAITS, Graph
from demarcate.splitting.counting.moments import MOMENTS, WHITE, fit_ellipse, misfit_of, radius_at
from demarcate.splitting.counting.patches import Patches
from demarcate.splitting.counting.population import Population

_OF_SHAPE = (
    *("radius", "coarseness", "fragments", "misfit", "elongation", "length", "height", "peak"),
    *("depth", "surface", "border", "concave", "pointed", "rough", "notch", "pixel"),
)
_OF_OUTLINE = (
    *("excess", "departure", "inward", "outward", "residual", "residual_share", "pear", "bend"),
    *("box", "deeper_waist", "shallower_waist"),
)
_OF_CONTEXT = (
    *("by_thickness", "share", "rest_misfit", "cut_share", "seams", "saddle", "waist", "rival"),
    "cut_radius",
)
FROM_SINGLES = (
    *("singles_trust", "singles", "singles_spread", "singles_share", "singles_misfit"),
    *("singles_elongation", "by_singles", "by_trusted_singles", "by_singles_spread"),
    *("from_singles", "peak_by_singles"),
)
"""The features that are zero where no object stands alone."""
_OF_CONTACTS = tuple(
    f"{kind}_{trait}"
    for trait in TRAIT_NAMES
    for kind in ("cut", "weakest_cut", "seam", "strongest_seam")
)
_OF_CLUMP = (
    *("clump_misfit", "clump_concave", "clump_pointed", "clump_rough", "clump_fragments"),
    *("by_fragments", "by_peaks", "peak_by_peaks"),
)
FROM_CLUMPS = (
    *("clumps", "clumps_low_misfit", "clumps_misfit", "clumps_dent", "clumps_elongation"),
    *("by_small_clumps", "by_clumps"),
)
"""The features that come from all the image's clumps."""
_BLOCKS = (_OF_SHAPE, _OF_OUTLINE, _OF_CONTEXT, FROM_SINGLES, _OF_CONTACTS, _OF_CLUMP, FROM_CLUMPS)
FEATURES = tuple(name for block in _BLOCKS for name in block)
"""The columns that `describe` gives. "by_x" is the logarithm of the radius over that of x."""
_OUTLINE, _CONTEXT, _SINGLES, _CONTACTS, _CLUMP, _CLUMPS = (
    FEATURES.index(block[0]) for block in _BLOCKS[1:]
)

RADIUS = FEATURES.index("radius")
"""The logarithm of the candidate's radius, in its patch's pixels."""
SHARE = FEATURES.index("share")
"""The candidate's share of its clump."""
CUT_SHARE = FEATURES.index("cut_share")
"""The square root of the share of the outline that touches other fragments."""
_BY_THICKNESS, _REST_MISFIT, _SEAMS, _SADDLE, _WAIST, _RIVAL, _CUT_RADIUS = (
    FEATURES.index(name) for name in _OF_CONTEXT if name not in ("share", "cut_share")
)


def describe(
    patches: Patches, graph: Graph, candidates: Candidates, population: Population
) -> np.ndarray:
    """A float32 row of `FEATURES` for each candidate."""
    out = np.zeros((len(candidates.members), len(FEATURES)), np.float32)
    _describe(
        *candidates, graph.first, graph.fragments, graph.contacts, graph.link_first, graph.links,
        graph.point_first, graph.points, patches.ndim, patches.spacing, patches.thickness,
        patches.unit, np.array(population), out,
    )  # fmt: skip
    return out


@kernel
def _describe(
    first: np.ndarray,
    members: np.ndarray,
    first_fragment: np.ndarray,
    fragments: np.ndarray,
    contacts: np.ndarray,
    link_first: np.ndarray,
    links: np.ndarray,
    point_first: np.ndarray,
    points: np.ndarray,
    ndim: int,
    spacing: np.ndarray,
    thickness: np.ndarray,
    unit: np.ndarray,
    population: np.ndarray,
    out: np.ndarray,
) -> None:
    sums, whole, rest = np.empty(g.FRAGMENT_COLUMNS), np.empty(g.PEAK), np.empty(MOMENTS)
    ellipse, marks = np.empty(WHITE), np.full(len(fragments), -1, np.int64)
    polar, gram = np.empty((11, _MOST_POINTS), np.float32), np.empty((10, 10))
    for t in range(len(first) - 1):
        whole[:] = 0.0
        sizes = peaks = 0.0
        for fragment in range(first_fragment[t], first_fragment[t + 1]):
            for m in range(g.PEAK):
                whole[m] += fragments[fragment, m]
            sizes += fragments[fragment, 0] ** 2
            peaks += fragments[fragment, 0] * fragments[fragment, g.PEAK]
        clump = (
            _root(misfit_of(whole, ndim)),
            _root(whole[g.CONCAVE] / (whole[g.SURFACE] + 1)),
            _root(whole[g.POINTED] / (whole[g.SURFACE] + 1)),
            _root(whole[g.ROUGH] / (whole[g.SURFACE] + 1)),
            math.log(min(first_fragment[t + 1] - first_fragment[t], 100)),
        )
        for c in range(first[t], first[t + 1]):
            own, row = members[c, 1 : members[c, 0] + 1], out[c]
            sums[:] = 0.0
            for fragment in own:
                marks[fragment] = c
                for m in range(g.PEAK):
                    sums[m] += fragments[fragment, m]
                for m in range(g.PEAK, g.FRAGMENT_COLUMNS):
                    sums[m] = max(sums[m], fragments[fragment, m])
            radius = _shape(sums, spacing[t], ndim, len(own), ellipse, row)
            _contacts(
                own, marks, fragments, contacts, link_first, links, sums, ellipse, radius, ndim, row
            )
            count = _polar(own, point_first, points, ellipse, polar)
            _departures(polar, count, ndim, gram, row[_OUTLINE:_CONTEXT])
            for m in range(MOMENTS):
                rest[m] = whole[m] - sums[m]
            row[_BY_THICKNESS] = math.log(radius / thickness[t])
            row[SHARE] = sums[0] / whole[0]
            row[_REST_MISFIT] = _root(misfit_of(rest, ndim)) if rest[0] else 0.0
            for k in range(len(clump)):
                row[_CLUMP + k] = clump[k]
            row[_CLUMPS - 3] = _log(sums[0] * whole[0] / sizes) / ndim
            row[_CLUMPS - 2] = _log(radius * whole[0] / peaks)
            row[_CLUMPS - 1] = _log(sums[g.PEAK] * whole[0] / peaks)
            _against_clumps(radius * unit[t], population, row)
            if population[0] > 0:
                scale = unit[t] / population[0]
                _against_singles(radius * scale, sums[g.PEAK] * scale, population, row)


@kernel
def _log(ratio: float) -> float:
    """A logarithm that stays within the range seen in training."""
    return min(max(math.log(ratio), -3.0), 3.0)


@kernel
def _root(value: float) -> float:
    """Spreads out small values."""
    return math.sqrt(max(value, 0.0))


@kernel
def _shape(
    sums: np.ndarray,
    spacing: np.ndarray,
    ndim: int,
    fragments: int,
    ellipse: np.ndarray,
    row: np.ndarray,
) -> float:
    """What follows from the fragments' sums. Fits `ellipse`, and returns the candidate's radius."""
    size, misfit, longest, shortest = fit_ellipse(sums, spacing, ndim, ellipse)
    radius = math.sqrt(size / math.pi) if ndim == 2 else np.cbrt(size * 0.75 / math.pi)
    ideal, surface = size * ndim / radius, sums[g.SURFACE] + 1
    tall = _root(sums[4] / sums[0] - ellipse[0] ** 2) * spacing[0]
    values = (
        math.log(radius),
        1 / radius,
        math.log(fragments),
        _root(misfit),
        math.log(longest / shortest),
        math.log(longest / radius),
        tall / radius,
        min(sums[g.PEAK] / shortest, 3.0),
        min(sums[g.DEPTH] / sums[0] / radius, 1.5),
        min(sums[g.SURFACE] / ideal, 3.0),
        min(sums[g.BORDER] / ideal, 1.0),
        _root(sums[g.CONCAVE] / surface),
        _root(sums[g.POINTED] / surface),
        _root(sums[g.ROUGH] / surface),
        sums[g.NOTCH],
        max(spacing[0], spacing[1], spacing[2]) / radius,
    )
    for k in range(len(values)):
        row[k] = values[k]
    return radius


@kernel
def _contacts(
    own: np.ndarray,
    marks: np.ndarray,
    fragments: np.ndarray,
    contacts: np.ndarray,
    link_first: np.ndarray,
    links: np.ndarray,
    sums: np.ndarray,
    ellipse: np.ndarray,
    radius: float,
    ndim: int,
    row: np.ndarray,
) -> None:
    """Four columns a trait: mean and least over the cuts, mean and most over the inner seams."""
    traits, across = row[_CONTACTS:_CLUMP], radius if ndim == 2 else radius * radius
    cut = seam = cuts = saddle = waist = rival = central = 0.0
    for fragment in own:
        for link in range(link_first[fragment], link_first[fragment + 1]):
            other, contact = links[link, 0], contacts[links[link, 1]]
            area = contact[g.AREA]
            if marks[other] != marks[fragment]:
                for k in range(TRAITS):
                    traits[4 * k] += area * contact[k]
                    traits[4 * k + 1] = min(traits[4 * k + 1], contact[k]) if cuts else contact[k]
                z, y, x = contact[g.CENTRE], contact[g.CENTRE + 1], contact[g.CENTRE + 2]
                cut, cuts, central = (
                    cut + area,
                    cuts + 1,
                    central + area * radius_at(ellipse, z, y, x),
                )
                saddle, rival = max(saddle, contact[g.SADDLE]), max(rival, fragments[other, g.PEAK])
            elif other > fragment:
                weight = min(2 * area / across + max(contact[g.NECK], 0.0), 1.0)
                for k in range(TRAITS):
                    traits[4 * k + 2] += area * contact[k]
                    traits[4 * k + 3] = max(traits[4 * k + 3], weight * contact[k])
                seam, waist = (
                    seam + area,
                    max(waist, weight * (1 - contact[g.SADDLE] / sums[g.PEAK])),
                )
    for k in range(TRAITS):
        traits[4 * k] /= cut + 1e-9
        traits[4 * k + 2] /= seam + 1e-9
    row[CUT_SHARE] = _root(cut / (cut + sums[g.SURFACE] + 1e-9))
    row[_SEAMS] = _root(seam / across)
    row[_SADDLE] = saddle / sums[g.PEAK]
    row[_WAIST] = waist
    row[_RIVAL] = rival / (rival + sums[g.PEAK])
    row[_CUT_RADIUS] = central / (cut + 1e-9)


_MOST_POINTS = 512


@vector_kernel
def _polar(
    own: np.ndarray, first: np.ndarray, points: np.ndarray, ellipse: np.ndarray, polar: np.ndarray
) -> int:
    """The outline in the frame where the ellipse is the unit ball. Returns the number of points.

    The rows: radius minus one; then 1, the direction u, v, w from the longest axis to the shortest,
    and their products, in such an order that a plane needs only the first five; last, the area.
    """
    total = count = 0
    for fragment in own:
        total += first[fragment + 1] - first[fragment]
    stride = total // (_MOST_POINTS - len(own)) + 1
    for fragment in own:
        for i in range(first[fragment], first[fragment + 1], stride):
            for k in range(4):
                polar[7 + k, np.uint64(count)] = points[k, np.uint64(i)]
            count += 1
    e = ellipse.astype(np.float32)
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


@vector_kernel
def _departures(
    polar: np.ndarray, count: int, ndim: int, gram: np.ndarray, out: np.ndarray
) -> None:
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
    spread = _root(gram[0, 0] / area)
    for pivot in range(terms - 1, 0, -1):  # least squares, by eliminating all terms but the radius
        for a in range(pivot):
            factor = gram[a, pivot] / (gram[pivot, pivot] + 1e-3 * area)
            for b in range(pivot):
                gram[a, b] -= factor * gram[pivot, b]
    left_over = _root(gram[0, 0] / area)
    out[0], out[1], out[2], out[3] = mean, math.log(spread + 0.01), inward, outward
    out[4], out[5] = math.log(left_over + 0.01), left_over / (spread + 1e-3)
    out[6], out[7], out[8] = abs(pear) / area, abs(bend) / area, box / area
    out[9], out[10] = min(left, right) / area, max(left, right) / area


@kernel
def _against_singles(radius: float, peak: float, population: np.ndarray, row: np.ndarray) -> None:
    _, spread, number, share, misfit, elongation = population[:6]
    ratio, trust = min(max(math.log(radius), -1.5), 1.5), number / (number + 4)
    values = (
        trust,
        math.log(min(number, 200.0)),
        min(spread, 1.0),
        math.sqrt(share),
        _root(misfit),
        elongation,
        ratio,
        ratio * trust,
        math.tanh(ratio / (3 * spread + 0.2)) * trust,
        abs(ratio) * trust,
        min(max(math.log(peak), -1.5), 1.5),
    )
    for k in range(len(values)):
        row[_SINGLES + k] = values[k]


@kernel
def _against_clumps(radius: float, population: np.ndarray, row: np.ndarray) -> None:
    number, small, median, low_misfit, misfit, dent, elongation = population[6:]
    values = (
        math.log(min(max(number, 1.0), 200.0)),
        _root(low_misfit),
        _root(misfit),
        dent,
        min(elongation, 2.0),
        _log(radius / small),
        _log(radius / median),
    )
    for k in range(len(values)):
        row[_CLUMPS + k] = values[k]
