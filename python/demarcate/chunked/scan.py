"""Find the pieces of clumps in one tile, and which of them meet those of earlier tiles."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from demarcate.chunked import runs as run_tools
from demarcate.chunked.tiles import Grid, Sides, Tile
from demarcate.chunked.work import Work
from demarcate.objects.clumps import find_clumps
from demarcate.objects.masks import NotAMask, as_regions
from demarcate.objects.moments import as_volume

_ENOUGH_TO_JUDGE = 2**20
"""Foreground pixels from which one grey tile speaks for its image."""


class Marked(NamedTuple):
    """One tile of a mask or label image."""

    mask: np.ndarray
    invert: bool = False
    colours: np.ndarray | None = None
    """(C, *shape): what tells labels apart between tiles, where that is not `mask` itself."""
    raw: int = 0
    """Pixels that speak for the image holding grey levels; negative if they speak against."""


class Pieces(NamedTuple):
    """What the parent learns of one tile."""

    boxes: np.ndarray
    sizes: np.ndarray
    firsts: np.ndarray
    """The scan index of each piece's first pixel."""
    border: int
    """Foreground pixels on the faces of the field."""
    levels: set[tuple[float, ...]]
    """Up to two of the mask's non-zero values."""
    grey: int
    """Pixels that speak against it being a mask; negative if they speak for it."""
    raw: int


Marker = Callable[[Any, Tile], Marked]
"""Takes the run's source and a tile."""


def scan_tile(work: Work[Any], tile: Tile, *, mark: Marker, name: str, shape: Sides) -> Pieces:
    """Save the tile's runs, with the piece of each, and apart from them those on its faces."""
    marked = mark(work.source, tile)
    regions, grey = _regions(marked)
    pieces = find_clumps(regions)
    runs = run_tools.moved(pieces.runs, tile.box[:, 0])
    owners = np.repeat(np.arange(len(pieces), dtype=np.int32), np.diff(pieces.first))
    colours = marked.mask[None] if marked.colours is None else marked.colours
    colours = colours.reshape(-1, *as_volume(regions).shape)
    values = colours[:, *pieces.runs[pieces.first[:-1], :3].T].T
    outer = _on_inner_faces(runs, tile.box, shape)
    work.save(
        f"{name}-{tile.number}",
        runs=runs,
        owners=owners,
        outer_runs=runs[outer],
        outer_owners=owners[outer],
        values=values,
    )
    return Pieces(
        (pieces.boxes + tile.box[:, :1]).astype(np.int32),
        pieces.sizes,
        run_tools.scan_index(runs[pieces.first[:-1]], shape),
        _border_pixels(as_volume(regions), tile.box, shape),
        _levels(marked, values),
        int(pieces.sizes.sum()) * (1 if grey else -1),
        marked.raw,
    )


def earlier_neighbours(grid: Grid, tile: Tile) -> list[int]:
    around = grid.touching(tile.field, grid.widened(tile.box, 1))
    return [number for number in around if number < tile.number]


def link_tile(
    work: Work[Any], item: tuple[Tile, dict[int, int]], *, name: str, shape: Sides
) -> np.ndarray:
    """Pairs of pieces that touch. The item has the number of each tile's first piece."""
    tile, first_piece = item
    keys = ("outer_runs", "outer_owners", "values")
    runs, owners, values = work.load(f"{name}-{tile.number}", *keys)
    pairs = [np.zeros((0, 2), np.int64)]
    for number in first_piece.keys() - {tile.number} if len(runs) else ():
        other_runs, other_owners, other_values = work.load(f"{name}-{number}", *keys)
        near = run_tools.overlapping(other_runs, tile.box + np.array([-1, 1]))
        theirs, ours = run_tools.touching(other_runs[near], runs, shape)
        met = np.unique(owners[ours].astype(np.int64) << 32 | other_owners[near][theirs])
        ours, theirs = met >> 32, met & 0xFFFFFFFF
        same = (values[ours] == other_values[theirs]).all(axis=1)
        ours, theirs = ours + first_piece[tile.number], theirs + first_piece[number]
        pairs.append(np.column_stack([ours, theirs])[same])
    return np.concatenate(pairs)


def _regions(marked: Marked) -> tuple[np.ndarray, bool]:
    """The tile's regions, and whether it looks grey. A small tile of labels can look so."""
    try:
        return as_regions(marked.mask, marked.invert), False
    except NotAMask:
        if np.count_nonzero(marked.mask) > _ENOUGH_TO_JUDGE:
            raise
    inside = marked.mask != 0
    regions = np.zeros(inside.shape, np.int32)
    regions[inside] = np.unique(marked.mask[inside], return_inverse=True)[1] + 1
    return regions, True


def _levels(marked: Marked, values: np.ndarray) -> set[tuple[float, ...]]:
    if marked.invert:
        level = marked.mask.max() or marked.mask.min()
        return {(float(level),)} if level else set()
    return {tuple(row) for row in np.unique(values, axis=0)[:2].tolist()}


def _on_inner_faces(runs: np.ndarray, box: np.ndarray, shape: Sides) -> np.ndarray:
    """Which runs have a pixel on a face that the tile shares with another."""
    inner = np.column_stack([box[:, 0] > 0, box[:, 1] < shape])
    low = (runs[:, :3] == box[:, 0]) & inner[:, 0]
    high = (runs[:, [0, 1, 3]] + (1, 1, 0) == box[:, 1]) & inner[:, 1]
    return (low | high).any(axis=1)


def _border_pixels(volume: np.ndarray, box: np.ndarray, shape: Sides) -> int:
    return sum(
        int(np.count_nonzero(np.moveaxis(volume, axis, 0)[-side]))
        for axis, length in enumerate(shape)
        for side, end in enumerate((0, length))
        if length > 1 and box[axis, side] == end
    )
