"""Add what further channels, edges or circles say to a distance map (Winter et al., 2019)."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import with_margin
from demarcate.core.grid import Batch, Grid, extent, slices, widened
from demarcate.core.progress import steps
from demarcate.geometry.clumps import Clumps, find_clumps
from demarcate.geometry.distance import distance_map
from demarcate.objects.joining import MAX_CLUMP_BOX
from demarcate.splitting.job import MaskJob

_FIRST_MARGIN = 16

_EDGE_LEVELS = (0.13, 0.2, 0.3)
"""Edges are outlines to the degree that they pass these shares of the clump's strongest."""

_PLAIN_SHARE = 0.1
"""The least weight of the plain distance map, which keeps every pixel of the clump above 0."""

_WEAKEST_EDGE = 0.15
_WEAKEST_CIRCLE = 0.35
"""A circle needs this share of the best circle's votes, from edges that no better one owns."""


def weights_of(job: MaskJob, grid: Grid, batch: Batch, clumps: Clumps) -> np.ndarray | None:
    """What pixel replication uses for the distance map in the batch's box; None if unfused.

    The map is lowered along the image's edges, or raised at the centres of circles. The maps of
    other channels' masks are added to it.

    It is made in a wider box. Edges are sought up to a quarter of a clump's depth beyond it, and a
    distance in another channel is right once the margin is longer than it.
    """
    fusion = "none" if job.options.fusion == "channels" else job.options.fusion
    if fusion == "none" and not job.fuses_masks:
        return None
    field, settings = batch.field, job.settings(batch.field)
    spacing, reach = settings.spacing, _FIRST_MARGIN * min(settings.spacing)
    while True:
        wide = widened(batch.box, [math.ceil(reach / side) for side in spacing], grid.whole)
        if math.prod(extent(wide)) > max(2 * MAX_CLUMP_BOX, grid.budget):
            raise InputError("The masks to be fused are too thick for chunks. Leave 'fusion' out.")
        inner = slices(batch.box, wide, grid.ndim)
        regions = np.zeros(extent(wide)[-grid.ndim :], np.int32)
        regions[inner] = clumps.labels()
        weights = distance_map(regions, spacing)
        others = job.fused_masks(field, wide) if job.fuses_masks else []
        maps = [distance_map(mask, spacing) for mask in others]
        if (wide == grid.whole).all():
            break
        depths = [distance[regions > 0].max(initial=0) for distance in maps]
        if max([weights.max() / 4 + 4 * min(spacing), *depths]) < reach:
            break
        reach *= 2
    if fusion != "none":
        image = job.fused_image(field, wide)
        if fusion == "gradient" and image is None:
            raise InputError("Gradient fusion needs the intensity image. Give it as 'image'.")
        _reweigh_clumps(regions, weights, np.array(spacing), image, fusion, settings.diameter)
    if maps:
        added = reduce(np.add, maps) * (regions > 0)
        weights = weights * _uncovered_share(regions, added > 0) + added
    return np.ascontiguousarray(weights[inner])


