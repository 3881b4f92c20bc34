"""The cells that guide `split`, found tile by tile and kept on disk."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import zarr

from demarcate.chunked.tiles import Grid, slices
from demarcate.chunked.work import Crew, Work
from demarcate.segmentation.tiles import Finder, Found, Tile, paint_tiles
from demarcate.splitting.guide import Cells, Guide, typical_size

_TILES_AT_ONCE = 256

GuideOf = Callable[[Any], Guide | None]
"""From a run's source to one field's guide. It is sent to the workers, and holds no pixels."""


class StoredCells(NamedTuple):
    """Where one field's cells lie in the scratch folder."""

    name: str
    size: float

    def within(self, work: Work[Any], box: np.ndarray, ndim: int) -> Cells:
        labels = np.asarray(zarr.open_array(work.scratch / self.name, mode="r")[slices(box)])
        confidence = np.load(work.scratch / f"{self.name}.npy", mmap_mode="r")
        return Cells(labels if ndim == 3 else labels[0], confidence, self.size)


def store_cells(crew: Crew[Any], grid: Grid, guide_of: GuideOf) -> StoredCells | None:
    """What `Guide.cells` gives in memory; None if the field has no guide."""
    if (guide := guide_of(crew.work.source)) is None:
        return None
    finder, name = guide.finder(), f"guide-{grid.number(guide.field)}"

    def find(due: Sequence[Tile]) -> list[Found]:
        return crew.each(partial(_find, guide_of=guide_of, finder=finder), due, "Finding cells")

    chunks = (1, 1024, 1024) if grid.ndim == 2 else (16, 256, 256)
    path = crew.work.scratch / name
    labels = zarr.create_array(path, shape=grid.shape, chunks=chunks, dtype=np.int32)
    confidence, _ = paint_tiles(finder.tiles(), find, labels, _TILES_AT_ONCE)
    np.save(crew.work.scratch / f"{name}.npy", confidence)
    return StoredCells(name, typical_size(finder))


def _find(work: Work[Any], tile: Tile, guide_of: GuideOf, finder: Finder) -> Found:
    guide = guide_of(work.source)
    assert guide is not None
    return guide.find(finder, tile)
