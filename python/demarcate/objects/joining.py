"""Join the pieces of several tiles into whole clumps, and deal those out in batches that fit."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from demarcate.core.engine import memory_here
from demarcate.core.errors import InputError
from demarcate.core.executor import Executor, Job
from demarcate.core.grid import Batch, Grid, Sides, Tile, enclosing, extent, widened
from demarcate.geometry.clumps import Clumps, lowest_joined
from demarcate.geometry.runs import joined, moved, overlapping, touching
from demarcate.objects.scan import Scan

MAX_CLUMP_BOX = 2**28
"""Pixels in the bounding box of one clump, which is divided in one piece."""

_BYTES_PER_PIXEL = 48
"""What dividing a confluent sheet takes."""

_WAY_FORWARD = "If it is the background, set 'invert' or 'threshold'; otherwise crop the image."


class Joined(NamedTuple):
    """The clumps of the tiles that have been scanned so far, in no order."""

    pairs: np.ndarray
    """Pieces that touch. They are numbered tile after tile."""
    owners: np.ndarray
    """The clump of each piece."""
    boxes: np.ndarray


def join(
    executor: Executor[Job],
    grid: Grid,
    name: str,
    scans: Sequence[Scan],
    new: Sequence[Tile],
    earlier: Joined | None,
) -> Joined:
    """Join the pieces of the `new` tiles to those before them. A vast clump is refused."""
    offsets = np.cumsum([0, *(len(scan.sizes) for scan in scans)])
    meetings = []
    for tile in (tile for tile in new if len(scans[tile.number].sizes)):
        around = grid.touching(tile.field, widened(tile.box, 1, grid.whole))
        if others := [n for n in around if n < tile.number and len(scans[n].sizes)]:
            meetings.append((tile, {n: offsets[n] for n in (*others, tile.number)}))
    found = executor.each(partial(_pairs, name=name, shape=grid.shape), meetings, "Joining chunks")
    pairs = np.concatenate([earlier.pairs if earlier else np.zeros((0, 2), np.int64), *found])
    pieces = np.concatenate([scan.boxes for scan in scans])
    _, _, owners, boxes = united(lowest_joined(pairs, len(pieces)), pieces)
    spans = np.prod(boxes[..., 1] - boxes[..., 0], axis=1, dtype=np.int64)
    if spans.max(initial=0) > MAX_CLUMP_BOX:
        raise InputError(
            f"One clump spans at least {_described(boxes[spans.argmax()])} pixels, past the limit "
            f"of {MAX_CLUMP_BOX:,} for a clump's box. {_WAY_FORWARD}"
        )
    return Joined(pairs, owners, boxes)


def united(keys: np.ndarray, pieces: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct keys, each one's first piece, each piece's key, and the box around each's."""
    distinct, first, owners = np.unique(keys, return_index=True, return_inverse=True)
    boxes = pieces[first]
    np.minimum.at(boxes[..., 0], owners, pieces[..., 0])
    np.maximum.at(boxes[..., 1], owners, pieces[..., 1])
    return distinct, first, owners, boxes


def _pairs(job: Job, item: tuple[Tile, dict[int, int]], *, name: str, shape: Sides) -> np.ndarray:
    """The item has the number of each tile's first piece."""
    tile, first_piece = item
    keys = ("runs", "pieces", "values")
    runs, owners, values = job.store.load(f"{name}-{tile.number}-faces", *keys)
    pairs = [np.zeros((0, 2), np.int64)]
    for number in first_piece.keys() - {tile.number} if len(runs) else ():
        other_runs, other_owners, other_values = job.store.load(f"{name}-{number}-faces", *keys)
        near = overlapping(other_runs, tile.box + np.array([-1, 1]))
        theirs, ours = touching(other_runs[near], runs, shape)
        met = np.unique(owners[ours] << 32 | other_owners[near][theirs])
        ours, theirs = met >> 32, met & 0xFFFFFFFF
        same = values[ours] == other_values[theirs]
        ours, theirs = ours + first_piece[tile.number], theirs + first_piece[number]
        pairs.append(np.column_stack([ours, theirs])[same])
    return np.concatenate(pairs)


