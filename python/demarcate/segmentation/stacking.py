"""Join the sections that each plane of a stack shows into whole cells."""

from collections.abc import Sequence

import numpy as np

_LEAST_OVERLAP = 0.5
"""Of the smaller of two sections in successive planes."""

_TURN = 0.6
"""Through one cell, the way to its centre along z only falls, from 1 to -1. Where it rises by
this much, another cell has begun."""


def join_sections(planes: Sequence[np.ndarray], area: np.ndarray, rise: np.ndarray) -> np.ndarray:
    """For each label, its cell's lowest label. No two planes share a label but 0.

    The best overlaps are joined first. Two chains of sections that lie side by side in many
    planes stay apart, so a plane in which two cells came out as one does not merge them.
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
            good &= rise[b] - rise[a] < _TURN
            overlap = shared / (area[a] + area[b] - shared)
            links += zip(overlap[good].tolist(), a[good].tolist(), b[good].tolist(), strict=True)

    owner = np.arange(len(area))
    members = [[label] for label in range(len(area))]
    for _, first, second in sorted(links, reverse=True):
        low, high = sorted((owner[first], owner[second]))
        ours, theirs = set(depths[members[low]]), set(depths[members[high]])
        if low != high and len(ours & theirs) <= max(len(ours), len(theirs)) / 4:
            owner[members[high]] = low
            members[low] += members[high]
    return owner
