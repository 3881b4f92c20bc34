"""Find all the clumps of an image, and keep them in batches that later tasks load."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Executor, Job
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid
from demarcate.core.limits import MAX_OBJECTS
from demarcate.core.progress import report
from demarcate.geometry.clumps import Clumps
from demarcate.inputs.masks import NOT_A_MASK, NotAMask
from demarcate.objects import joining
from demarcate.objects.scan import MaskReader, Scan, scan_tile


@dataclass(frozen=True)
class ClumpIndex:
    """Where the clumps of each field are."""

    grid: Grid
    batches: dict[Field, list[Batch]]
    """Every field has at least one. They are numbered field after field."""
    sizes: dict[Field, np.ndarray]
    """The pixels of each clump, in scan order."""

    def all_batches(self) -> list[Batch]:
        return [batch for batches in self.batches.values() for batch in batches]


def clumps_of(job: Job, batch: Batch, name: str = "mask") -> Clumps:
    """The batch's clumps as the whole field would give them, moved to the batch's box."""
    return job.store.load_record(f"{name}-{batch.number}", Clumps)


def _job_mask(job: Any, field: Field, box: np.ndarray) -> np.ndarray:
    return job.mask(field, box)


def index_clumps(
    executor: Executor[Any], grid: Grid, read: MaskReader = _job_mask, name: str = "mask"
) -> ClumpIndex:
    """Scan in rounds that grow, so that a clump that is too large is refused early.

    The job has the `image` and, unless `read` is given, its `mask`. Where a field is one tile,
    there is nothing to join, and the tile is its batch.
    """
    tiles, fields, in_pieces = grid.tiles(), grid.fields(), grid.per_field > 1
    scanned = f"{name}-tile" if in_pieces else name
    scan = partial(scan_tile, read=read, name=scanned, grid=grid)
    scans: list[Scan] = []
    joined, count = None, 0
    first_round = max(2 * joining.MAX_CLUMP_BOX // math.prod(map(min, grid.sides, grid.shape)), 1)
    while len(scans) < len(tiles):
        due, found = tiles[len(scans) : max(4 * len(scans), first_round)], {}
        for number, tile_scan in executor.finishing(scan, due):
            found[number], count = tile_scan, count + len(tile_scan.sizes)
            if count > MAX_OBJECTS:
                raise InputError(
                    f"The mask has over {MAX_OBJECTS:,} separate pieces, which is past the limit "
                    "for one file. Remove its specks, or divide the file."
                )
            if len(tiles) > 1:
                report("Finding clumps", len(scans) + len(found), len(tiles))
        scans += [found[number] for number in range(len(due))]
        if in_pieces:
            joined = joining.join(executor, grid, scanned, scans, due, joined)

    if (np.reshape([scan.greyness for scan in scans], (len(fields), -1)).sum(axis=1) > 0).any():
        raise NotAMask(NOT_A_MASK)
    if joined is None:
        sizes = [scan.sizes for scan in scans]
        batches = [Batch(*tile, np.arange(len(sizes[tile.number]))) for tile in tiles]
    else:
        batches, sizes = joining.deal(executor, grid, scanned, scans, joined, into=name)
    by_field: dict[Field, list[Batch]] = {field: [] for field in fields}
    for batch in batches:
        by_field[batch.field].append(batch)
    return ClumpIndex(grid, by_field, dict(zip(fields, sizes, strict=True)))
