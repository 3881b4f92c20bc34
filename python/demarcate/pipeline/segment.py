"""Segment: let the model paint the cells, and take them as they are or split them as a mask."""

from functools import partial, reduce

import numpy as np

from demarcate.core.fields import Field
from demarcate.measuring.objects import Objects
from demarcate.pipeline.cells import paint_cells, painted_confidence, painted_labels
from demarcate.pipeline.executor import Executor
from demarcate.pipeline.finishing import Divided, Keep, R, finished, in_memory
from demarcate.pipeline.index import clumps_of, index_clumps
from demarcate.pipeline.job import Mask, MaskJob, Seeds
from demarcate.pipeline.seeds import find_seeds
from demarcate.pipeline.split import divide_fields
from demarcate.pipeline.tiles import Batch, Grid, read, slices
from demarcate.segmentation.numbering import numbered
from demarcate.segmentation.segmenter import Segmenter
from demarcate.segmentation.tiles import Finder, Found, Tile
from demarcate.splitting.given import Count


class CellsJob(MaskJob):
    """A raw image. Its mask is what a threshold marks and what the model has painted."""

    def __init__(self, segmenter: Segmenter, count: Count = None, seeds: Seeds = None) -> None:
        self.segmenter, self.count, self.seeds = segmenter, count, seeds
        self.image, self.options = segmenter.image, segmenter.options

    def mask(self, field: Field, box: np.ndarray) -> Mask:
        return Mask(reduce(np.logical_or, self.fused_masks(field, box)))

    def measured(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray:
        return read(self.image, field, box)

    def fused_image(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray:
        return self.segmenter.grey(read(self.image, field, box))[None]

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        own = []
        if self.segmenter.threshold is not None:
            channels = read(self.image, field, box)
            own = self.segmenter.above_threshold(channels, slices(box, ndim=field.ndim))
        painted = (self.image.channels if self.fuses_masks else 1) - len(own)
        names = (_name(field, number) for number in range(painted))
        return own + [painted_labels(self, name, box, field.ndim) > 0 for name in names]


def segment(executor: Executor[CellsJob], grid: Grid, keep: Keep[R]) -> Divided[R]:
    """Find the cells in every field of `grid`."""
    job, qualities = executor.job, {}
    segmenter, seeds = job.segmenter, find_seeds(executor, grid)
    for field in grid.fields():
        for number, finder in enumerate(segmenter.finders(field)):
            found = paint_cells(executor, grid, _name(field, number), finder, _find_cells)
            if number == 0 and segmenter.threshold is None:
                qualities[field] = segmenter.quality(*found)
    index = index_clumps(executor, grid)
    redraws = (
        segmenter.threshold is not None
        or job.count is not None
        or (job.options.fusion, job.options.method) != ("none", "auto")
    )
    kept = divide_fields(executor, index, grid.fields() if redraws else list(seeds), seeds, keep)
    rest = [batch for batch in index.all_batches() if batch.number not in kept]
    taken = executor.each(partial(_take, grid=grid, keep=keep), rest, "Measuring cells")
    kept |= {batch.number: own for batch, own in zip(rest, taken, strict=True)}
    return Divided(index, [kept[number] for number in sorted(kept)], {}, qualities)


def find_cells(
    segmenter: Segmenter, field: Field, count: Count = None, seeds: Seeds = None
) -> Objects:
    """The cells of one field, in memory."""
    return in_memory(segment, CellsJob(segmenter, count, seeds), field)


def _name(field: Field, finder: int) -> str:
    return f"cells-{field.t}-{field.z}-{finder}"


def _find_cells(job: CellsJob, tile: Tile, finder: Finder) -> Found:
    return finder.find(job.image, job.segmenter.model, job.segmenter.area, tile)


def _take(job: CellsJob, batch: Batch, grid: Grid, keep: Keep[R]) -> R:
    """The model's cells in the batch's clumps, as they are."""
    name, clumps = _name(batch.field, 0), clumps_of(job, batch)
    labels = painted_labels(job, name, batch.box, grid.ndim)
    if grid.per_field > 1:  # the box may hold cells of other batches, which must keep their labels
        labels = labels * clumps.paint(np.ones(len(clumps)))
    objects = numbered(labels, clumps, painted_confidence(job, name), job.segmenter.spacing)
    return keep(job, batch, finished(job, grid, batch, objects, grey=True))
