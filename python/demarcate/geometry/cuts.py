"""A binary mask with gaps between touching objects."""

import numpy as np
from scipy import ndimage

from demarcate.geometry.clumps import best_of_each, find_clumps


def cut_mask(labels: np.ndarray, sizes: np.ndarray | None = None) -> np.ndarray:
    """A mask with one 8- or 26-connected particle for each object.

    The gap is taken from the larger neighbour, so that small objects survive. Crumbs that the gap
    cuts off are dropped, since Analyze Particles would count them. If `labels` is a crop, `sizes`
    has the whole objects' pixel counts, by label.
    """
    if sizes is None:
        sizes = np.bincount(labels.ravel())
    rank = np.empty(len(sizes), np.int32)
    rank[np.argsort(-sizes, kind="stable")] = np.arange(1, len(sizes) + 1)
    rank[0] = 0
    ranks = rank[labels]
    kept = (ndimage.maximum_filter(ranks, 3) == ranks) & (labels > 0)
    pieces = find_clumps(kept)
    largest = best_of_each(pieces.firsts_in(labels), pieces.sizes)
    return pieces.paint(np.isin(np.arange(len(pieces)), largest)) > 0