def deal(
    executor: Executor[Job], grid: Grid, name: str, scans: Sequence[Scan], clumps: Joined, into: str
) -> tuple[list[Batch], list[np.ndarray]]:
    """Save each batch's clumps as `into-NUMBER`. Returns the batches, and each field's sizes."""
    counts = [len(scan.sizes) for scan in scans]
    tiles = np.repeat(np.arange(len(scans), dtype=np.int32), counts)
    within = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
    scan_order = np.lexsort((np.concatenate([s.firsts for s in scans]), tiles // grid.per_field))
    leaders = scan_order[np.sort(np.unique(clumps.owners[scan_order], return_index=True)[1])]
    boxes, homes = clumps.boxes[clumps.owners[leaders]], tiles[leaders]
    owners = np.argsort(clumps.owners[leaders])[clumps.owners]
    sizes = np.bincount(owners, np.concatenate([scan.sizes for scan in scans]), len(boxes))
    starts = np.searchsorted(homes // grid.per_field, range(len(scans) // grid.per_field))

    batches, batch_of = list(_batches(grid, boxes, homes)), np.empty(len(boxes), np.int32)
    for batch in batches:
        batch_of[batch.clumps] = batch.number
    items = [
        (b, np.column_stack([tiles[p], within[p], np.searchsorted(b.clumps, owners[p])]))
        for b, p in zip(batches, _groups(batch_of[owners], len(batches)), strict=True)
    ]
    executor.each(partial(_gather, grid=grid, name=name, into=into), items, "Gathering clumps")
    batches = [b._replace(clumps=b.clumps - starts[grid.number(b.field)]) for b in batches]
    return batches, np.split(sizes.astype(np.int64), starts[1:])


def _groups(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions of each of the keys from 0 up to `count`."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], range(1, count)))


def _batches(grid: Grid, boxes: np.ndarray, homes: np.ndarray) -> Iterator[Batch]:
    """A clump belongs to the tile of its first pixel."""
    by_tile = _groups(homes, len(grid.fields()) * grid.per_field)
    number, most = 0, 2 * grid.budget
    for index, field in enumerate(grid.fields()):
        in_field = by_tile[index * grid.per_field : (index + 1) * grid.per_field]
        found = [
            part for clumps in in_field if len(clumps) for part in _fitting(clumps, boxes, most)
        ]
        for box, clumps in found or [(np.array([(0, 1)] * 3), in_field[0])]:
            yield Batch(number, field, box, clumps)
            number += 1


def _fitting(
    clumps: np.ndarray, boxes: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve a group of clumps until the box around each part has at `most` so many pixels."""
    clump_boxes = boxes[clumps].astype(np.int64)
    box = enclosing(clump_boxes)
    if len(clumps) == 1 or math.prod(extent(box)) <= most:
        yield box, clumps
        return
    order = np.argsort(clump_boxes[:, np.argmax(extent(box))].sum(axis=1), kind="stable")
    for half in np.array_split(clumps[order], 2):
        yield from _fitting(np.sort(half), boxes, most)


def _gather(job: Job, item: tuple[Batch, np.ndarray], *, grid: Grid, name: str, into: str) -> None:
    """The item has rows of tile, piece in that tile, and clump in the batch."""
    batch, pieces = item
    box = batch.box
    if math.prod(extent(box)) > 2 * grid.budget:
        _check_memory(box)
    found, owners = [np.zeros((0, 4), np.int32)], [np.zeros(0, np.int64)]
    for tile in np.unique(pieces[:, 0]).tolist():
        tile_clumps = job.store.load_record(f"{name}-{tile}", Clumps)
        _, wanted, clumps = pieces[pieces[:, 0] == tile].T
        clump_of = np.full(len(tile_clumps), -1)
        clump_of[wanted] = clumps
        of_run = np.repeat(clump_of, np.diff(tile_clumps.first))
        corner = np.multiply(np.unravel_index(tile % grid.per_field, grid.counts), grid.sides)
        found.append(moved(tile_clumps.runs[of_run >= 0], corner))
        owners.append(of_run[of_run >= 0])
    runs, owner = joined(np.concatenate(found), np.concatenate(owners), grid.shape)
    first = np.searchsorted(owner, range(len(batch.clumps) + 1))
    local = np.ascontiguousarray(moved(runs, -box[:, 0]))
    whole = Clumps.of(local, first, box, grid.shape[-grid.ndim :])
    job.store.save_record(f"{into}-{batch.number}", whole)


def _check_memory(box: np.ndarray) -> None:
    """Refuse a clump that this worker could not divide."""
    needed, limit = _BYTES_PER_PIXEL * math.prod(extent(box)), memory_here()
    if needed > limit:
        raise InputError(
            f"One clump spans {_described(box)} pixels and needs about {needed / 1e9:.1f} GB of "
            f"memory, where there are {limit / 1e9:.1f} GB. {_WAY_FORWARD}"
        )


def _described(box: np.ndarray) -> str:
    return " x ".join(f"{side:,}" for side in extent(box)[::-1] if side > 1)
