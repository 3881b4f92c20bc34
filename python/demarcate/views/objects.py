"""The views of objects: label images, tables, outlines, and what is drawn beside them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from roifile import ROI_TYPE, ImagejRoi

from demarcate.core.fields import Field
from demarcate.core.grid import whole_box, widened
from demarcate.geometry.cuts import cut_mask
from demarcate.inputs.calibration import lacks_z_step
from demarcate.io.colours import INVERTING_LUT, LABEL_LUT, Colour
from demarcate.io.geojson import write_geojson
from demarcate.io.outlines import area_roi, outlines, roi_fields, stroke
from demarcate.io.pyramid import label_attributes
from demarcate.io.rois import Place, position_fields
from demarcate.io.write import label_dtype
from demarcate.measuring.overlaps import layers_of
from demarcate.measuring.positive import colours_of
from demarcate.measuring.rows import rows_of
from demarcate.measuring.tables import measured, presented
from demarcate.objects.labels import Kept, RunLabels, joined, keep, numbered_from_one
from demarcate.objects.overlay import drawing_of, properties_of
from demarcate.objects.rois import Drawing, Placed
from demarcate.objects.store import Objects, Part, SpecimenJob
from demarcate.views.geojson import features, painted_planes
from demarcate.views.outcome import Outcome, Raster, block_of

MAX_ROIS = 200_000
"""In chunks, more are not written: they take longer than the labels, and ImageJ would choke."""

MEASURED_DRAWINGS = {"rings": "ring", "cells": "cell", "nuclei": "nucleus", "spots": "spot"}
MEASURED_DRAWINGS["hot-spots"] = "hot_spot"
"""Each kind that measuring draws beside the objects, and the property that marks its ROIs."""
_COLOURS = {
    "rings": (120, 255, 120),
    "cells": (255, 255, 255),
    "nuclei": (255, 255, 255),
    "spots": (255, 60, 60),
    "hot-spots": (255, 255, 0),
}
_SPOT_RADIUS = 3


class TooManyRois(Exception):
    """There are over `MAX_ROIS` in an image that is worked through in chunks."""


def table_of(objects: Objects, kind: str | None = None, first: int = 1) -> pd.DataFrame:
    """That of the objects, or a further one, with frames, slices and channels from `first`."""
    found = measured(objects)
    no_depth = lacks_z_step(objects.image.calibration, objects.ndim)
    return presented(found.objects if kind is None else found.tables[kind], no_depth, first)


def shown_table(objects: Objects, kind: str | None = None, first: int = 1) -> pd.DataFrame:
    """As the user gets it, perhaps with the channels' names in its headings."""
    return table_of(objects, kind, first).rename(columns=objects.specimen.measures.heading)


def totals_of(objects: Objects) -> dict[str, float]:
    return {objects.specimen.measures.heading(c): v for c, v in measured(objects).totals.items()}


def notes_of(objects: Objects) -> list[str]:
    cut = objects.specimen.measures.positive is not None
    return [*objects.notes, *(measured(objects).notes if cut else ())]


def objects_outcome(objects: Objects) -> Outcome:
    measures, shown = objects.specimen.measures, objects.shown
    rasters, drawings = {"labels": partial(label_raster, objects)}, dict[str, Callable[[], Any]]()
    table, pictures, files = partial(shown_table, objects), {}, {}
    if shown.get("cut_mask"):
        rasters["cut-masks"] = partial(cut_raster, objects)
    if shown.get("ellipses"):
        drawings["ellipses"] = lambda: [roi for _, roi in _drawn(objects, Drawing.ellipses)]
    for kind in filter(None, ["rings" * bool(measures.ring), measures.companions]):
        drawings[kind] = partial(_compartments, objects, kind)
    if measures.spots is not None:
        drawings["spots"] = partial(_spots, objects)
    if measures.hot_spot:
        drawings["hot-spots"] = partial(_hot_spot, objects)
    if measures.geojson:
        files["geojson.geojson"] = lambda at: write_geojson(at, features(objects, table()))
    if measures.positive is not None:
        measures, pictures["histograms"] = measured(objects).measures, partial(_histogram, objects)
    tables = {"spots": measures.spots is not None, "regions": objects.specimen.regions is not None}
    tables["phenotypes"] = measures.has_types
    return Outcome(
        objects,
        objects.executor,
        rasters,
        table,
        partial(outline_rois, objects),
        objects.image,
        partial(properties_of, objects, measures),
        drawings,
        pictures,
        {kind: partial(table, kind) for kind, exists in tables.items() if exists},
        files,
        notes=notes_of(objects),
        facts={**objects.facts, **({"corrections": len(objects.edits)} if objects.edits else {})},
        totals=partial(totals_of, objects),
        flags=lambda: measured(objects).flags,
    )


def label_raster(objects: Objects) -> Raster:
    highest = max(int(part.ids.max(initial=0)) for part in objects.parts)
    dtype = label_dtype(highest)
    if objects.workers and dtype.kind == "f":
        dtype = np.dtype(np.uint32)
    labels = [parts[0].labels for parts in objects.by_field.values()]
    return replace(_raster(objects, labels, dtype, LABEL_LUT), zarr=label_attributes())


def _raster(objects: Objects, labels: Sequence[Any], dtype: np.dtype, lut: np.ndarray) -> Raster:
    """`labels` has those of each field."""
    places = (field._replace(c=objects.channels.index(field.c)) for field in objects.by_field)
    blocks = dict(zip(places, map(block_of, labels), strict=True))
    return Raster(objects.image, blocks, dtype, len(objects.channels), lut)


