"""Measure all clumps, summarise them for each field, and then divide them batch by batch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from demarcate.chunked.census import Batch, Census, Parts, as_clumps, gather
from demarcate.chunked.guiding import StoredCells, store_cells
from demarcate.chunked.runs import covers, encode, moved
from demarcate.chunked.tiles import Grid
from demarcate.chunked.work import Crew, Work
from demarcate.commands.contract import Request
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.measuring.objects import Objects
from demarcate.measuring.pipeline import measure_crop
from demarcate.objects.clumps import Clumps
from demarcate.options.objects import ObjectOptions
from demarcate.splitting.counting.population import Population, measure_shapes, summarise
from demarcate.splitting.divide import divide, to_examine
from demarcate.splitting.given import Count, given_counts
from demarcate.splitting.guide import Guide
from demarcate.splitting.settings import Settings
from demarcate.splitting.split import filter_objects


class Guidance(NamedTuple):
    """What lies in a batch's box beside its clumps."""

    measured: np.ndarray | None = None
    weights: np.ndarray | None = None


class Source(Protocol):
    """What a command tells the tasks about its input."""

    request: Request
    image: Image
    backdrop: Image

    @property
    def options(self) -> ObjectOptions: ...

    def settings(self, field: Field) -> Settings: ...

    def guidance(self, grid: Grid, batch: Batch, clumps: Clumps, raw: bool) -> Guidance: ...


class Divided(NamedTuple):
    """What the parent learns of one batch."""

    kept: np.ndarray
    """For each clump, its objects that passed the filters."""
    outlines: int
    columns: tuple[str, ...]


class _Order(NamedTuple):
    batch: Batch
    population: Population
    cells: StoredCells | None
    raw: bool
    counts: dict[int, int]
    seeds: np.ndarray


_NO_SEEDS = np.zeros((0, 3), np.int64)


def divide_all(
    crew: Crew[Source],
    census: Census,
    count: Count = None,
    seeds: Sequence[np.ndarray] | None = None,
    guide: Callable[..., Guide | None] | None = None,
) -> list[Divided]:
    """Save the objects of each batch. `seeds` has rows of z, y and x for each field.

    `guide` takes the source, and as keywords a `field` and whether its pixels are `raw`.
    """
    grid, source = census.grid, crew.work.source
    seeds = seeds or [_NO_SEEDS] * len(census.tallies)
    near = [_within(seeds[grid.number(batch.field)], batch.box) for batch in census.batches]
    items = [
        (batch, parts, seeds[grid.number(batch.field)][chosen])
        for batch, parts, chosen in zip(census.batches, census.parts, near, strict=True)
    ]
    shapes = crew.each(partial(_shapes, grid=grid), items, "Measuring clumps")
    orders = []
    for number, batches in enumerate(census.by_field()):
        field, raw = batches[0].field, census.tallies[number].raw
        rows = np.concatenate([shapes[batch.number][0] for batch in batches])
        placed = [near[batch.number][shapes[batch.number][1]] for batch in batches]
        with in_field(field, source.image):
            counts = _given(census.sizes[census.of_field(number)], count)
            _check_seeds(len(seeds[number]), np.concatenate(placed))
        population, cells = summarise(rows, grid.ndim), None
        if guide and not counts.all() and len(to_examine(rows, source.settings(field), ())):
            cells = store_cells(crew, grid, partial(guide, field=field, raw=raw))
        for batch, own in zip(batches, placed, strict=True):
            fixed = counts[batch.clumps - census.starts[number]]
            given = {int(i) + 1: int(fixed[i]) for i in np.flatnonzero(fixed)}
            orders.append(_Order(batch, population, cells, raw, given, seeds[number][own]))
    return crew.each(partial(_divide, grid=grid), orders, "Dividing clumps")


