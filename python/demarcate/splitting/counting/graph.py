"""What is known about each fragment, and about each contact between two fragments."""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel
from demarcate.geometry.clumps import stable_order
from demarcate.splitting.counting import outline as point
from demarcate.splitting.counting.fragments import find_faces
from demarcate.splitting.counting.moments import MOMENTS, add_run
from demarcate.splitting.counting.outline import BROAD, FINE, NORMAL_Z, TIGHT, Contour
from demarcate.splitting.counting.patches import Patches

DEPTH, BORDER, SURFACE, CONCAVE, POINTED, ROUGH, CONVEX, CURVATURE, PEAK, NOTCH = range(
    MOMENTS, MOMENTS + 10
)
"""The columns of `FragmentGraph.fragments` after the moments: sums, and from PEAK on maxima."""

TRAIT_NAMES = (
    *("neck", "least_tight", "least_fine", "least_broad", "mean_tight", "mean_fine", "mean_broad"),
    *("deepest_notch", "facing", "closed", "on_chord", "narrow"),
)
"""The first columns of `FragmentGraph.contacts`, which grow as a contact looks more like a cut.

"tight", "fine" and "broad" are the concavity at the contact's rim, at the outline's three scales.
"""
TRAITS = len(TRAIT_NAMES)
NECK, LEAST, MEAN, MOST, FACING, CLOSED, ON_CHORD, NARROW = map(
    TRAIT_NAMES.index, ("neck", "least_tight", "mean_tight", *TRAIT_NAMES[-5:])
)
AREA, SADDLE, RIM, CENTRE, SPOKES = TRAITS, TRAITS + 1, TRAITS + 2, TRAITS + 3, TRAITS + 6
CONTACT_COLUMNS = SPOKES + 3


class FragmentGraph(NamedTuple):
    """Fragments and their contacts, patch after patch. Lengths are in units of a patch's pixels."""

    first: np.ndarray
    """The first fragment of each patch, and the number of fragments."""
    fragments: np.ndarray
    pairs: np.ndarray
    """(m, 2): the fragments of each contact."""
    contacts: np.ndarray
    link_first: np.ndarray
    """Fragment `a` has the links from `link_first[a]` up to `link_first[a + 1]`."""
    links: np.ndarray
    """(2m, 2): a neighbour, and the contact with it."""


def build_graph(
    patches: Patches, outline: Contour, walls: np.ndarray, labels: np.ndarray, first: np.ndarray
) -> FragmentGraph:
    """Measure the fragments in `labels`, which holds -1 outside them."""
    count = int(first[-1])
    fragments = np.zeros((count, NOTCH + 1))
    _measure_fragments(patches, labels, fragments)
    _measure_outlines(labels[outline.pixels], outline.points, fragments)

    faces = find_faces(patches.starts, patches.steps, labels)
    a, b = labels[faces[:, 1]], labels[faces[:, 2]]
    keys = np.minimum(a, b, dtype=np.int64) * count + np.maximum(a, b)
    order = stable_order(keys, count**2)
    faces, keys = faces.take(order, axis=0), keys[order]
    begins = keys != np.append(-1, keys)[:-1]
    keys, which = keys[begins], begins.cumsum() - 1
    pairs = np.stack(np.divmod(keys, max(count, 1)), axis=1)
    contacts = np.zeros((len(pairs), CONTACT_COLUMNS))
    _measure_contacts(faces, which, patches, walls, contacts)
    _measure_rims(faces, which, patches, outline, contacts)
    _finish_contacts(fragments[pairs, PEAK].min(axis=1), patches.ndim, contacts)

    order, link_first = sort_by(pairs.ravel(), count)
    links = np.stack([pairs.ravel()[order ^ 1], order >> 1], axis=1)
    return FragmentGraph(first, fragments, pairs, contacts, link_first, links)


