"""Join the pieces of all tiles into whole clumps, and deal those out in batches that fit."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from demarcate.chunked.runs import joined, moved
from demarcate.chunked.scan import Marker, Pieces, earlier_neighbours, link_tile, scan_tile
from demarcate.chunked.tiles import Grid, Tile, enclosing, extent
from demarcate.chunked.work import Crew, Work
from demarcate.core.engine import memory_here
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.limits import MAX_OBJECTS
from demarcate.core.progress import report
from demarcate.objects.clumps import Clumps

MAX_CLUMP_BOX = 2**28
"""Pixels in the bounding box of one clump, which is divided in one piece."""

_BYTES_PER_PIXEL = 48
"""What dividing a confluent sheet takes."""

_WAY_FORWARD = "If it is the background, set 'invert' or 'threshold'; otherwise crop the image."


class Batch(NamedTuple):
    """Clumps of one field that lie close together, in scan order."""

    number: int
    field: Field
    box: np.ndarray
    clumps: np.ndarray
    """Their indices in the census."""


class Parts(NamedTuple):
    """Where the pieces of a batch were saved: rows of tile, piece in it, and clump in the batch."""

    name: str
    rows: np.ndarray


@dataclass(frozen=True)
class Census:
    """The clumps of all fields, field after field in scan order. Every field has a batch."""

    grid: Grid
    sizes: np.ndarray
    starts: np.ndarray
    """Field `i` has the clumps from `starts[i]` up to `starts[i + 1]`."""
    batches: list[Batch]
    parts: list[Parts]
    tallies: list["Tally"]

    def of_field(self, number: int) -> slice:
        return slice(*self.starts[number : number + 2].tolist())

    def by_field(self) -> list[list[Batch]]:
        return [list(batches) for _, batches in groupby(self.batches, lambda batch: batch.field)]


class Tally(NamedTuple):
    """What the tiles of one field say together."""

    binary: bool
    grey: bool
    raw: bool
    border: int


def take_census(crew: Crew[Any], grid: Grid, mark: Marker, name: str) -> Census:
    """Scan in rounds that grow, so that a clump that is too large is refused early."""
    tiles = grid.tiles()
    scan = partial(scan_tile, mark=mark, name=name, shape=grid.shape)
    link = partial(link_tile, name=name, shape=grid.shape)
    scans: list[Pieces] = []
    pairs: list[np.ndarray] = []
    while len(scans) < len(tiles):
        first_round = 2 * MAX_CLUMP_BOX // grid.tile_pixels
        due = tiles[len(scans) : max(4 * len(scans), first_round)]
        scans += _scan_round(crew, scan, due, scans, len(tiles))
        offsets = np.cumsum([0, *(len(pieces.sizes) for pieces in scans)])
        meetings = [
            (tile, {n: offsets[n] for n in (*others, tile.number)})
            for tile in due
            if len(scans[tile.number].sizes)
            and (others := [n for n in earlier_neighbours(grid, tile) if len(scans[n].sizes)])
        ]
        pairs += crew.each(link, meetings, "Joining chunks")
        owners, boxes = _join(scans, pairs)
    return _sorted_census(grid, name, scans, owners, boxes)


def gather(work: Work[Any], parts: Parts, grid: Grid, batch: Batch) -> Clumps:
    """The batch's clumps as the whole field would give them, moved to the batch's box."""
    if math.prod(extent(batch.box)) > 2 * grid.budget:
        _check_memory(batch.box)
    found, owners = [np.zeros((0, 4), np.int32)], [np.zeros(0, np.int64)]
    for tile in np.unique(parts.rows[:, 0]).tolist():
        runs, pieces = work.load(f"{parts.name}-{tile}", "runs", "owners")
        _, wanted, clumps = parts.rows[parts.rows[:, 0] == tile].T
        clump_of = np.full(pieces[-1] + 1, -1)
        clump_of[wanted] = clumps
        found.append(runs[clump_of[pieces] >= 0])
        owners.append(clump_of[pieces][clump_of[pieces] >= 0])
    runs, owner = joined(np.concatenate(found), np.concatenate(owners), grid.shape)
    return as_clumps(runs, np.searchsorted(owner, range(len(batch.clumps) + 1)), grid, batch.box)


def as_clumps(runs: np.ndarray, first: np.ndarray, grid: Grid, box: np.ndarray) -> Clumps:
    """Runs of a field, sorted by clump, as the clumps of an image that is only `box`."""
    low = np.minimum.reduceat(runs[:, :3], first[:-1])
    high = np.maximum.reduceat(runs[:, [0, 1, 3]], first[:-1]) + np.array((1, 1, 0))
    boxes = np.stack([low, high], axis=2)
    cut = boxes == grid.whole
    cut[:, : 3 - grid.ndim] = False
    sizes = np.add.reduceat(runs[:, 3] - runs[:, 2], first[:-1], dtype=np.int64)
    local = np.ascontiguousarray(moved(runs, -box[:, 0]))
    return Clumps(extent(box)[-grid.ndim :], local, first, boxes - box[:, :1], sizes, cut)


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


def _scan_round(
    crew: Crew[Any], scan: Any, due: list[Tile], earlier: list[Pieces], total: int
) -> list[Pieces]:
    count = sum(len(pieces.sizes) for pieces in earlier)
    found: dict[int, Pieces] = {}
    for index, pieces in crew.finishing(scan, due):
        found[index] = pieces
        count += len(pieces.sizes)
        report("Finding clumps", len(earlier) + len(found), total)
        if count > MAX_OBJECTS:
            raise InputError(
                f"The mask has over {MAX_OBJECTS:,} separate pieces, which is past the limit for "
                "one file. Remove its specks, or divide the file."
            )
    return [found[index] for index in range(len(due))]


def _join(scans: list[Pieces], pairs: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The clump of each piece, and the box of each clump."""
    pieces = np.concatenate([found.boxes for found in scans])
    links = np.concatenate([np.zeros((0, 2), np.int64), *pairs])
    graph = coo_array((np.ones(len(links), bool), tuple(links.T)), (len(pieces),) * 2)
    count, owners = connected_components(graph, directed=False)
    boxes = np.empty((count, 3, 2), np.int32)
    boxes[owners] = pieces
    np.minimum.at(boxes[..., 0], owners, pieces[..., 0])
    np.maximum.at(boxes[..., 1], owners, pieces[..., 1])
    spans = np.prod(boxes[..., 1] - boxes[..., 0], axis=1, dtype=np.int64)
    if spans.max(initial=0) > MAX_CLUMP_BOX:
        raise InputError(
            f"One clump spans at least {_described(boxes[spans.argmax()])} pixels, past the limit "
            f"of {MAX_CLUMP_BOX:,} for a clump's box. {_WAY_FORWARD}"
        )
    return owners, boxes