def cut_raster(objects: Objects) -> Raster:
    """A binary mask with gaps between the objects."""
    executor, items = objects.executor, list(enumerate(objects.parts))
    cuts = dict(zip(objects.parts, executor.each(_cut, items, "Cutting gaps"), strict=True))
    white = np.array([255])
    labels = [
        joined(executor.job, [(cuts[part], part.box, white) for part in parts], objects.ndim)
        for parts in objects.by_field.values()
    ]
    return _raster(objects, labels, np.dtype(np.uint8), INVERTING_LUT)


def _cut(job: SpecimenJob, item: tuple[int, Part]) -> Kept:
    """What the cut mask keeps of one part, whose objects may touch those of others."""
    number, part = item
    whole = whole_box(job.specimen.image, part.field)
    box, sizes = widened(part.box, 1, whole), None
    ids, numbers = numbered_from_one(part.labels(box))
    if isinstance(part.labels, RunLabels):  # the gap is taken from the larger of two whole objects
        runs, owners = part.labels.runs(box)
        near = np.isin(owners, ids)
        lengths = runs[near, 3] - runs[near, 2]
        sizes = np.bincount(np.searchsorted(ids, owners[near]) + 1, lengths, 1).astype(np.int64)
    ours = np.append(False, np.isin(ids, part.ids))[numbers]
    return keep(job, f"cut-{number}", (cut_mask(numbers, sizes) & ours).view(np.uint8), box)


def outline_rois(objects: Objects) -> list[ImagejRoi]:
    """Where cells are called positive, their type decides their colour, unless they are tracked."""
    placed = _drawn(objects, Drawing.outlines)
    if (colour := type_colours(objects)) is None:
        return [roi for _, roi in placed]
    return [
        replace(roi, stroke_color=stroke(colour(Field(*key[:3]), key[3]))) for key, roi in placed
    ]


def type_colours(objects: Objects) -> Callable[[Field, int], Colour] | None:
    """Gives the colour of the object with this field and ID."""
    if objects.specimen.measures.positive is None or objects.tracked:
        return None
    found = measured(objects)
    colours = colours_of(found.objects, found.measures)
    return lambda field, label: colours[found.row(field, label)]


def _drawn(objects: Objects, draw: Callable[[Drawing, Part], list[Placed]]) -> list[Placed]:
    parts, placed = [part for part in objects.parts if len(part.ids)], list[Placed]()
    most = MAX_ROIS if objects.workers else np.inf
    if sum(len(part.ids) for part in parts) > most:
        raise TooManyRois
    task = partial(_draw, draw=draw, channels=len(objects.channels))
    for _, rois in objects.executor.finishing(task, parts):
        placed += rois
        if len(placed) > most:
            raise TooManyRois
    return sorted(placed, key=lambda pair: pair[0])


def _draw(job: SpecimenJob, part: Part, draw: Callable[..., Any], channels: int) -> list[Placed]:
    drawing = Drawing(job.specimen.image, channels)
    return [placed for layer in layers_of(part) for placed in draw(drawing, layer)]


def _histogram(objects: Objects) -> np.ndarray:
    from demarcate.views.plots import histograms

    return histograms(measured(objects).objects, measured(objects).measures)


def _hot_spot(objects: Objects) -> Iterator[ImagejRoi]:
    if spot := measured(objects).hot_spot:
        place = Place(spot.field.t, spot.field.z)
        fields = _beside("hot-spots", 0, place, objects) | {"name": spot.name}
        yield area_roi([spot.outline(objects.image.calibration)], **fields)


def _beside(kind: str, parent: int, place: Place, objects: Objects) -> dict[str, Any]:
    """The fields of a ROI that is drawn beside its object. It has no `id`, so it is none itself."""
    name = MEASURED_DRAWINGS[kind]
    fields = roi_fields(f"{name} {parent}", _COLOURS[kind], **{name: parent})
    return fields | position_fields(place, objects.image)


def _compartments(objects: Objects, kind: str) -> Iterator[ImagejRoi]:
    drawing, found = drawing_of(objects), []
    for part, rows in zip(objects.parts, rows_of(objects), strict=True):
        for z, *plane in painted_planes(*rows.grown[kind]):
            for label, loops in outlines(*plane).items():
                found.append((part.field.t, part.field.z or 0, part.field.c, z, label, part, loops))
    for *_, z, label, part, loops in sorted(found, key=lambda item: item[:5]):
        yield area_roi(loops, **_beside(kind, label, drawing.place(part.field, z), objects))


def _spots(objects: Objects) -> Iterator[ImagejRoi]:
    size, several = objects.image.calibration, len(objects.channels) > 1
    for spot in measured(objects).tables["spots"].to_dict("records"):
        z = int(spot["z"] / size.z) if "z" in spot else spot.get("slice", 0)
        place = Place(spot["frame"], z, spot["channel"] if several else None)
        top, left = int(spot["y"] / size.y) - _SPOT_RADIUS, int(spot["x"] / size.x) - _SPOT_RADIUS
        yield ImagejRoi(
            roitype=ROI_TYPE.OVAL,
            top=top,
            left=left,
            bottom=top + 2 * _SPOT_RADIUS + 1,
            right=left + 2 * _SPOT_RADIUS + 1,
            **_beside("spots", spot["parent"], place, objects),
        )