def _uncovered_share(foreground: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """At each pixel, the part of its clump that the other channels leave to the mask alone.

    Where the mask is just their union, its own map would fill the valleys between theirs.
    """
    clumps = find_clumps(foreground)
    owners = clumps.paint(np.arange(len(clumps)))
    share = 1 - np.bincount(owners[covered], minlength=len(clumps)) / clumps.sizes
    return np.append(np.maximum(share, _PLAIN_SHARE), 0).astype(np.float32)[owners]


def _reweigh_clumps(
    foreground: np.ndarray,
    weights: np.ndarray,
    spacing: np.ndarray,
    image: np.ndarray | None,
    fusion: str,
    diameter: float | None,
) -> None:
    """Each clump is judged by its own size and contrast, and keeps its highest weight.

    `image` has its channels first. Without one, only the mask's outline votes for circles.
    """
    owners = (clumps := find_clumps(foreground)).labels()
    for i in steps(range(len(clumps)), "Fusing", len(clumps)):
        box, inside = clumps.box(i), clumps.crop(i)
        depth = float(weights[box][inside].max())
        blur = np.maximum(depth / 16, spacing.min()) / spacing
        inside = owners[box := with_margin(box, (3 * blur + 1).astype(int))] == i + 1
        distance = weights[box] * inside
        slopes = [] if image is None else [_slope(c[box], blur, spacing) for c in image]
        if fusion == "gradient":
            fused = _edge_weighted(distance, slopes, spacing)
        else:
            radii = depth * np.geomspace(0.4, 1.1, 14)
            if diameter is not None:
                radii = diameter / 2 * np.geomspace(0.8, 1.25, 6)
            if not np.any(slopes):
                slopes = [_slope(inside, blur, spacing)]
            fused = _circle_weighted(distance, slopes, spacing, radii)
        weights[box][inside] = fused[inside] * (depth / fused[inside].max())


def _slope(values: np.ndarray, blur: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The gradient, with axes (direction, ...), scaled so that the strongest edge has length 1."""
    values = values.astype(float)
    finite = np.isfinite(values)
    lowest = values[finite].min() if finite.any() else 0.0
    smooth = ndimage.gaussian_filter(np.where(finite, values - lowest, 0), blur)
    slope = np.stack(
        [ndimage.correlate1d(smooth, [-1, 0, 1], axis) / step for axis, step in enumerate(spacing)]
    )
    return slope / (np.linalg.norm(slope, axis=0).max() or 1)


def _edge_weighted(
    distance: np.ndarray, slopes: Sequence[np.ndarray], spacing: np.ndarray
) -> np.ndarray:
    """Lin et al.'s factor, exp(-gradient), on a map that also falls off towards the edges.

    The factor alone cuts a groove so narrow that a Gaussian mixture hardly feels it.
    """
    strength = np.max([np.linalg.norm(slope, axis=0) for slope in slopes], axis=0)
    maps = [
        distance_map((distance > 0) & (strength < level), spacing.tolist())
        for level in _EDGE_LEVELS
    ]
    return (_PLAIN_SHARE * distance + np.minimum(maps, distance).mean(axis=0)) * np.exp(-strength)


def _circle_weighted(
    distance: np.ndarray, slopes: Sequence[np.ndarray], spacing: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """The distance map plus the Hough accumulator, with each of its peaks widened to a dome.

    Left as sharp as they are, the peaks would draw some Gaussians, and the flat rest the others.
    """
    centres = _circle_centres(slopes, distance > 0, spacing, radii)
    if len(centres) < 2:
        return distance
    owners = np.zeros(distance.shape, np.int32)
    owners[distance > 0] = (
        scipy.spatial.KDTree(centres).query(np.argwhere(distance > 0) * spacing)[1] + 1
    )
    return _PLAIN_SHARE * distance + np.minimum(distance_map(owners, spacing.tolist()), distance)


def _circle_centres(
    slopes: Sequence[np.ndarray], inside: np.ndarray, spacing: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """The centres of the circles that lie `inside`, by Hough voting along the gradient.

    Each of `slopes` is a gradient with axes (direction, ...) whose strongest edge has length 1.
    """
    points, normals, strengths = _edges(slopes, spacing)
    if not len(points):
        return points
    best, best_radius = np.zeros(inside.shape), np.zeros(inside.shape)
    for radius in radii:
        votes = np.zeros(inside.shape)
        for side in (-1, 1):
            targets = np.rint((points + side * radius * normals) / spacing).astype(int)
            within = ((targets >= 0) & (targets < inside.shape)).all(axis=1)
            np.add.at(votes, tuple(targets[within].T), strengths[within])
        votes = radius * ndimage.gaussian_filter(votes, radius / 14 / spacing) * inside
        best_radius[votes > best] = radius
        best = np.maximum(best, votes)

    needed = _WEAKEST_CIRCLE * best.max()
    peaks = np.argwhere((best == ndimage.maximum_filter(best, 3)) & (best > needed))
    edges, free, circles = scipy.spatial.KDTree(points), np.ones(len(points), bool), []
    for peak in peaks[np.argsort(-best[tuple(peaks.T)], kind="stable")]:
        centre, radius = peak * spacing, best_radius[tuple(peak)]
        near = np.array(edges.query_ball_point(centre, 1.3 * radius), int)
        offsets, reach = points[near] - centre, radius * normals[near]
        miss = np.linalg.norm([offsets - reach, offsets + reach], axis=2).min(axis=0)
        on_circle = abs(np.linalg.norm(offsets, axis=1) - radius) < 0.2 * radius
        voters = near[on_circle & (miss < 0.25 * radius)]
        support = strengths[voters] @ free[voters]
        if best[tuple(peak)] * support > needed * strengths[voters].sum():
            circles.append((*centre, radius))
            free[voters] = False
    return _without_envelopes(np.reshape(circles, (-1, inside.ndim + 1)))


def _without_envelopes(circles: np.ndarray) -> np.ndarray:
    """The centres, but for those of circles around several smaller ones, like an embryo's zona."""
    centres, radii = circles[:, :-1], circles[:, -1]
    enclosed = scipy.spatial.KDTree(centres).query_ball_point(centres, radii)
    smaller = [np.sum(radii[inner] < 0.7 * r) for inner, r in zip(enclosed, radii, strict=True)]
    return centres[np.less(smaller, 2)]


def _edges(slopes: Sequence[np.ndarray], spacing: np.ndarray) -> list[np.ndarray]:
    """Each edge pixel's position, unit normal and weight."""
    found = []
    for slope in slopes:
        strength = np.linalg.norm(slope, axis=0)
        edge = strength > _WEAKEST_EDGE
        normals = (slope[:, edge] / strength[edge]).T
        found.append((np.argwhere(edge) * spacing, normals, np.sqrt(strength[edge])))
    return [np.concatenate(column) for column in zip(*found, strict=True)]
