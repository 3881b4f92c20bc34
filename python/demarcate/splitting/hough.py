"""Circles and spheres from edges, by Hough voting along the gradient."""

from collections.abc import Sequence

import numpy as np
import scipy
from scipy import ndimage

_WEAKEST_EDGE = 0.15
_WEAKEST_CIRCLE = 0.35
"""A circle needs this share of the best circle's votes, from edges that no better one owns."""


def circle_centres(
    slopes: Sequence[np.ndarray], inside: np.ndarray, spacing: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """The physical coordinates, one row each, of the centres of circles that lie `inside`.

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