def sort_by(keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order of `keys`, and where each of the keys 0 to `count` starts in it."""
    order = stable_order(keys, count)
    return order, keys[order].searchsorted(np.arange(count + 1))


@kernel
def _measure_fragments(patches: Patches, labels: np.ndarray, fragments: np.ndarray) -> None:
    starts, shapes, pad, cut = patches.starts, patches.shapes, patches.pad, patches.cut
    spacing, distance = patches.spacing, patches.distance
    for t in range(len(shapes)):
        width, volume = shapes[t, 2], spacing[t, 0] * spacing[t, 1] * spacing[t, 2]
        for row in range(shapes[t, 0] * shapes[t, 1]):
            (z, y), start, end = divmod(row, shapes[t, 1]), starts[t] + row * width, pad[t, 2]
            while end < width - pad[t, 2]:
                x, fragment = end, labels[np.uint64(start + end)]
                depth = peak = np.float32(0)
                while end < width - pad[t, 2] and labels[np.uint64(start + end)] == fragment:
                    value = distance[np.uint64(start + end)]
                    depth, peak, end = depth + value, max(peak, value), end + 1
                if fragment < 0:
                    continue
                add_run(fragments[fragment], z, y, x, end - x)
                fragments[fragment, DEPTH] += depth
                fragments[fragment, PEAK] = max(fragments[fragment, PEAK], peak)
                for axis, low, high in ((0, z, z + 1), (1, y, y + 1), (2, x, end)):
                    faces = np.int64(cut[t, axis, 0] and low == pad[t, axis])
                    faces += cut[t, axis, 1] and high == shapes[t, axis] - pad[t, axis]
                    if faces:
                        faces *= 1 if axis == 2 else end - x
                        fragments[fragment, BORDER] += faces * volume / spacing[t, axis]


@kernel
def _measure_outlines(owners: np.ndarray, points: np.ndarray, fragments: np.ndarray) -> None:
    for i in range(len(owners)):
        if owners[i] >= 0:
            row, area, depth = fragments[owners[i]], points[i, point.AREA], points[i, point.NOTCH]
            row[SURFACE] += area
            row[CONCAVE] += area * max(depth - 0.15, 0.0)
            row[POINTED] += area * min(depth, 0.0) ** 2
            row[ROUGH] += area * (points[i, FINE] - points[i, BROAD] / 2) ** 2
            row[CONVEX] += area * (depth < 0)
            row[CURVATURE] -= area * min(depth, 0.0)
            row[NOTCH] = max(row[NOTCH], depth)


@kernel
def _measure_contacts(
    faces: np.ndarray, which: np.ndarray, patches: Patches, walls: np.ndarray, contacts: np.ndarray
) -> None:
    """Sums over each contact's area. Pixels that only share a corner add next to none."""
    starts, spacing, distance = patches.starts, patches.spacing, patches.distance
    for i in range(len(faces)):
        t, p, q, direction, c = faces[i, 0], faces[i, 1], faces[i, 2], faces[i, 3], which[i]
        area = 0.01
        if direction < patches.ndim:
            area = 0.8 * spacing[t, 0] * spacing[t, 1] * spacing[t, 2] / spacing[t, 2 - direction]
        contacts[c, AREA] += area
        contacts[c, SADDLE] = max(contacts[c, SADDLE], min(distance[p], distance[q]))
        contacts[c, ON_CHORD] += area * ((walls[p] != 0) | (walls[q] != 0))
        p, q = p - starts[t], q - starts[t]
        for axis in range(2, -1, -1):
            length = patches.shapes[t, axis]
            contacts[c, CENTRE + axis] += area * (p % length + q % length) / 2
            p, q = p // length, q // length


@kernel
def _measure_rims(
    faces: np.ndarray, which: np.ndarray, patches: Patches, outline: Contour, contacts: np.ndarray
) -> None:
    """Where a contact meets the outline: at two ends in a plane, along a ring in a volume."""
    steps, spacing, index, points = patches.steps, patches.spacing, outline.rows, outline.points
    for i in range(len(faces)):
        t, c = faces[i, 0], which[i]
        p = faces[i, 1] if index[faces[i, 1]] else faces[i, 2]
        if not index[p]:
            continue
        best = index[p] - 1
        for s in range(steps.shape[1]):
            j = index[p + steps[t, s]] - 1
            if j >= 0 and points[j, point.NOTCH] > points[best, point.NOTCH]:
                best = j
        for k in range(3):
            value, least = np.float64(points[best, TIGHT + k]), contacts[c, LEAST + k]
            contacts[c, LEAST + k] = min(least, value) if contacts[c, RIM] else value
            contacts[c, MEAN + k] += value
        contacts[c, MOST] = max(contacts[c, MOST], points[best, point.NOTCH])
        contacts[c, RIM] += 1
        z = (contacts[c, CENTRE] / contacts[c, AREA] - points[best, 0]) * spacing[t, 0]
        y = (contacts[c, CENTRE + 1] / contacts[c, AREA] - points[best, 1]) * spacing[t, 1]
        x = (contacts[c, CENTRE + 2] / contacts[c, AREA] - points[best, 2]) * spacing[t, 2]
        length = math.sqrt(z * z + y * y + x * x) + 0.5
        for axis, part in enumerate((z, y, x)):
            contacts[c, SPOKES + axis] += part / length
            contacts[c, FACING] += part / length * points[best, NORMAL_Z + axis]


def _finish_contacts(peaks: np.ndarray, ndim: int, contacts: np.ndarray) -> None:
    """Turn sums into means, and relate them to the lower of the two fragments' `peaks`."""
    area, rim = contacts[:, AREA], contacts[:, RIM]
    contacts[:, [ON_CHORD, CENTRE, CENTRE + 1, CENTRE + 2]] /= area[:, None]
    contacts[:, [MEAN, MEAN + 1, MEAN + 2, FACING]] /= np.maximum(rim, 1)[:, None]
    contacts[:, CLOSED] = (rim - np.linalg.norm(contacts[:, SPOKES:], axis=1)) / np.maximum(rim, 1)
    contacts[:, NECK] = 1 - contacts[:, SADDLE] / peaks
    contacts[:, NARROW] = peaks / (peaks + (area if ndim == 2 else np.sqrt(area)))