def _sorted_census(
    grid: Grid, name: str, scans: list[Pieces], owners: np.ndarray, boxes: np.ndarray
) -> Census:
    counts = [len(pieces.sizes) for pieces in scans]
    tiles = np.repeat(np.arange(len(scans), dtype=np.int32), counts)
    within = np.concatenate([np.arange(count, dtype=np.int32) for count in counts])
    scan_order = np.lexsort((np.concatenate([p.firsts for p in scans]), tiles // grid.per_field))
    leaders = scan_order[np.sort(np.unique(owners[scan_order], return_index=True)[1])]
    boxes, homes = boxes[owners[leaders]], tiles[leaders]
    owners = np.argsort(owners[leaders])[owners]
    sizes = np.bincount(owners, np.concatenate([p.sizes for p in scans]), len(boxes))

    batches = list(_batches(grid, boxes, homes))
    batch_of = np.empty(len(boxes), np.int32)
    for batch in batches:
        batch_of[batch.clumps] = batch.number
    parts = [
        Parts(name, np.column_stack([tiles[p], within[p], np.searchsorted(b.clumps, owners[p])]))
        for b, p in zip(batches, _groups(batch_of[owners], len(batches)), strict=True)
    ]
    fields = range(len(grid.fields()) + 1)
    starts = np.searchsorted(homes // grid.per_field, fields)
    tallies = [_tally(scans[a * grid.per_field : b * grid.per_field]) for a, b in pairwise(fields)]
    return Census(grid, sizes.astype(np.int64), starts, batches, parts, tallies)


def _groups(keys: np.ndarray, count: int) -> list[np.ndarray]:
    """The positions of each of the keys from 0 up to `count`."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.searchsorted(keys[order], range(1, count)))


def _batches(grid: Grid, boxes: np.ndarray, homes: np.ndarray) -> Iterator[Batch]:
    """A clump belongs to the tile of its first pixel."""
    by_tile = _groups(homes, len(grid.fields()) * grid.per_field)
    number, most = 0, 2 * grid.budget
    for index, field in enumerate(grid.fields()):
        own = by_tile[index * grid.per_field : (index + 1) * grid.per_field]
        found = [part for clumps in own if len(clumps) for part in _fitting(clumps, boxes, most)]
        for box, clumps in found or [(np.array([(0, 1)] * 3), own[0])]:
            yield Batch(number, field, box, clumps)
            number += 1


def _fitting(
    clumps: np.ndarray, boxes: np.ndarray, most: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Halve a group of clumps until the box around each part has at `most` so many pixels."""
    own = boxes[clumps].astype(np.int64)
    box = enclosing(own)
    if len(clumps) == 1 or math.prod(extent(box)) <= most:
        yield box, clumps
        return
    order = np.argsort(own[:, np.argmax(extent(box))].sum(axis=1), kind="stable")
    for half in np.array_split(clumps[order], 2):
        yield from _fitting(np.sort(half), boxes, most)


def _tally(scans: list[Pieces]) -> Tally:
    levels = set().union(*(pieces.levels for pieces in scans))
    return Tally(
        binary=len(levels) < 2 and all(pieces.grey <= 0 for pieces in scans),
        grey=sum(pieces.grey for pieces in scans) > 0,
        raw=sum(pieces.raw for pieces in scans) > 0,
        border=sum(pieces.border for pieces in scans),
    )