@contextmanager
def in_field(field: Field, image: Image) -> Iterator[None]:
    """Say in an error where it happened."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{field.describe(image)}{error}") from None


def _given(sizes: np.ndarray, count: Count) -> np.ndarray:
    """K for each clump of a field, or 0. Checking a count takes only the clumps' sizes."""
    counts, unknown = np.zeros(len(sizes), np.int32), np.empty(0)
    clumps = Clumps((), unknown, unknown, unknown, sizes, unknown)
    for index, given in given_counts(clumps, count, None).items():
        counts[index] = given.count
    return counts


def _within(points: np.ndarray, box: np.ndarray) -> np.ndarray:
    return np.flatnonzero(((points >= box[:, 0]) & (points < box[:, 1])).all(axis=1))


def _check_seeds(count: int, placed: np.ndarray) -> None:
    lost = np.setdiff1d(np.arange(count), placed)
    if len(lost):
        raise InputError(
            f"Seed {lost[0] + 1} lies on the background or outside the image. "
            "Move it into an object, or remove it."
        )


def _shapes(
    work: Work[Source], item: tuple[Batch, Parts, np.ndarray], grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The batch's rows of `measure_shapes`, and which of the seeds lie in its clumps."""
    batch, parts, seeds = item
    clumps = gather(work, parts, grid, batch)
    rows = measure_shapes(clumps, work.source.settings(batch.field).spacing)
    runs = moved(clumps.runs, batch.box[:, 0])
    work.save(f"clumps-{batch.number}", runs=runs, first=clumps.first, rows=rows)
    return rows, covers(runs, seeds, grid.shape) if len(seeds) else np.zeros(0, bool)


def _divide(work: Work[Source], order: _Order, grid: Grid) -> Divided:
    with in_field(order.batch.field, work.source.image):
        objects = _objects(work, order, grid)
    return save_objects(work, order.batch, objects, grid)


def save_objects(work: Work[Source], batch: Batch, objects: Objects, grid: Grid) -> Divided:
    """Filter, measure and keep the objects in a batch's box."""
    options = work.source.options
    if options.min_size or options.exclude_border:
        faces = (batch.box == grid.whole) & (grid.whole[:, 1:] > 1) & options.exclude_border
        objects = filter_objects(objects, options.min_size, faces[-grid.ndim :])
    origin = batch.box[-grid.ndim :, 0]
    table = measure_crop(objects.labels, objects.spacing, objects.image, origin.tolist())
    table = table.assign(clump=objects.clump, k=objects.count, confidence=objects.confidence)
    runs, labels = encode(objects.labels, batch.box)
    arrays = {"runs": runs, "objects": labels - 1, "table": table.to_records(index=False)}
    if options.ellipses:
        centres, shapes = objects.ellipses
        arrays |= {"centres": centres + origin * objects.spacing, "shapes": shapes}
    work.save(f"objects-{batch.number}", **arrays)
    outlines = len(np.unique(runs[:, 0].astype(np.int64) << 32 | labels))
    kept = np.bincount(objects.clump - 1, minlength=len(batch.clumps)).astype(np.int32)
    return Divided(kept, outlines, tuple(table.columns))


def _objects(work: Work[Source], order: _Order, grid: Grid) -> Objects:
    """What `demarcate.split` does once it knows the population, in the batch's box."""
    batch, source = order.batch, work.source
    runs, first, rows = work.load(f"clumps-{batch.number}", "runs", "first", "rows")
    clumps, settings = as_clumps(runs, first, grid, batch.box), source.settings(batch.field)
    seeds = (order.seeds - batch.box[:, 0])[:, -grid.ndim :] if len(order.seeds) else None
    given = given_counts(clumps, order.counts, seeds)
    measured, weights = source.guidance(grid, batch, clumps, order.raw)
    cells = order.cells.within(work, batch.box, grid.ndim) if order.cells else None
    labels, counts, confidence, fitted = divide(
        clumps, rows, order.population, settings, cells=cells, weights=weights, given=given
    )
    return Objects(
        labels=labels,
        clump=np.repeat(np.arange(1, len(clumps) + 1), counts),
        count=np.repeat(counts, counts),
        confidence=confidence,
        spacing=settings.spacing,
        image=measured,
        fitted=fitted,
    )
