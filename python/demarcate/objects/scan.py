"""Find the clumps of one tile. Those that go on in other tiles are only pieces."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import Grid, Sides, Tile
from demarcate.geometry.clumps import find_clumps, scan_index
from demarcate.geometry.moments import as_volume
from demarcate.geometry.runs import moved
from demarcate.inputs.masks import NOT_A_MASK, NOT_INVERTIBLE, NotAMask, as_regions


class Mask(NamedTuple):
    """A box of a mask or a label image. A label has the same value in every box."""

    pixels: np.ndarray
    invert: bool = False
    """It has yet to be inverted."""


MaskReader = Callable[[Any, Field, np.ndarray], Mask]
"""Takes the job, a field and a box."""

_ENOUGH_PIXELS = 2**20
"""Foreground pixels from which one grey tile speaks for its image."""


class MaskSummary(NamedTuple):
    """What a tile says about its mask, or all the tiles of a field together."""

    levels: set[float] | None
    """The non-zero values of a binary mask; None for labels."""
    inverted: bool
    speckled: int
    """Pixels that speak against it being a mask at all; negative if they speak for it."""

    @classmethod
    def of(cls, tiles: Sequence["MaskSummary"]) -> "MaskSummary":
        """Refuses what no single tile has shown to be wrong."""
        levels, inverted, speckled = zip(*tiles, strict=True)
        values = None if None in levels else set().union(*levels)
        values = values if values is None or len(values) < 2 else None
        if sum(speckled) > 0:
            raise NotAMask(NOT_A_MASK)
        if any(inverted) and values is None:
            raise InputError(NOT_INVERTIBLE)
        return cls(values, any(inverted), sum(speckled))


class Scan(NamedTuple):
    """What is learned of one tile, in the field's coordinates."""

    boxes: np.ndarray
    sizes: np.ndarray
    firsts: np.ndarray
    """The scan index of each piece's first pixel."""
    mask: MaskSummary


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
            values=as_volume(mask.pixels)[tuple(firsts[:, :3].T)],
        )
    binary = regions.dtype == bool
    summary = MaskSummary(
        {float(mask.pixels.max() or mask.pixels.min())} - {0} if binary else None,
        mask.invert,
        int(pieces.sizes.sum()) * (1 if speckled else -1),
    )
    boxes = (pieces.boxes + tile.box[:, :1]).astype(np.int32)
    return Scan(boxes, pieces.sizes, scan_index(moved(firsts, tile.box[:, 0]), grid.shape), summary)


def _regions(mask: Mask, alone: bool) -> tuple[np.ndarray, bool]:
    """The tile's regions, and whether it looks grey. A small tile of labels can look so."""
    try:
        return as_regions(mask.pixels, mask.invert), False
    except NotAMask:
        if alone or np.count_nonzero(mask.pixels) > _ENOUGH_PIXELS:
            raise
    inside = mask.pixels != 0
    regions = np.zeros(inside.shape, np.int32)
    regions[inside] = np.unique(mask.pixels[inside], return_inverse=True)[1] + 1
    return regions, True


def _on_inner_faces(runs: np.ndarray, box: np.ndarray, shape: Sides) -> np.ndarray:
    """Which runs have a pixel on a face that the tile shares with another."""
    inner = np.column_stack([box[:, 0] > 0, box[:, 1] < shape])
    low = (runs[:, :3] == box[:, 0]) & inner[:, 0]
    high = (runs[:, [0, 1, 3]] + (1, 1, 0) == box[:, 1]) & inner[:, 1]
    return (low | high).any(axis=1)
