"""From the followed ellipses back to labels."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from demarcate.geometry.moments import as_volume
from demarcate.splitting import regions
from demarcate.tracking.cells import Cells
from demarcate.tracking.comparing import label_sizes, partners, shared_pixels
from demarcate.tracking.overlap import ClumpFitter
from demarcate.tracking.pieces import Pieces

_AGREEMENT = 0.75
"""A piece keeps its own outline if it matches a cell by this intersection over union."""
_INTRUSION = 0.25
"""But not if it holds this share of another cell."""


def _agreeing(labels: np.ndarray, pieces: int, claims: np.ndarray, cells: int) -> np.ndarray:
    """For each piece, the cell that claims nearly the same pixels, or 0."""
    shared = shared_pixels(labels, claims, (pieces, cells))
    cell_sizes = label_sizes(claims, cells)
    best = partners(shared, label_sizes(labels, pieces), cell_sizes)
    same = np.where(best.overlap > _AGREEMENT, best.row + 1, 0).astype(np.int32)
    intruder = (shared.col != best.row[shared.row]) & (
        shared.data > _INTRUSION * cell_sizes[shared.col]
    )
    same[shared.row[intruder]] = 0
    return same


def connect_claims(claims: np.ndarray, inside: np.ndarray, count: int) -> np.ndarray:
    """Labels 1 to `count`, each in one piece, that cover a clump and follow its claimed pixels."""
    marked = np.where(claims > 0, claims, regions.UNCLAIMED) * inside
    return regions.connect(as_volume(marked), count).reshape(inside.shape)


def redraw(
    labels: np.ndarray, pieces: Pieces, cells: Cells, spacing: Sequence[float]
) -> np.ndarray:
    """Divide every clump among its cells; label `i + 1` is the cell in row `i`.

    The frame's own outlines, which may rest on intensities, are kept wherever the ellipses
    agree with them.
    """
    clumps = pieces.clump_image(labels)
    claims = ClumpFitter(clumps, spacing).cover(cells.ellipses, cells.clump).owner
    same = np.append(np.int32(0), _agreeing(labels, len(pieces), claims, len(cells)))
    only = np.zeros(pieces.clump.max() + 1, np.int32)
    only[cells.clump] = np.arange(1, len(cells.clump) + 1)
    single = np.bincount(cells.clump)[pieces.clump] == 1
    same[1:][single] = only[pieces.clump[single]]
    result = same[labels]
    placeless = np.setdiff1d(np.arange(len(cells.clump)), same - 1)
    ambiguous = np.union1d(pieces.clump[same[1:] == 0], cells.clump[placeless])
    boxes = ndimage.find_objects(clumps) if len(ambiguous) else []
    for clump in ambiguous:
        box = boxes[clump - 1]
        inside = clumps[box] == clump
        members = np.flatnonzero(cells.clump == clump) + 1
        drawn = np.where(result[box] > 0, result[box], claims[box])
        local = np.searchsorted(members, drawn, side="right")
        result[box][inside] = members[connect_claims(local, inside, len(members))[inside] - 1]
    return result
