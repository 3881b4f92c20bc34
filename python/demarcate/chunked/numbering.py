"""Give the objects of all batches the IDs of a whole-image run, and paint them tile by tile."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from demarcate.chunked.pyramid import Pyramid
from demarcate.chunked.workers import Workers
from demarcate.objects.cuts import cut_mask
from demarcate.pipeline.executor import Job
from demarcate.pipeline.index import ClumpIndex
from demarcate.pipeline.runs import encode, overlapping, paint, ranges
from demarcate.pipeline.tiles import Batch, Grid, Tile, enclosing

_MOST_TILES = 64


class Numbered(NamedTuple):
    """A batch with, for each of its objects, the ID and the clump number."""

    batch: Batch
    ids: np.ndarray
    clumps: np.ndarray


def number_objects(index: ClumpIndex, kept: Sequence[np.ndarray]) -> list[Numbered]:
    """Objects are numbered clump after clump, and a field's clumps after the last one kept.

    `kept` has, for each batch, the objects of each clump that passed the filters.
    """
    numbered, ids_before, clumps_before = [], 0, 0
    for field, batches in index.batches.items():
        counts = np.zeros(len(index.sizes[field]), np.int64)
        for batch in batches:
            counts[batch.clumps] = kept[batch.number]
        first_ids = ids_before + np.cumsum(counts) - counts + 1
        for batch in batches:
            own = counts[batch.clumps]
            clumps = np.repeat(batch.clumps + clumps_before + 1, own)
            numbered.append(Numbered(batch, ranges(first_ids[batch.clumps], own), clumps))
        ids_before += int(counts.sum())
        clumps_before += int(np.flatnonzero(counts).max(initial=-1)) + 1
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
    workers: Workers[Any],
    grid: Grid,
    numbered: Sequence[Numbered],
    pyramid: Pyramid,
    cut: bool = False,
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
    filled = workers.each(task, items, "Writing the cut mask" if cut else "Writing labels")
    pyramid.finish(workers)
    return {number: pixels for found in filled for number, pixels in found.items()}


def cut_apart(workers: Workers[Any], grid: Grid, numbered: Sequence[Numbered]) -> None:
    """Save what the cut mask keeps of each batch, whose objects may touch those of others."""
    in_tile, items = by_tile(grid, numbered), []
    for part in numbered:
        if len(part.ids):
            box = grid.widened(part.batch.box, 1)
            items.append((part, box, _distinct(in_tile, grid.touching(part.batch.field, box))))
    workers.each(partial(_cut, ndim=grid.ndim), items, "Cutting gaps")


def _distinct(in_tile: list[list[Numbered]], tiles: list[int]) -> list[Numbered]:
    return list({part.batch.number: part for tile in tiles for part in in_tile[tile]}.values())


def _runs(job: Job, name: str, parts: Sequence[Numbered]) -> tuple[np.ndarray, np.ndarray]:
    """The saved runs of these batches, and the ID of each."""
    saved = [job.store.load(f"{name}-{part.batch.number}", "runs", "objects") for part in parts]
    ids = [part.ids[objects] for part, (_, objects) in zip(parts, saved, strict=True)]
    return np.concatenate([runs for runs, _ in saved]), np.concatenate(ids)


def _paint(
    job: Job,
    item: tuple[list[Tile], list[Numbered]],
    grid: Grid,
    pyramid: Pyramid,
    cut: bool,
) -> dict[int, np.ndarray]:
    tiles, parts = item
    runs, ids = _runs(job, "cut" if cut else "objects", parts)
    near = overlapping(runs, enclosing(np.array([tile.box for tile in tiles])))
    runs, values, filled = runs[near], np.full(near.sum(), 255) if cut else ids[near], {}
    for number, field, box in tiles:
        volume = paint(runs, values, box)
        pyramid.write(field, box, grid.channels.index(field.c), volume)
        filled[number] = np.array([np.count_nonzero(plane) for plane in volume])
    return filled


def _cut(job: Job, item: tuple[Numbered, np.ndarray, list[Numbered]], ndim: int) -> None:
    part, box, around = item
    runs, ids = _runs(job, "objects", around)
    present, labels = np.unique(ids, return_inverse=True)
    sizes = np.bincount(labels + 1, runs[:, 3] - runs[:, 2]).astype(np.int64)
    volume = paint(runs, labels + 1, box)
    volume = volume.reshape(volume.shape[-ndim:])
    own = np.zeros(len(present) + 1, np.int32)
    own[np.searchsorted(present, part.ids) + 1] = np.arange(1, len(part.ids) + 1)
    runs, kept = encode(own[volume] * cut_mask(volume, sizes), box)
    job.store.save(f"cut-{part.batch.number}", runs=runs, objects=kept - 1)
