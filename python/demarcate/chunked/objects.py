"""All results of a command that ends in separate objects."""

import math
from collections.abc import Sequence

import numpy as np

from demarcate.chunked.census import Census
from demarcate.chunked.dividing import Divided, Source
from demarcate.chunked.listing import write_ellipses, write_object_table, write_outlines
from demarcate.chunked.measuring import measure_batches
from demarcate.chunked.numbering import Numbered, cut_apart, number_objects, write_painted
from demarcate.chunked.overview import write_preview
from demarcate.chunked.pyramid import Pyramid, create_labels
from demarcate.chunked.work import Crew, Target
from demarcate.commands.measured import histogram_picture
from demarcate.commands.results import Facts, Summary
from demarcate.core.fields import image_notes
from demarcate.io.preview import encode_picture
from demarcate.io.tables import write_table
from demarcate.io.write import label_dtype
from demarcate.measuring.scene import Context
from demarcate.measuring.settings import Measures
from demarcate.measuring.totals import Measured, coverage

MAX_ROIS = 200_000
"""More are not written: they take longer than the labels, and ImageJ could not work with them."""

_MOST_NOTES = 5


def write_objects(
    crew: Crew[Source],
    census: Census,
    divided: Sequence[Divided],
    target: Target,
    notes: Sequence[str],
    facts: Facts | None = None,
) -> Summary:
    """Write the labels, table and preview, and the ROIs and the cut mask where they are due."""
    grid, source = census.grid, crew.work.source
    numbered = number_objects(census, divided)
    count = sum(len(part.ids) for part in numbered)
    dtype = np.uint16 if label_dtype(count) == np.uint16 else np.uint32
    channels = len(grid.channels)
    labels = create_labels(target.path("labels", ".ome.zarr"), source.image, grid, channels, dtype)
    filled = write_painted(crew, grid, numbered, labels)
    write_preview(crew, target.path("previews", ".png"), labels, grid, filled)
    if source.options.cut_mask:
        path = target.path("cut-masks", ".ome.zarr")
        cut_apart(crew, grid, numbered)
        mask = Pyramid.create(path, source.image, grid, channels, np.uint8)
        write_painted(crew, grid, numbered, mask, cut=True)
    told = [*image_notes(source.image, grid.fields()), *notes[:_MOST_NOTES]]
    if len(notes) > _MOST_NOTES:
        told.append(f"There are {len(notes) - _MOST_NOTES} more notes like these.")
    told.append(_write_rois(crew, census, numbered, sum(d.outlines for d in divided), target))
    options, intensities = source.options, any("mean_c1" in part.columns for part in divided)
    stained = intensities and source.backdrop.rgb
    if stained or options.by_region is not None or options.measures() != Measures():
        measured = measure_batches(crew, grid, labels, numbered, intensities)
        told[-1:-1] = measured.notes
        return write_measured(measured, options.positive, target, told, facts or {})
    # The default columns were measured with each batch, and are never all in memory.
    columns = write_object_table(crew.work, target.path("tables", ".csv"), numbered, divided)
    pixels, spacing = (
        sum(int(own.sum()) for own in filled.values()),
        source.image.calibration.spacing(grid.ndim),
    )
    context = Context(grid.shape[-grid.ndim :], spacing)
    totals = coverage(
        count,
        pixels * math.prod(spacing),
        context,
        len(grid.fields()),
        source.image.calibration.unit,
    )
    return Summary.of(columns, told, {**(facts or {}), **totals})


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
    crew: Crew[Source], census: Census, numbered: list[Numbered], outlines: int, target: Target
) -> str:
    """Returns the note on what is left out."""
    note = "It was worked through in chunks: the labels are OME-Zarr, and there is no overlay file."
    ellipses = crew.work.source.options.ellipses
    if outlines > MAX_ROIS:
        left_out = "ROIs and ellipses" if ellipses else "ROIs"
        return f"{note} The {left_out} are left out: there are over {MAX_ROIS:,} outlines."
    parts = [part for part in numbered if len(part.ids)]
    write_outlines(crew, target.path("rois", ".zip"), census.grid, parts)
    if ellipses:
        write_ellipses(crew, target.path("ellipses", ".zip"), census.grid, parts)
    return note
