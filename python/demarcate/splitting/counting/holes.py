"""Tell holes inside an object, such as nucleoli and noise, from gaps between objects."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.geometry.clumps import Clumps, ranges
from demarcate.geometry.ellipses import radius_of
from demarcate.splitting.counting import Features
from demarcate.splitting.counting import population as s
from demarcate.splitting.counting.moments import Shapes, sum_runs
from demarcate.splitting.counting.patches import Patches, neighbours
from demarcate.splitting.counting.population import Population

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
    shapes: Shapes

    @property
    def middles(self) -> np.ndarray:
        """One pixel of each hole."""
        return self.pixels[(self.first[:-1] + self.first[1:]) // 2]


def fill_holes(
    holes: HolePixels, rows: np.ndarray, population: Population, patches: Patches
) -> np.ndarray:
    """Fill the holes that lie inside an object. Returns one pixel of each gap that is left."""
    scores = fill_and_describe(holes, rows, population, patches).scores("holes")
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
    corners = clumps.runs[runs][:, [0, 1, 3]] - clumps.boxes[indices[patch], :, 0]
    lengths = clumps.runs[runs + 1, 2] - clumps.runs[runs, 3]
    opens = np.flatnonzero(clumps.holes[runs] == runs)
    first = np.append(opens, len(runs))
    sums = sum_runs(np.column_stack([corners, corners[:, 2] + lengths]), first)
    return HolePixels(
        ranges(patches.flat(corners, patch), lengths),
        np.append(0, np.cumsum(lengths))[first],
        patch[opens],
        Shapes.of(sums, patches.spacing[patch[opens]], patches.ndim),
    )


def fill_and_describe(
    holes: HolePixels, rows: np.ndarray, population: Population, patches: Patches
) -> Features:
    """Fill every hole, and compare its patch before and after. `rows` has one for each patch."""
    thin, shapes, ndim = patches.thickness[holes.patch], holes.shapes, patches.ndim
    patches.inside[holes.pixels] = 1
    patches.measure(np.unique(holes.patch))
    depth, bends = _bends(np.rint(shapes.centres).astype(int), holes.patch, patches)
    row, thick, size = rows[holes.patch].T, patches.thickness[holes.patch], shapes.size
    radius, whole = radius_of(size, ndim), radius_of(row[s.SIZE], ndim)
    all_holes = np.bincount(holes.patch, size)[holes.patch]
    ratios = {
        "radius": radius / 4,
        "depth": depth / 8,
        "radius_by_depth": radius / depth,
        "depth_by_thickness": depth / thick,
        "open_thickness_by_depth": thin / depth,
        "thickening": thick / thin,
        "clump_by_thickness": whole / thick,
        "holes": row[s.HOLES] / 8,
        "porosity": all_holes / row[s.SIZE],
        "size_by_holes": size * row[s.HOLES] / all_holes,
    }
    features = {name: np.log(ratio).clip(-6, 1.5) for name, ratio in ratios.items()}
    for name, length in (("radius", radius), ("depth", depth), ("clump", whole)):
        ratio = length / population.radius if population.radius else 1
        features[f"{name}_by_singles"] = np.log(ratio).clip(-4, 2)
    features |= {
        "misfit": shapes.misfit,
        "elongation": shapes.elongation,
        "saddle": bends.max(axis=1),
        "dome": bends.mean(axis=1),
        "clump_misfit": np.sqrt(row[s.MISFIT].clip(0)),
        "clump_dent": row[s.DENT],
        "at_border": row[s.AT_BORDER],
        "ndim": ndim,
        "singles_trust": population.trust,
        "singles_share": math.sqrt(population.share),
    }
    return Features.of(features, len(size))


def _bends(
    points: np.ndarray, patch: np.ndarray, patches: Patches
) -> tuple[np.ndarray, np.ndarray]:
    """The distance map at each point, and how it curves there along each line of neighbours."""
    depth = np.maximum(patches.distance[patches.flat(points, patch)], 1)
    offsets = neighbours(patches.ndim)[:, None]
    paces = np.rint(0.8 * depth / np.linalg.norm(offsets * patches.spacing[patch], axis=2))
    around = (points + paces.astype(int)[..., None] * offsets).clip(-1, patches.extents[patch])
    heights = patches.distance[patches.flat(around, patch)]
    return depth, (heights[::2] + heights[1::2]).T / depth[:, None] - 2
