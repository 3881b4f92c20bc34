"""Join the outlines that were drawn in each plane of a stack into whole cells."""

from collections.abc import Sequence

import numpy as np

from demarcate.geometry.overlaps import Overlaps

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
            pairs = Overlaps.of(planes[z - 1], plane)
            a, b = pairs.true_ids[pairs.true], pairs.found_ids[pairs.found]
            good = pairs.most_of_true | pairs.most_of_found
            links += zip(pairs.iou[good].tolist(), a[good].tolist(), b[good].tolist(), strict=True)

    owner = np.arange(len(area))
    members = [[label] for label in range(len(area))]
    for _, first, second in sorted(links, reverse=True):
        low, high = sorted((owner[first], owner[second]))
        ours, theirs = set(depths[members[low]]), set(depths[members[high]])
        if len(ours & theirs) <= max(len(ours), len(theirs)) * _BESIDE:
            members[low] += members[high]
            owner[members[low]] = low
    return owner
