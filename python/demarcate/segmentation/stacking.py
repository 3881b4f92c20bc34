"""Join the sections that each plane of a stack shows into whole cells."""

from collections.abc import Sequence

import numpy as np

_LEAST_OVERLAP = 0.5
"""Of the smaller of two sections in successive planes."""

_BESIDE = 0.2
"""Two chains of sections that share more of their planes than this are cells side by side."""

_TURN = 0.3
"""Through one cell, the way to its centre along z only falls, from 1 to -1. Where it turns back
by this much, another cell has begun."""


def join_sections(planes: Sequence[np.ndarray], area: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """For each label, its cell's lowest label. No two planes share a label but 0.

    The best overlaps are joined first, and only while the whole still looks like one cell. So a
    plane in which two cells came out as one does not merge them.
    """
    links: list[tuple[float, int, int]] = []
    depths = np.zeros(len(area), int)
    for z, plane in enumerate(planes):
        depths[plane] = z
        if z:
            both = (planes[z - 1] > 0) & (plane > 0)
            keys = planes[z - 1][both].astype(np.int64) * len(area) + plane[both]
            keys, shared = np.unique(keys, return_counts=True)
            a, b = np.divmod(keys, len(area))
            good = shared > _LEAST_OVERLAP * np.minimum(area[a], area[b])
            overlap = shared / (area[a] + area[b] - shared)
            links += zip(
                (overlap - np.maximum(rise[b] - rise[a], 0))[good].tolist(),
                a[good].tolist(),
                b[good].tolist(),
                strict=True,
            )

    owner = np.arange(len(area))
    members = [[label] for label in range(len(area))]
    for _, first, second in sorted(links, reverse=True):
        low, high = sorted((owner[first], owner[second]))
        if low == high:
            continue
        ours, theirs = set(depths[members[low]]), set(depths[members[high]])
        whole = members[low] + members[high]
        beside = len(ours & theirs) > max(len(ours), len(theirs)) * _BESIDE
        if not beside and _largest_turn(depths[whole], area[whole], rise[whole]) < _TURN:
            owner[whole], members[low] = low, whole
    return owner


def _largest_turn(depths: np.ndarray, area: np.ndarray, rise: np.ndarray) -> float:
    """How far the way to the centre turns back up, going through these sections along z."""
    _, planes = np.unique(depths, return_inverse=True)
    profile = np.bincount(planes, area * rise) / np.bincount(planes, area)
    return float((profile - np.minimum.accumulate(profile)).max())
