"""Tell holes inside an object, such as nucleoli and noise, from gaps between objects."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.runs import ranges
from demarcate.splitting.counting import population as s
from demarcate.splitting.counting import shipped_network
from demarcate.splitting.counting.moments import (
    ELLIPSE_ROOM,
    MOMENTS,
    add_run,
    fit_ellipse,
)
from demarcate.splitting.counting.patches import Patches, coordinates, neighbours
from demarcate.splitting.counting.population import Population

_RAYS = ("least_ridge", "greatest_ridge", "shortest_ray", "mean_ray", "longest_ray")
FROM_SINGLES = (
    *("radius_by_singles", "ridge_by_singles", "depth_by_singles", "clump_by_singles"),
    *("singles_trust", "singles_share"),
)
"""The features that are zero where no object stands alone."""
FEATURES = (
    *("radius", "ridge", "radius_by_ridge", "depth_by_ridge", "depth_by_thickness"),
    *("open_thickness_by_ridge", "thickening", "clump_by_thickness", "holes", "porosity"),
    *("size_by_holes", *_RAYS, "misfit", "elongation", "saddle", "dome"),
    *("clump_misfit", "clump_dent", "at_border", "ndim", *FROM_SINGLES),
)
"""The columns that `fill_and_describe` gives."""

SHEET_GAPS = 12
"""A clump with this many gaps is a sheet."""
_SURE = 4.0
"""The score that a hole in a sheet needs to be filled: there, most specks are gaps."""


class HolePixels(NamedTuple):
    """The holes of a batch of patches."""

    pixels: np.ndarray
    """Flat indices, hole after hole."""
    first: np.ndarray
    """The first pixel of each hole, and the number of pixels."""
    patch: np.ndarray
    """The patch of each hole."""

    @property
    def middles(self) -> np.ndarray:
        """One pixel of each hole."""
        return self.pixels[(self.first[:-1] + self.first[1:]) // 2]


def fill_holes(
    holes: HolePixels, rows: np.ndarray, population: Population, patches: Patches
) -> np.ndarray:
    """Fill the holes that lie inside an object. Returns one pixel of each gap that is left."""
    features = fill_and_describe(holes, rows, population, patches)
    scores = shipped_network("holes", FEATURES)(features)
    in_sheet = np.bincount(holes.patch, scores < 0)[holes.patch] >= SHEET_GAPS
    gap = scores < np.where(in_sheet, _SURE, 0)
    patches.inside[holes.pixels[np.repeat(gap, np.diff(holes.first))]] = 0
    patches.measure(np.unique(holes.patch[gap]))
    return holes.middles[gap]


def list_holes(
    clumps: Clumps, indices: np.ndarray, rows: np.ndarray, patches: Patches
) -> HolePixels:
    """The holes of the clumps `indices`, of which `patches` were cut. There is at least one."""
    holed = np.flatnonzero(rows[indices, s.HOLES])
    runs = ranges(clumps.first[indices[holed]], np.diff(clumps.first)[indices[holed]])
    runs = runs[clumps.holes[runs] >= 0]
    runs = runs[np.argsort(clumps.holes[runs], kind="stable")]
    patch = np.searchsorted(clumps.first[indices], runs, side="right") - 1
    z, y, x = (
        clumps.runs[runs][:, [0, 1, 3]] - clumps.boxes[indices[patch], :, 0] + patches.pad[patch]
    ).T
    starts = (
        patches.starts[patch] + (z * patches.shapes[patch, 1] + y) * patches.shapes[patch, 2] + x
    )
    lengths = clumps.runs[runs + 1, 2] - clumps.runs[runs, 3]
    opens = clumps.holes[runs] == runs
    first = np.append((np.cumsum(lengths) - lengths)[opens], lengths.sum())
    return HolePixels(ranges(starts, lengths), first, patch[opens])


def fill_and_describe(
    holes: HolePixels, rows: np.ndarray, population: Population, patches: Patches
) -> np.ndarray:
    """Fill every hole, and compare its patch before and after. `rows` has one for each patch."""
    open_distance, thin = patches.distance.copy(), patches.thickness[holes.patch]
    patches.inside[holes.pixels] = 1
    patches.measure(np.unique(holes.patch))
    measured = np.zeros((len(holes.patch), 12))
    _probe(
        *holes, patches.starts, patches.shapes, patches.spacing, neighbours(patches.ndim),
        patches.ndim, open_distance, patches.distance, measured,
    )  # fmt: skip
    size, misfit, elongation, depth, saddle, dome, *rays = measured.T
    row, thick = rows[holes.patch].T, patches.thickness[holes.patch]
    radius, whole = s.radius_of(size, patches.ndim), s.radius_of(row[s.SIZE], patches.ndim)
    all_holes, ridge = np.bincount(holes.patch, size)[holes.patch], rays[1]
    ratios = [radius / 4, ridge / 8, radius / ridge, depth / ridge, depth / thick, thin / ridge]
    ratios += [thick / thin, whole / thick, row[s.HOLES] / 8, all_holes / row[s.SIZE]]
    ratios += [size * row[s.HOLES] / all_holes, *(rays[k] / ridge for k in (0, 2, 3, 4, 5))]
    columns = [*np.log(ratios).clip(-6, 1.5), misfit, elongation, saddle, dome]
    columns += [
        np.sqrt(row[s.MISFIT].clip(0)),
        row[s.DENT],
        row[s.AT_BORDER],
        0 * size + patches.ndim,
    ]
    against = np.zeros((6, len(size)))
    if population.radius:
        against[:4] = np.log(np.array([radius, ridge, depth, whole]) / population.radius).clip(
            -4, 2
        )
        against[4], against[5] = (
            population.number / (population.number + 4),
            math.sqrt(population.share),
        )
    return np.array([*columns, *against], np.float32).T.copy()


@kernel
def _probe(
    pixels: np.ndarray,
    first: np.ndarray,
    patch: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    spacing: np.ndarray,
    offsets: np.ndarray,
    ndim: int,
    open_distance: np.ndarray,
    filled_distance: np.ndarray,
    out: np.ndarray,
) -> None:
    """For each hole: its shape, how the filled distance map curves there, and what rays meet.

    The last six columns are the least, mean and greatest ridge of the open distance map that the
    rays cross, and the same of their length to the next background.
    """
    sums, ellipse, heights = np.empty(MOMENTS), np.empty(ELLIPSE_ROOM), np.empty(len(offsets))
    for h in range(len(patch)):
        t, row = patch[h], out[h]
        sums[:] = 0.0
        for i in range(first[h], first[h + 1]):
            z, y, x = coordinates(pixels[i] - starts[t], shapes[t])
            add_run(sums, z, y, x, np.int64(1))
        size, misfit, longest, shortest = fit_ellipse(sums, spacing[t], ndim, ellipse)
        z, y, x = round(ellipse[0]), round(ellipse[1]), round(ellipse[2])
        centre = starts[t] + (z * shapes[t, 1] + y) * shapes[t, 2] + x
        depth = max(filled_distance[centre], 1.0)
        row[0], row[1], row[2], row[3] = size, misfit, math.log(longest / shortest), depth
        row[4], row[5], row[6], row[9] = -2.0, 0.0, np.inf, np.inf
        for d in range(len(offsets)):
            dz, dy, dx = offsets[d, 0], offsets[d, 1], offsets[d, 2]
            pace = math.sqrt(
                (dz * spacing[t, 0]) ** 2 + (dy * spacing[t, 1]) ** 2 + (dx * spacing[t, 2]) ** 2
            )
            step, room = (dz * shapes[t, 1] + dy) * shapes[t, 2] + dx, 400
            for axis, (place, way) in enumerate(((z, dz), (y, dy), (x, dx))):
                room = min(room, shapes[t, axis] - 1 - place if way > 0 else place) if way else room
            heights[d] = filled_distance[centre + min(round(0.8 * depth / pace), room) * step]
            ridge, length = 0.0, pace
            for k in range(1, room + 1):
                value = open_distance[centre + k * step]
                if value == 0 and ridge > 0:
                    break
                if value > 0:
                    ridge, length = max(ridge, value), length + pace
            for column, value in ((6, max(ridge, 1.0)), (9, length)):
                row[column], row[column + 2] = min(row[column], value), max(row[column + 2], value)
                row[column + 1] += value / len(offsets)
            if d % 2:
                bend = (heights[d] + heights[d - 1]) / depth - 2
                row[4], row[5] = max(row[4], bend), row[5] + 2 * bend / len(offsets)
