"""Find the clumps of one tile. Those that go on in other tiles are only pieces."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.grid import Grid, Sides, Tile
from demarcate.geometry.clumps import find_clumps, scan_index
from demarcate.geometry.runs import moved
from demarcate.inputs.masks import NotAMask, as_regions

MaskReader = Callable[[Any, Field, np.ndarray], np.ndarray]
"""Takes the job, a field and a box. A label has the same value in every box."""

_ENOUGH_PIXELS = 2**20
"""Foreground pixels from which one grey tile speaks for its image."""


class Scan(NamedTuple):
    """What is learned of one tile, in the field's coordinates."""

    boxes: np.ndarray
    sizes: np.ndarray
    firsts: np.ndarray
    """The scan index of each piece's first pixel."""
    greyness: int
    """Its pixels' vote that the field holds grey levels (+), or a mask (-)."""


def scan_tile(job: Any, tile: Tile, *, read: MaskReader, name: str, grid: Grid) -> Scan:
    """Save the tile's clumps as `name-NUMBER`, with what it takes to join them to others."""
    with grid.locating(tile.field, job.image):
        mask = read(job, tile.field, tile.box)
        regions, speckled = _regions(mask, alone=grid.per_field == 1)
    pieces = find_clumps(regions)
    firsts = pieces.runs[pieces.first[:-1]]
    job.store.save_record(f"{name}-{tile.number}", pieces)
    if grid.per_field > 1:
        runs = moved(pieces.runs, tile.box[:, 0])
        outer = np.flatnonzero(_on_inner_faces(runs, tile.box, grid.shape))
        job.store.save(
            f"{name}-{tile.number}-faces",
            runs=runs[outer],
            pieces=np.searchsorted(pieces.first, outer, "right") - 1,
            values=pieces.firsts_in(mask),
        )
    vote = int(pieces.sizes.sum()) * (1 if speckled else -1)
    boxes = (pieces.boxes + tile.box[:, :1]).astype(np.int32)
    return Scan(boxes, pieces.sizes, scan_index(moved(firsts, tile.box[:, 0]), grid.shape), vote)


def _regions(mask: np.ndarray, alone: bool) -> tuple[np.ndarray, bool]:
    """The tile's regions, and whether it looks grey. A small tile of labels can look so."""
    try:
        return as_regions(mask), False
    except NotAMask:
        if alone or np.count_nonzero(mask) > _ENOUGH_PIXELS:
            raise
    return np.searchsorted(np.unique(mask), mask, "right").astype(np.int32) * (mask != 0), True


def _on_inner_faces(runs: np.ndarray, box: np.ndarray, shape: Sides) -> np.ndarray:
    """Which runs have a pixel on a face that the tile shares with another."""
    inner = np.column_stack([box[:, 0] > 0, box[:, 1] < shape])
    low = (runs[:, :3] == box[:, 0]) & inner[:, 0]
    high = (runs[:, [0, 1, 3]] + (1, 1, 0) == box[:, 1]) & inner[:, 1]
    return (low | high).any(axis=1)
