"""Split: find the clumps, learn from all their shapes what an object is like, and divide each."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from demarcate.core.executor import Executor
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid
from demarcate.objects.assembly import KeptPartition
from demarcate.objects.index import ClumpIndex, clumps_of, index_clumps
from demarcate.splitting.counting.automatic import ClumpObjects
from demarcate.splitting.counting.population import Population, measure_shapes, summarise
from demarcate.splitting.divide import Divider, expecting, to_examine
from demarcate.splitting.fusion import weights_of
from demarcate.splitting.given import Given, find_seeds, given_counts
from demarcate.splitting.guide import FieldView
from demarcate.splitting.job import Divided, MaskJob, finished


class _Order(NamedTuple):
    """What a batch's task is told about the whole field."""

    batch: Batch
    rows: np.ndarray
    population: Population
    given: dict[int, Given]
    """By the clump's index in the batch, with seeds in the field's coordinates."""
    view: FieldView | None
    """None if the cell model is not asked."""


def split(executor: Executor[MaskJob], grid: Grid) -> Divided:
    """Split the touching objects in every field of `grid`."""
    index = index_clumps(executor, grid)
    kept = divide_fields(executor, index, grid.fields(), find_seeds(executor, grid))
    return Divided(index, list(kept.values()), {})


def divide_fields(
    executor: Executor[MaskJob],
    index: ClumpIndex,
    fields: Sequence[Field],
    seeds: Mapping[Field, np.ndarray],
) -> dict[int, KeptPartition]:
    """The objects of the batches of these fields, by their numbers."""
    job, grid = executor.job, index.grid
    none = np.zeros((0, grid.ndim), np.int64)
    items = [(b, seeds.get(field, none)) for field in fields for b in index.batches[field]]
    near = [np.flatnonzero(_inside(points, batch.box)) for batch, points in items]
    items = [(batch, points[here]) for (batch, points), here in zip(items, near, strict=True)]
    shapes = zip(near, executor.each(_measure_clumps, items, "Measuring clumps"), strict=True)
    orders = []
    for field in fields:
        batches = index.batches[field]
        rows, points = [], seeds.get(field, none)
        owners = np.full(len(points), -1)
        for chosen, (measured, found) in islice(shapes, len(batches)):
            rows.append(measured)
            owners[chosen] = np.maximum(owners[chosen], found)
        with grid.locating(field, job.image):
            given = given_counts(index.sizes[field], job.count, points, owners)
        population = summarise(np.concatenate(rows), grid.ndim)
        here = [_given_in(batch, given) for batch in batches]
        settings = job.settings(field)
        doubts = (len(to_examine(r, settings, g)) for r, g in zip(rows, here, strict=True))
        view = job.guide(field).view(population) if any(doubts) else None
        parts = zip(batches, rows, here, strict=True)
        orders += [_Order(b, r, population, g, view) for b, r, g in parts]
    kept = executor.each(partial(_divide, grid=grid), orders, "Dividing clumps")
    return {order.batch.number: here for order, here in zip(orders, kept, strict=True)}


def _inside(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    low, high = box[-points.shape[1] :].T
    return ((points >= low) & (points < high)).all(axis=1)


def _measure_clumps(job: MaskJob, item: tuple[Batch, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The batch's rows of `measure_shapes`, and for each seed its clump in the field, or -1."""
    batch, seeds = item
    clumps, owners = clumps_of(job, batch), np.zeros(0, np.int64)
    if len(seeds):
        owners = clumps.paint(batch.clumps + 1)[tuple((seeds - batch.box[-clumps.ndim :, 0]).T)] - 1
    return measure_shapes(clumps, job.settings(batch.field).sides), owners


def _given_in(batch: Batch, given: Mapping[int, Given]) -> dict[int, Given]:
    clumps = enumerate(batch.clumps.tolist()) if given else ()
    return {index: given[clump] for index, clump in clumps if clump in given}


def _divide(job: MaskJob, order: _Order, grid: Grid) -> KeptPartition:
    batch = order.batch
    clumps, settings = clumps_of(job, batch), job.settings(batch.field)
    corners = (clumps.boxes[..., 0] + batch.box[:, 0])[:, -grid.ndim :]
    given = {
        index: Given(k, None if seeds is None else seeds - corners[index])
        for index, (k, seeds) in order.given.items()
    }

    def revise(index: int, found: ClumpObjects) -> ClumpObjects:
        assert order.view is not None
        box = clumps.boxes[index] + batch.box[:, :1]
        return job.guide(batch.field).revised(order.view, found, clumps.crop(index), box)

    with grid.locating(batch.field, job.image):
        weights = weights_of(job, grid, batch, clumps)
        population = expecting(order.population, settings)
        divider = Divider(clumps, order.rows, population, settings, weights)
        found = divider.divide(given, revise if order.view else None)
    if "centre" in found.known:
        found.known["centre"] += batch.box[-grid.ndim :, 0] * settings.spacing
    return finished(job, grid, batch, found)
