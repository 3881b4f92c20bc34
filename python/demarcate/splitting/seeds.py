"""The user's seeds: points, or the centres of the dots in an image."""

from functools import partial

import numpy as np

from demarcate.core.executor import Executor
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid, read
from demarcate.core.image import Image
from demarcate.objects.index import clumps_of, index_clumps
from demarcate.objects.scan import Mask
from demarcate.splitting.given import seed_pixels
from demarcate.splitting.job import MaskJob


def find_seeds(executor: Executor[MaskJob], grid: Grid) -> dict[Field, np.ndarray]:
    """Rows of pixel indices for each field that has seeds."""
    job, seeds, found = executor.job, executor.job.seeds, {}
    if seeds is None:
        return {}
    points = _dot_centres(executor, grid).get if isinstance(seeds, Image) else seeds
    for field in grid.fields():
        with grid.locating(field, job.image):
            if (field_points := points(field)) is not None:
                found[field] = seed_pixels(field_points, grid.shape[-grid.ndim :])
    return found


def _dot_centres(executor: Executor[MaskJob], grid: Grid) -> dict[Field, np.ndarray]:
    dots = index_clumps(executor, grid, _dots, "dots")
    centres = {field: np.zeros((len(sizes), grid.ndim)) for field, sizes in dots.sizes.items()}
    batches = dots.all_batches()
    found = executor.each(partial(_centres, ndim=grid.ndim), batches, "Finding seeds")
    for batch, batch_centres in zip(batches, found, strict=True):
        centres[batch.field][batch.clumps] = batch_centres
    return {field: batch_centres for field, batch_centres in centres.items() if len(batch_centres)}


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
