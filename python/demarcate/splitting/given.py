"""Counts and seed points from the user, checked and sorted by clump."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.executor import Executor
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid, read
from demarcate.core.image import Image
from demarcate.core.limits import MAX_COUNT
from demarcate.inputs.request import Count
from demarcate.objects.index import clumps_of, index_clumps
from demarcate.splitting.job import MaskJob


class Given(NamedTuple):
    """What the user said about one clump."""

    count: int  # type: ignore[assignment]
    seeds: np.ndarray | None = None
    """(count, d) pixel indices. `divide` takes them within the clump's box."""


def given_counts(
    sizes: np.ndarray, count: Count, seeds: np.ndarray, owners: np.ndarray
) -> dict[int, Given]:
    """The clumps, by index, whose K the user fixed. Seeds take precedence over `count`.

    `sizes` are the clumps' pixels, and `owners` has the clump of each seed, or -1.
    """
    given = {index: Given(k) for index, k in _counts(count, len(sizes)).items()}
    given |= _seeds(seeds, owners) if len(seeds) else {}
    for index, (k, _) in given.items():
        if k > MAX_COUNT:
            raise InputError(f"A count of {k:,} is above the limit of {MAX_COUNT:,} for one clump.")
        if k > sizes[index]:
            raise InputError(
                f"Clump {index + 1} has {sizes[index]} pixels, too few for {k} objects. "
                "Lower the count, remove the specks, or leave the count automatic."
            )
    return given


def _whole(value: object, name: str) -> int:
    number = (
        value.item() if isinstance(value, np.generic | np.ndarray) and not value.ndim else value
    )
    if isinstance(number, bool) or not isinstance(number, Real) or number % 1 != 0 or number < 1:
        raise InputError(f"{name} must be a whole number, 1 or more, but is {number!r}.")
    return int(number)  # type: ignore[call-overload]


def _counts(count: Count, clumps: int) -> dict[int, int]:
    if count is None:
        return {}
    if isinstance(count, Mapping):
        counts = {_whole(n, "A clump number") - 1: _whole(k, "count") for n, k in count.items()}
        if max(counts, default=-1) >= clumps:
            raise InputError(
                f"count names clump {max(counts) + 1}, but the mask has {clumps}. "
                "Clumps are numbered from 1, in scan order."
            )
        return counts
    values = np.asarray(count, object)
    if values.ndim == 0:
        return dict.fromkeys(range(clumps), _whole(count, "count"))
    if len(values) != clumps:
        raise InputError(
            f"count has {len(values)} numbers, but the mask has {clumps} clumps. "
            "Give one number for all, or one for each clump in scan order."
        )
    return {index: _whole(k, "count") for index, k in enumerate(values)}


def seed_pixels(seeds: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Checked rows of pixel indices."""
    form = f"seeds must be rows of {len(shape)} pixel coordinates, in the mask's axis order"
    try:
        points = np.rint(np.atleast_2d(np.asarray(seeds, float)))
    except (TypeError, ValueError) as error:
        raise InputError(f"{form}.") from error
    if len(shape) == 2 and points.shape[1:] == (3,) and not points[:, 0].any():
        points = points[:, 1:]  # a stack of one slice is a plane
    if points.size and points.shape[1:] != (len(shape),):
        raise InputError(f"{form}, but have shape {points.shape}.")
    points = points.reshape(-1, len(shape))
    outside = ~((points >= 0) & (points < shape)).all(axis=1)
    if outside.any():
        raise InputError(f"Seed {outside.argmax() + 1} lies outside the mask {shape}; {form}.")
    if len(np.unique(points, axis=0)) < len(points):
        raise InputError("Two seeds lie on the same pixel. Remove one of them.")
    return points.astype(np.int64)


def _seeds(points: np.ndarray, owners: np.ndarray) -> dict[int, Given]:
    if (owners < 0).any():
        raise InputError(
            f"Seed {owners.argmin() + 1} lies on the background. Move it into an object, "
            "or remove it."
        )
    groups = ndimage.value_indices(owners).items()
    return {int(clump): Given(len(rows), points[rows]) for clump, (rows,) in groups}


def find_seeds(executor: Executor[MaskJob], grid: Grid) -> dict[Field, np.ndarray]:
    """Rows of pixel indices for each field that has seeds: points, or the centres of dots."""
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


def _dots(job: MaskJob, field: Field, box: np.ndarray) -> np.ndarray:
    assert isinstance(job.seeds, Image)
    channel = field.c if job.seeds.channels == job.image.channels else 0
    return read(job.seeds, field, box, channel)[0]


def _centres(job: MaskJob, batch: Batch, ndim: int) -> np.ndarray:
    dots = clumps_of(job, batch, "dots")
    z, y, start, stop = dots.runs.T
    middles = np.column_stack([z, y, (start + stop - 1) / 2]) + batch.box[:, 0]
    sums = np.add.reduceat(middles * (stop - start)[:, None], dots.first[:-1])
    return (sums / dots.sizes[:, None])[:, -ndim:]
