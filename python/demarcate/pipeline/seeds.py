"""The user's seeds: points, or the centres of the dots in an image."""

from functools import partial

import numpy as np

from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.pipeline.executor import Executor
from demarcate.pipeline.index import clumps_of, index_clumps
from demarcate.pipeline.job import Mask, MaskJob
from demarcate.pipeline.tiles import Batch, Grid, read
from demarcate.splitting.given import seed_pixels


def find_seeds(executor: Executor[MaskJob], grid: Grid) -> dict[Field, np.ndarray]:
    """Rows of pixel indices for each field that has seeds."""
    job, seeds, found = executor.job, executor.job.seeds, {}
    if seeds is None:
        return {}
    points = _dot_centres(executor, grid).get if isinstance(seeds, Image) else seeds
    for field in grid.fields():
        with grid.locating(field, job.image):
            if (own := points(field)) is not None:
                found[field] = seed_pixels(own, grid.shape[-grid.ndim :])
    return found


def _dot_centres(executor: Executor[MaskJob], grid: Grid) -> dict[Field, np.ndarray]:
    dots = index_clumps(executor, grid, _dots, "dots")
    centres = {field: np.zeros((len(sizes), grid.ndim)) for field, sizes in dots.sizes.items()}
    batches = dots.all_batches()
    found = executor.each(partial(_centres, ndim=grid.ndim), batches, "Finding seeds")
    for batch, own in zip(batches, found, strict=True):
        centres[batch.field][batch.clumps] = own
    return {field: own for field, own in centres.items() if len(own)}


def _dots(job: MaskJob, field: Field, box: np.ndarray) -> Mask:
    assert isinstance(job.seeds, Image)
    channel = field.c if job.seeds.channels == job.image.channels else 0
    return Mask(read(job.seeds, field, box, channel)[0])


def _centres(job: MaskJob, batch: Batch, ndim: int) -> np.ndarray:
    dots = clumps_of(job, batch, "dots")
    z, y, start, stop = dots.runs.T
    middles = np.column_stack([z, y, (start + stop - 1) / 2]) + batch.box[:, 0]
    sums = np.add.reduceat(middles * (stop - start)[:, None], dots.first[:-1])
    return (sums / dots.sizes[:, None])[:, -ndim:]
