"""Give the objects of all batches the IDs of a whole-image run, and paint them tile by tile."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from demarcate.chunked.census import Batch, Census
from demarcate.chunked.dividing import Divided
from demarcate.chunked.pyramid import Pyramid
from demarcate.chunked.runs import encode, overlapping, paint, ranges
from demarcate.chunked.tiles import Grid, Tile, enclosing
from demarcate.chunked.work import Crew, Work
from demarcate.objects.cuts import cut_mask

_MOST_TILES = 64


class Numbered(NamedTuple):
    """A batch with, for each of its objects, the ID and the clump number."""

    batch: Batch
    ids: np.ndarray
    clumps: np.ndarray


def number_objects(census: Census, divided: Sequence[Divided]) -> list[Numbered]:
    """Objects are numbered clump after clump, and a field's clumps after the last one kept."""
    kept = np.zeros(len(census.sizes), np.int64)
    for batch, found in zip(census.batches, divided, strict=True):
        kept[batch.clumps] = found.kept
    first_ids = np.cumsum(kept) - kept + 1
    numbered, before = [], 0
    for number, batches in enumerate(census.by_field()):
        own = census.of_field(number)
        for batch in batches:
            counts = kept[batch.clumps]
            clumps = np.repeat(batch.clumps - own.start + before + 1, counts)
            numbered.append(Numbered(batch, ranges(first_ids[batch.clumps], counts), clumps))
        before += int(np.flatnonzero(kept[own]).max(initial=-1)) + 1
    return numbered


def by_tile(grid: Grid, numbered: Sequence[Numbered]) -> list[list[Numbered]]:
    """For each tile, the batches that may have objects in it."""
    found: list[list[Numbered]] = [[] for _ in range(len(grid.fields()) * grid.per_field)]
    for part in numbered:
        if len(part.ids):
            for tile in grid.touching(part.batch.field, part.batch.box):
                found[tile].append(part)
    return found


def write_painted(
    crew: Crew[Any], grid: Grid, numbered: Sequence[Numbered], pyramid: Pyramid, cut: bool = False
) -> dict[int, np.ndarray]:
    """Write the labels, or the cut mask. Returns the pixels in each slice of a tile, by tile."""
    in_tile = by_tile(grid, numbered)
    used = (tile for tile in grid.tiles() if in_tile[tile.number])
    # Small tiles go several to a task, so that a clump that spans many is not loaded for each.
    together = min(max(grid.budget // grid.tile_pixels, 1), _MOST_TILES)
    rows = groupby(used, lambda tile: (tile.field, tile.number // together))
    groups = [list(tiles) for _, tiles in rows]
    items = [(tiles, _distinct(in_tile, [tile.number for tile in tiles])) for tiles in groups]
    task = partial(_paint, grid=grid, pyramid=pyramid, cut=cut)
    filled = crew.each(task, items, "Writing the cut mask" if cut else "Writing labels")
    pyramid.finish(crew)
    return {number: pixels for found in filled for number, pixels in found.items()}


def cut_apart(crew: Crew[Any], grid: Grid, numbered: Sequence[Numbered]) -> None:
    """Save what the cut mask keeps of each batch, whose objects may touch those of others."""
    in_tile, items = by_tile(grid, numbered), []
    for part in numbered:
        if len(part.ids):
            box = grid.widened(part.batch.box, 1)
            items.append((part, box, _distinct(in_tile, grid.touching(part.batch.field, box))))
    crew.each(partial(_cut, ndim=grid.ndim), items, "Cutting gaps")


def _distinct(in_tile: list[list[Numbered]], tiles: list[int]) -> list[Numbered]:
    return list({part.batch.number: part for tile in tiles for part in in_tile[tile]}.values())


def _runs(work: Work[Any], name: str, parts: Sequence[Numbered]) -> tuple[np.ndarray, np.ndarray]:
    """The saved runs of these batches, and the ID of each."""
    saved = [work.load(f"{name}-{part.batch.number}", "runs", "objects") for part in parts]
    ids = [part.ids[objects] for part, (_, objects) in zip(parts, saved, strict=True)]
    return np.concatenate([runs for runs, _ in saved]), np.concatenate(ids)


def _paint(
    work: Work[Any],
    item: tuple[list[Tile], list[Numbered]],
    grid: Grid,
    pyramid: Pyramid,
    cut: bool,
) -> dict[int, np.ndarray]:
    tiles, parts = item
    runs, ids = _runs(work, "cut" if cut else "objects", parts)
    near = overlapping(runs, enclosing(np.array([tile.box for tile in tiles])))
    runs, values, filled = runs[near], np.full(near.sum(), 255) if cut else ids[near], {}
    for number, field, box in tiles:
        volume = paint(runs, values, box)
        pyramid.write(field, box, grid.channels.index(field.c), volume)
        filled[number] = np.array([np.count_nonzero(plane) for plane in volume])
    return filled


def _cut(work: Work[Any], item: tuple[Numbered, np.ndarray, list[Numbered]], ndim: int) -> None:
    part, box, around = item
    runs, ids = _runs(work, "objects", around)
    present, labels = np.unique(ids, return_inverse=True)
    sizes = np.bincount(labels + 1, runs[:, 3] - runs[:, 2]).astype(np.int64)
    volume = paint(runs, labels + 1, box)
    volume = volume.reshape(volume.shape[-ndim:])
    own = np.zeros(len(present) + 1, np.int32)
    own[np.searchsorted(present, part.ids) + 1] = np.arange(1, len(part.ids) + 1)
    runs, kept = encode(own[volume] * cut_mask(volume, sizes), box)
    work.save(f"cut-{part.batch.number}", runs=runs, objects=kept - 1)
