"""Lay the cells that the cell model found over a clump's objects by shape."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.geometry.moments import as_volume
from demarcate.splitting import regions
from demarcate.splitting.counting.automatic import ClumpObjects

_COVER = 0.5
"""The cells do not divide an object of which they cover less."""
_SLIVER = 0.1
"""A cell and an object overlap only if they share this much of one of them."""


class FoundCells(NamedTuple):
    """What the cell model found."""

    labels: np.ndarray
    """Over the same pixels as the clumps."""
    confidence: np.ndarray
    """For each label from 1, in the whole field."""
    size: float
    """The pixels of a typical cell."""


class Overlay(NamedTuple):
    """A clump in fragments, each within one object and with one cell at most."""

    labels: np.ndarray
    """From 1, over the clump's box."""
    objects: np.ndarray
    """For each fragment, its object by shape, from 0."""
    cells: np.ndarray
    """For each fragment, the label of its cell, or 0."""
    covered: np.ndarray
    """For each fragment, its pixels within that cell."""


def overlay(found: ClumpObjects, inside: np.ndarray, seen: np.ndarray) -> Overlay | None:
    """`seen` has the cells' labels over the clump's box. None if there is nothing to choose."""
    ids, totals = np.unique(seen[inside], return_counts=True)
    if np.count_nonzero(ids) < (2 if found.labels is None else 1):
        return None
    objects = inside.astype(np.int32) if found.labels is None else found.labels
    labels = np.zeros(inside.shape, np.int32)
    rows: list[tuple[int, int, int]] = []
    for number, box in enumerate(ndimage.find_objects(objects)):
        in_object = objects[box] == number + 1
        cells, which, shared = np.unique(
            seen[box][in_object], return_inverse=True, return_counts=True
        )
        size, shared = len(which), shared * (cells > 0)
        kept = shared >= _SLIVER * np.minimum(totals[np.searchsorted(ids, cells)], size)
        if kept.sum() > 1 and shared.sum() > _COVER * size:
            claims = np.zeros(in_object.shape, np.int32)
            claims[in_object] = np.where(kept, np.cumsum(kept), regions.UNCLAIMED)[which]
            parts = regions.connect(as_volume(claims), int(kept.sum())).reshape(in_object.shape)
            labels[box][in_object] = len(rows) + parts[in_object]
            rows += [(number, *pair) for pair in zip(cells[kept], shared[kept], strict=True)]
        else:
            main = np.argmax(shared * kept)
            rows.append((number, cells[main] * kept[main], shared[main] * kept[main]))
            labels[box][in_object] = len(rows)
    return Overlay(labels, *np.array(rows, np.int64).T) if len(rows) > 1 else None
