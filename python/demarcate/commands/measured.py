"""What measuring adds to a command's outcome, whichever command found the objects."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import BaseModel
from roifile import ROI_TYPE, ImagejRoi

from demarcate.commands.contract import Outcome
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.io.colours import positive_colour
from demarcate.io.outlines import FORMAT_VERSION, area_roi, outlines, stroke
from demarcate.io.rois import Place, place_of, position_fields
from demarcate.options.measuring import Measures, MeasuringOptions

if TYPE_CHECKING:
    import pandas as pd

    from demarcate.measuring.pipeline import Rows
    from demarcate.measuring.totals import Measured

PROPERTY = "demarcate.measures"
"""Of an image: how its objects were measured, so that corrected ones are measured alike."""

_COLOURS = {"rings": (120, 255, 120), "cells": (255, 255, 255), "spots": (255, 60, 60)}
_SPOT_RADIUS = 3


class _StoredMeasures(BaseModel):
    version: Literal[1] = 1
    measures: dict[str, Any]


def stored_options(image: Image) -> MeasuringOptions:
    """How the objects of the image's overlay were measured."""
    if not image.properties.get(PROPERTY):
        return MeasuringOptions()
    try:
        stored = _StoredMeasures.model_validate_json(image.properties[PROPERTY]).measures
        return MeasuringOptions.from_python(vars(Measures(**stored)))
    except (ValueError, TypeError):
        raise InputError(
            "This image's measurements are damaged, or from a newer Demarcate. "
            "Update it, or run Measure Objects again."
        ) from None


def located(rows: "Rows", field: Field, unit: str) -> "Rows":
    spots = None if rows.spots is None else locate(rows.spots, field, unit)
    return rows._replace(objects=locate(rows.objects, field, unit), spots=spots)


def locate(table: "pd.DataFrame", field: Field, unit: str) -> "pd.DataFrame":
    """Add to one field's table its frame, slice and channel, from 1, and the unit of length."""
    place = {"frame": field.t, "slice": field.z, "channel": field.c}
    columns = {name: index + 1 for name, index in place.items() if index is not None}
    first, *rest = table.columns
    return table.assign(**columns, unit=unit)[[first, *columns, *rest, "unit"]]


def with_measurements(
    outcome: Outcome,
    measures: Measures,
    measured: Callable[[], "Measured"],
    grown: Callable[[], Iterable[tuple[Field, Mapping[str, np.ndarray]]]] | None = None,
    by_region: bool = False,
) -> Outcome:
    """Add the further tables, the totals, the histogram and, with `grown`, the drawings.

    `grown` gives each field's rings and cells as labels.
    """
    backdrop, notes = outcome.backdrop, list(outcome.notes)
    kinds = ["spots"] * (measures.spots is not None) + ["regions"] * by_region
    tables = {kind: partial(lambda kind: measured().tables[kind], kind) for kind in kinds}
    drawings: dict[str, Callable[[], Iterable[ImagejRoi]]] = {}
    for kind, wanted in (("rings", measures.ring), ("cells", measures.cells)):
        if grown and wanted is not None:
            drawings[kind] = partial(_compartments, kind, grown, backdrop)
    if grown and "spots" in tables:
        drawings["spots"] = lambda: _spots(tables["spots"](), outcome.labels, backdrop)
    if (column := measures.positive) is not None:
        measures = replace(measures, cutoff=measured().totals["cutoff"])
        notes += measured().notes
        histogram = partial(histogram_picture, measured().objects, column, measures.cutoff)
        outcome = replace(outcome, pictures={**outcome.pictures, "histograms": histogram})
        if grown:
            outcome = replace(outcome, rois=partial(_by_positive, outcome.rois, measured, backdrop))
    properties = {key: text for key, text in backdrop.properties.items() if key != PROPERTY}
    if measures != Measures():
        properties[PROPERTY] = _StoredMeasures(measures=asdict(measures)).model_dump_json()
    return replace(
        outcome,
        backdrop=replace(backdrop, properties=properties),
        drawings={**outcome.drawings, **drawings},
        tables={**outcome.tables, **tables},
        notes=notes,
        totals=lambda: measured().totals,
    )


def histogram_picture(table: "pd.DataFrame", column: str, cutoff: float | None) -> np.ndarray:
    from demarcate.measuring.plots import draw_histogram
    from demarcate.tracking.plots import picture_of

    return picture_of(draw_histogram, table, column, cutoff)


def _by_positive(
    rois: Callable[[], Iterable[ImagejRoi]], measured: Callable[[], "Measured"], on: Image
) -> Iterator[ImagejRoi]:
    from demarcate.commands.overlaid import own_properties

    table = measured().objects
    keys: Sequence[str] = ["id", "frame", "slice"] if "slice" in table else ["id", "frame"]
    positive = table.set_index(keys)["positive"].to_dict()
    for roi in rois():
        t, z, _ = place_of(roi, on)
        key = (int(own_properties(roi)["id"]), (t or 0) + 1, (z or 0) + 1)[: len(keys)]
        yield replace(roi, stroke_color=stroke(positive_colour(positive.get(key) == 1)))


def _fields(kind: str, parent: int, place: Place, on: Image) -> dict[str, Any]:
    """Of a ROI that is drawn beside its object. It has no `id`, and so is no object itself."""
    props = f"demarcate: {FORMAT_VERSION}\n{kind[:-1]}: {parent}\n"
    style = {"name": f"{kind[:-1]} {parent}", "stroke_color": stroke(_COLOURS[kind])}
    return {"props": props, **style, **position_fields(place, on)}


def _compartments(
    kind: str, grown: Callable[[], Iterable[tuple[Field, Mapping[str, np.ndarray]]]], on: Image
) -> Iterator[ImagejRoi]:
    for field, labels in grown():
        for z, plane in enumerate(labels[kind].reshape(-1, *labels[kind].shape[-2:]), field.z or 0):
            for label, loops in outlines(plane).items():
                yield area_roi(loops, **_fields(kind, label, Place(field.t, z), on))


def _spots(table: "pd.DataFrame", labels: Image, on: Image) -> Iterator[ImagejRoi]:
    size = labels.calibration
    for spot in table.to_dict("records"):
        z = spot["slice"] - 1 if "slice" in spot else int(spot["z"] / size.z)
        top, left = int(spot["y"] / size.y) - _SPOT_RADIUS, int(spot["x"] / size.x) - _SPOT_RADIUS
        yield ImagejRoi(
            roitype=ROI_TYPE.OVAL,
            top=top,
            left=left,
            bottom=top + 2 * _SPOT_RADIUS + 1,
            right=left + 2 * _SPOT_RADIUS + 1,
            **_fields("spots", spot["parent"], Place(spot["frame"] - 1, z), on),
        )
