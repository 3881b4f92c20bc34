"""Join the outlines that were drawn in each plane of a stack into whole cells."""

from collections.abc import Sequence

import numpy as np

_LEAST_OVERLAP = 0.5
"""Of the smaller of two sections in successive planes."""

_BESIDE = 0.2
"""Two chains of sections that share more of their planes than this are cells side by side."""


def join_sections(planes: Sequence[np.ndarray], area: np.ndarray) -> np.ndarray:
    """For each label, its cell's lowest label. No two planes share a label but 0.

    The best overlaps are joined first, and only while the whole still looks like one cell. So a
    plane in which two cells were drawn as one does not merge them.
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
            links += zip(overlap[good].tolist(), a[good].tolist(), b[good].tolist(), strict=True)

    owner = np.arange(len(area))
    members = [[label] for label in range(len(area))]
    for _, first, second in sorted(links, reverse=True):
        low, high = sorted((owner[first], owner[second]))
        ours, theirs = set(depths[members[low]]), set(depths[members[high]])
        if len(ours & theirs) <= max(len(ours), len(theirs)) * _BESIDE:
            members[low] += members[high]
            owner[members[low]] = low
    return owner
