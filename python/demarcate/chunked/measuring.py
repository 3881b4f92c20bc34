"""Measure objects with their surroundings, batch by batch, once all labels are written."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from demarcate.chunked.listing import found_columns
from demarcate.chunked.numbering import Numbered
from demarcate.chunked.pyramid import Pyramid
from demarcate.chunked.workers import Workers
from demarcate.commands.dividing import RequestJob
from demarcate.commands.measured import located
from demarcate.commands.regions import regions_of
from demarcate.core.fields import Field
from demarcate.measuring.pipeline import Rows, measure_box
from demarcate.measuring.scene import Baseline, Context
from demarcate.measuring.totals import Measured, gather
from demarcate.pipeline.tiles import Grid, slices


def measure_batches(
    workers: Workers[Any], grid: Grid, labels: Pyramid, parts: Sequence[Numbered], intensities: bool
) -> Measured:
    """The tables of a whole-image run. `parts` has at least one batch of each field."""
    job = workers.job
    contexts = {field: _context(job, field, intensities) for field in grid.fields()}
    baselines = {field: context.baseline() for field, context in contexts.items()}
    task = partial(_measure, grid=grid, labels=labels, intensities=intensities)
    found = workers.each(task, [(part, baselines[part.batch.field]) for part in parts], "Measuring")
    by_field: dict[Field, list[Rows]] = {field: [] for field in contexts}
    for part, rows in zip(parts, found, strict=True):
        by_field[part.batch.field].append(rows)
    unit = job.image.calibration.unit
    joined = [(contexts[f], located(_joined(rows), f, unit)) for f, rows in by_field.items()]
    return gather(joined, unit)


def _context(job: RequestJob, field: Field, intensities: bool) -> Context:
    return Context(
        tuple(side.stop for side in field.whole(job.image)),
        job.image.calibration.spacing(field.ndim),
        partial(field.channels, job.backdrop) if intensities else None,
        job.backdrop.rgb and intensities,
        job.options.measures(),
        regions_of(job.request, field),
    )


def _measure(
    job: RequestJob,
    item: tuple[Numbered, Baseline],
    grid: Grid,
    labels: Pyramid,
    intensities: bool,
) -> Rows:
    part, baseline = item
    field = part.batch.field
    context = _context(job, field, intensities)
    box = grid.widened(part.batch.box, context.margin)
    volume = labels.read(field, box, grid.channels.index(field.c))
    own = volume if field.ndim == 3 else volume[0]
    rows = measure_box(own, context, slices(box, ndim=field.ndim), baseline).only(part.ids)
    if part.batch.number < 0:  # given labels, of which no more is known
        return rows
    return rows._replace(objects=rows.objects.join(found_columns(job, part), on="id"))


def _joined(batches: list[Rows]) -> Rows:
    objects = pd.concat([rows.objects for rows in batches]).sort_values("id")
    spots = [rows.spots for rows in batches if rows.spots is not None]
    return Rows(objects, pd.concat(spots).sort_values("parent", kind="stable") if spots else None)
