"""All results of a command that ends in separate objects."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from demarcate.chunked.listing import write_ellipses, write_object_table, write_outlines
from demarcate.chunked.measuring import measure_batches
from demarcate.chunked.numbering import Numbered, cut_apart, number_objects, write_painted
from demarcate.chunked.overview import write_preview
from demarcate.chunked.pyramid import Pyramid, create_labels
from demarcate.chunked.workers import Target, Workers, workers_for
from demarcate.commands.contract import Request
from demarcate.commands.dividing import RequestJob
from demarcate.commands.measured import histogram_picture
from demarcate.commands.objects import all_notes
from demarcate.commands.results import Facts, Summary
from demarcate.core.engine import Engine
from demarcate.io.preview import encode_picture
from demarcate.io.tables import write_table
from demarcate.io.write import label_dtype
from demarcate.measuring.objects import Objects
from demarcate.measuring.pipeline import measure_crop
from demarcate.measuring.scene import Context
from demarcate.measuring.totals import Measured, coverage
from demarcate.options.measuring import Measures
from demarcate.options.objects import ObjectOptions
from demarcate.pipeline.finishing import Divided
from demarcate.pipeline.runs import encode
from demarcate.pipeline.tiles import Batch, Grid, affordable, check_fields

MAX_ROIS = 200_000
"""More are not written: they take longer than the labels, and ImageJ could not work with them."""

_TILE_PIXELS = 2**24


class _Saved(NamedTuple):
    """What the parent learns of one batch."""

    kept: np.ndarray
    """For each clump, its objects that passed the filters."""
    outlines: int
    columns: tuple[str, ...]


def write(
    kind: Callable[[Request, Any], RequestJob],
    open_request: Callable[[], Request],
    options: ObjectOptions,
    target: Target,
    engine: Engine,
) -> Summary:
    """Run a job of this `kind` on an image that stays on disk."""
    with workers_for(partial(_open, kind, open_request, options), target, engine) as workers:
        job = workers.job
        job.check()
        pixels = affordable(_TILE_PIXELS // (4 if job.image.rgb else 1), job.image, job.backdrop)
        grid = Grid.over(job.image, job.fields, pixels, target.chunk_size)
        divided = job.steps(workers, grid, _save)
        facts, notes = job.about([divided.qualities.get(field) for field in job.fields])
        notes = all_notes(job.image, notes, {f: divided.notes.get(f, ()) for f in job.fields})
        return _write_objects(workers, divided, target, notes, facts)


def _open(
    kind: Callable[[Request, Any], RequestJob],
    open_request: Callable[[], Request],
    options: ObjectOptions,
) -> RequestJob:
    request = open_request()
    check_fields(request.image, options.stack)
    return kind(request, options)


def _save(job: RequestJob, batch: Batch, objects: Objects) -> _Saved:
    """Measure the objects in a batch's box, and keep them as runs."""
    origin = batch.box[-batch.field.ndim :, 0]
    table = measure_crop(objects.labels, objects.spacing, objects.image, origin.tolist())
    table = table.assign(clump=objects.clump, k=objects.count, confidence=objects.confidence)
    runs, labels = encode(objects.labels, batch.box)
    arrays = {"runs": runs, "objects": labels - 1, "table": table.to_records(index=False)}
    if job.options.ellipses:
        centres, shapes = objects.ellipses
        arrays |= {"centres": centres + origin * objects.spacing, "shapes": shapes}
    job.store.save(f"objects-{batch.number}", **arrays)
    outlines = len(np.unique(runs[:, 0].astype(np.int64) << 32 | labels))
    kept = np.bincount(objects.clump - 1, minlength=len(batch.clumps)).astype(np.int32)
    return _Saved(kept, outlines, tuple(table.columns))


def _write_objects(
    workers: Workers[RequestJob],
    divided: Divided[_Saved],
    target: Target,
    notes: Sequence[str],
    facts: Facts,
) -> Summary:
    """Write the labels, table and preview, and the ROIs and the cut mask where they are due."""
    job, grid, options = workers.job, divided.clumps.grid, workers.job.options
    numbered = number_objects(divided.clumps, [saved.kept for saved in divided.kept])
    count, channels = sum(len(part.ids) for part in numbered), len(grid.channels)
    dtype = np.uint16 if label_dtype(count) == np.uint16 else np.uint32
    labels = create_labels(target.path("labels", ".ome.zarr"), job.image, grid, channels, dtype)
    filled = write_painted(workers, grid, numbered, labels)
    write_preview(workers, target.path("previews", ".png"), labels, grid, filled)
    if options.cut_mask:
        path = target.path("cut-masks", ".ome.zarr")
        cut_apart(workers, grid, numbered)
        mask = Pyramid.create(path, job.image, grid, channels, np.uint8)
        write_painted(workers, grid, numbered, mask, cut=True)
    left_out = _write_rois(workers, grid, numbered, sum(s.outlines for s in divided.kept), target)

    kinds = dict.fromkeys(saved.columns for saved in divided.kept)
    intensities = any("mean_c1" in columns for columns in kinds)
    stained = intensities and job.backdrop.rgb
    if stained or options.by_region is not None or options.measures() != Measures():
        measured = measure_batches(workers, grid, labels, numbered, intensities)
        told = [*notes, *measured.notes, left_out]
        return write_measured(measured, options.positive, target, told, facts)
    # The default columns were measured with each batch, and are never all in memory.
    columns = write_object_table(workers, target.path("tables", ".csv"), numbered, kinds)
    spacing, unit = job.image.calibration.spacing(grid.ndim), job.image.calibration.unit
    covered = sum(int(own.sum()) for own in filled.values()) * math.prod(spacing)
    context = Context(grid.shape[-grid.ndim :], spacing)
    totals = coverage(count, covered, context, len(job.fields), unit)
    return Summary.of(columns, [*notes, left_out], {**facts, **totals})


def write_measured(
    measured: Measured, positive: str | None, target: Target, notes: Sequence[str], facts: Facts
) -> Summary:
    """Write the tables and, if cells are called `positive` by a column, its histogram."""
    for kind, table in {"tables": measured.objects, **measured.tables}.items():
        write_table(target.path(kind, ".csv"), table)
    if positive is not None:
        picture = histogram_picture(measured.objects, positive, measured.totals["cutoff"])
        target.path("histograms", ".png").write_bytes(encode_picture(picture))
    return Summary.of_table(measured.objects, notes, {**facts, **measured.totals})


def _write_rois(
    workers: Workers[RequestJob],
    grid: Grid,
    numbered: list[Numbered],
    outlines: int,
    target: Target,
) -> str:
    """Returns the note on what is left out."""
    note = "It was worked through in chunks: the labels are OME-Zarr, and there is no overlay file."
    ellipses = workers.job.options.ellipses
    if outlines > MAX_ROIS:
        left_out = "ROIs and ellipses" if ellipses else "ROIs"
        return f"{note} The {left_out} are left out: there are over {MAX_ROIS:,} outlines."
    parts = [part for part in numbered if len(part.ids)]
    write_outlines(workers, target.path("rois", ".zip"), grid, parts)
    if ellipses:
        write_ellipses(workers, target.path("ellipses", ".zip"), grid, parts)
    return note
