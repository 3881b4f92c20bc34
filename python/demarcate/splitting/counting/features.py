"""Describe each candidate object by numbers that do not depend on its position."""

import math

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.splitting.counting import graph as g
from demarcate.splitting.counting.candidates import Candidates
from demarcate.splitting.counting.columns import FEATURES, RECORD
from demarcate.splitting.counting.departures import MOST_POINTS, describe_departures, to_polar
from demarcate.splitting.counting.graph import FragmentGraph
from demarcate.splitting.counting.moments import MOMENTS, WHITE, fit_ellipse, misfit_of, radius_at
from demarcate.splitting.counting.patches import Patches
from demarcate.splitting.counting.population import Population


def describe(
    patches: Patches, graph: FragmentGraph, candidates: Candidates, population: Population
) -> np.ndarray:
    """A float32 row of `FEATURES` for each candidate."""
    out = np.zeros(len(candidates.members), RECORD)
    _describe(
        *candidates, graph.first, graph.fragments, graph.contacts, graph.link_first, graph.links,
        graph.point_first, graph.points, patches.ndim, patches.spacing, patches.thickness,
        patches.unit, Population(*map(float, population)), out,
    )  # fmt: skip
    return out.view(np.float32).reshape(-1, len(FEATURES))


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
    population: Population,
    out: np.ndarray,
) -> None:
    sums, whole = np.empty(g.FRAGMENT_COLUMNS), np.empty(g.FRAGMENT_COLUMNS)
    rest, ellipse, marks = np.empty(MOMENTS), np.empty(WHITE), np.full(len(fragments), -1, np.int64)
    polar, gram = np.empty((11, MOST_POINTS), np.float32), np.empty((10, 10))
    for t in range(len(first) - 1):
        if first[t] == first[t + 1]:
            continue
        every = np.arange(first_fragment[t], first_fragment[t + 1]).astype(np.int32)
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
            _contacts(
                parts,
                marks,
                fragments,
                contacts,
                link_first,
                links,
                sums,
                ellipse,
                radius,
                ndim,
                row,
            )
            count = to_polar(parts, point_first, points, ellipse, polar)
            describe_departures(polar, count, ndim, gram, row)

            for m in range(MOMENTS):
                rest[m] = whole[m] - sums[m]
            row["fragments"], row["share"] = math.log(len(parts)), sums[0] / whole[0]
            row["rest_misfit"] = _root(misfit_of(rest, ndim)) if rest[0] else 0.0
            row["by_rest"] = _log(sums[0] / max(rest[0], 1)) / ndim
            row["by_thickness"] = math.log(radius / thickness[t])
            row["by_fragments"], row["by_peaks"] = (
                _log(sums[0] / sizes) / ndim,
                _log(radius / peaks),
            )
            row["peak_by_peaks"] = _log(sums[g.PEAK] / peaks)
            row["clump_misfit"], row["clump_notch"] = misfit, whole[g.NOTCH]
            row["clump_concave"] = _root(whole[g.CONCAVE] / surface)
            row["clump_pointed"] = _root(whole[g.POINTED] / surface)
            row["clump_rough"] = _root(whole[g.ROUGH] / surface)
            row["clump_fragments"] = math.log(min(len(every), 100))
            _against_clumps(radius * unit[t], population, row)
            if population.radius:
                _against_singles(radius * unit[t], sums[g.PEAK] * unit[t], population, row)


@kernel
def _join(fragments: np.ndarray, parts: np.ndarray, sums: np.ndarray) -> None:
    """The row that the fragments `parts` would have as one."""
    for m in range(g.FRAGMENT_COLUMNS):
        sums[m] = fragments[parts[0], m]
    for k in range(1, len(parts)):
        for m in range(g.PEAK):
            sums[m] += fragments[parts[k], m]
        for m in range(g.PEAK, g.FRAGMENT_COLUMNS):
            sums[m] = max(sums[m], fragments[parts[k], m])


@kernel
def _log(ratio: float, limit: float = 3.0) -> float:
    """A logarithm that stays within the range seen in training."""
    return min(max(math.log(ratio), -limit), limit)


@kernel
def _root(value: float) -> float:
    """Spreads out small values."""
    return math.sqrt(max(value, 0.0))


@kernel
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


@kernel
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


@kernel
def _contacts(
    parts: np.ndarray,
    marks: np.ndarray,
    fragments: np.ndarray,
    contacts: np.ndarray,
    link_first: np.ndarray,
    links: np.ndarray,
    sums: np.ndarray,
    ellipse: np.ndarray,
    radius: float,
    ndim: int,
    row: np.void,
) -> None:
    """For each trait: its mean and least over the cuts, and its mean and most over the seams."""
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


@kernel
def _against_singles(radius: float, peak: float, singles: Population, row: np.void) -> None:
    ratio, trust = _log(radius / singles.radius, 1.5), singles.number / (singles.number + 4)
    row["singles_trust"], row["singles"] = trust, math.log(min(singles.number, 200.0))
    row["singles_spread"], row["singles_share"] = min(singles.spread, 1.0), _root(singles.share)
    row["singles_misfit"], row["singles_elongation"] = _root(singles.misfit), singles.elongation
    row["singles_high_elongation"] = min(singles.high_elongation, 2.0)
    row["singles_roughness"] = _root(singles.roughness)
    row["singles_radius"] = min(4 / singles.radius, 2.0)
    row["by_singles"], row["by_trusted_singles"] = ratio, ratio * trust
    row["by_singles_spread"] = math.tanh(ratio / (3 * singles.spread + 0.2)) * trust
    row["from_singles"] = abs(ratio) * trust
    row["peak_by_singles"] = _log(peak / singles.radius, 1.5)
    row["by_small_singles"] = _log(radius / singles.radius / singles.smallest, 1.0) * trust
    row["by_large_singles"] = _log(radius / singles.radius / singles.largest, 1.0) * trust


@kernel
def _against_clumps(radius: float, clumps: Population, row: np.void) -> None:
    row["clumps"] = math.log(min(max(clumps.clumps, 1.0), 200.0))
    row["clumps_low_misfit"] = _root(clumps.low_misfit)
    row["clumps_misfit"], row["clumps_dent"] = _root(clumps.median_misfit), clumps.median_dent
    row["clumps_elongation"] = min(clumps.median_elongation, 2.0)
    row["clumps_roughness"], row["clumps_holes"] = (
        _root(clumps.median_roughness),
        _root(clumps.holed),
    )
    row["by_small_clumps"] = _log(radius / clumps.small_radius)
    row["by_clumps"] = _log(radius / clumps.median_radius)
    row["by_chords"] = _log(radius / clumps.median_chord)
