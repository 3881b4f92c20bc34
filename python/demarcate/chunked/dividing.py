"""Survey all clumps, pool what they say for each field, and then divide them batch by batch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from demarcate.cells.clumps import Clumps
from demarcate.cells.counting.survey import pool, survey
from demarcate.cells.divide import divide
from demarcate.cells.given import Count, given_counts
from demarcate.cells.objects import Objects
from demarcate.cells.settings import Settings
from demarcate.cells.split import filter_objects
from demarcate.chunked.census import Batch, Census, Parts, as_clumps, gather
from demarcate.chunked.runs import covers, encode, moved
from demarcate.chunked.tiles import Grid
from demarcate.chunked.work import Crew, Work
from demarcate.commands.contract import Request
from demarcate.commands.fields import Field
from demarcate.errors import InputError
from demarcate.io.image import Image
from demarcate.measuring.pipeline import measure_crop
from demarcate.options.objects import ObjectOptions


class Guidance(NamedTuple):
    """What lies in a batch's box beside its clumps."""

    guide: np.ndarray | None = None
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
    summary: Any
    raw: bool
    counts: dict[int, int]
    seeds: np.ndarray


_NO_SEEDS = np.zeros((0, 3), np.int64)


def divide_all(
    crew: Crew[Source],
    census: Census,
    count: Count = None,
    seeds: Sequence[np.ndarray] | None = None,
) -> list[Divided]:
    """Save the objects of each batch. `seeds` has rows of z, y and x for each field."""
    grid, image = census.grid, crew.work.source.image
    seeds = seeds or [_NO_SEEDS] * len(census.tallies)
    near = [_within(seeds[grid.number(batch.field)], batch.box) for batch in census.batches]
    items = [
        (batch, parts, seeds[grid.number(batch.field)][chosen])
        for batch, parts, chosen in zip(census.batches, census.parts, near, strict=True)
    ]
    surveys = crew.each(partial(_survey, grid=grid), items, "Surveying clumps")
    orders = []
    for number, batches in enumerate(census.by_field()):
        summary = pool(np.concatenate([surveys[batch.number][0] for batch in batches]), grid.ndim)
        placed = [near[batch.number][surveys[batch.number][1]] for batch in batches]
        with in_field(batches[0].field, image):
            counts = _given(census.sizes[census.of_field(number)], count)
            _check_seeds(len(seeds[number]), np.concatenate(placed))
        for batch, own in zip(batches, placed, strict=True):
            fixed = counts[batch.clumps - census.starts[number]]
            given = {int(i) + 1: int(fixed[i]) for i in np.flatnonzero(fixed)}
            raw = census.tallies[number].raw
            orders.append(_Order(batch, summary, raw, given, seeds[number][own]))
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


def _survey(
    work: Work[Source], item: tuple[Batch, Parts, np.ndarray], grid: Grid
) -> tuple[np.ndarray, np.ndarray]:
    """The batch's rows of the survey, and which of the seeds lie in its clumps."""
    batch, parts, seeds = item
    clumps = gather(work, parts, grid, batch)
    rows = survey(clumps, work.source.settings(batch.field).spacing)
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
    """What `demarcate.split` does after its survey, in the batch's box."""
    batch, source = order.batch, work.source
    runs, first, rows = work.load(f"clumps-{batch.number}", "runs", "first", "rows")
    clumps, settings = as_clumps(runs, first, grid, batch.box), source.settings(batch.field)
    seeds = (order.seeds - batch.box[:, 0])[:, -grid.ndim :] if len(order.seeds) else None
    given = given_counts(clumps, order.counts, seeds)
    guide, measured, weights = source.guidance(grid, batch, clumps, order.raw)
    labels, counts, confidence, fitted = divide(
        clumps, rows, order.summary, settings, image=guide, weights=weights, given=given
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
