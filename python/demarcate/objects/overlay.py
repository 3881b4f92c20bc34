"""Objects as an image's overlay and properties, which ImageJ saves with it. They are read once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from roifile import ImagejRoi

from demarcate import __version__
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, list_fields
from demarcate.core.grid import whole_box
from demarcate.core.image import Image
from demarcate.inputs.request import Request
from demarcate.io.outlines import is_object, roi_properties
from demarcate.io.rois import place_of
from demarcate.objects.edits import with_rows
from demarcate.objects.link_edits import TrackEdit
from demarcate.objects.measures import Measures
from demarcate.objects.rois import (
    STATED,
    STATED_OF_TRACKS,
    Drawing,
    RoiLabels,
    read_cells,
    sections_of,
)
from demarcate.objects.store import Cell, Edit, Objects, Part, Specimen

CORRECTIONS, MEASURES, ABOUT = "demarcate.corrections", "demarcate.measures", "demarcate.objects"
UNDONE = "demarcate.undone"
"""For redo: the corrections as they were before any was undone. Any other change removes it."""
PROPERTIES = (CORRECTIONS, MEASURES, ABOUT, UNDONE)


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class _StoredEdit(_Stored):
    before: list[bytes]
    after: list[bytes]
    track: TrackEdit | None = None
    """Version 1 had none of these."""


class _Corrections(_Stored):
    version: Literal[1, 2] = 2
    size: tuple[int, int, int, int]
    has_objects: bool
    """False once the corrections themselves have emptied the overlay."""
    edits: list[_StoredEdit]


class _StoredMeasures(_Stored):
    version: Literal[1] = 1
    measures: Measures = Measures()


class _About(_Stored):
    """What ROIs do not tell. Overlays from before version 0.3 have none."""

    version: Literal[1] = 1
    demarcate: str = __version__
    size: tuple[int, int, int, int] | None = None
    axes: Literal[2, 3] | None = None
    tracked: bool = False
    time_as_slices: bool = False
    facts: dict[str, int | float | str] = {}
    notes: list[str] = []
    plot: str | None = None
    regions: list[bytes] = []


S = TypeVar("S", bound=_Stored)


def _stored(image: Image, key: str, kind: type[S]) -> S | None:
    try:
        return kind.model_validate_json(text) if (text := image.properties.get(key)) else None
    except ValidationError:
        raise InputError(
            f"This image's {key.partition('.')[2]} are damaged, or from a newer Demarcate. "
            "Update it, or find the objects again with 'discard_corrections'."
        ) from None


def _size(image: Image) -> tuple[int, int, int, int]:
    t, z, _, y, x = image.pixels.shape
    return (z, t, y, x) if image.time_as_slices else (t, z, y, x)


def stored_edits(image: Image) -> list[_StoredEdit]:
    """The corrections in order. Removing the overlay, or cropping the image, ends them."""
    if (record := _stored(image, CORRECTIONS, _Corrections)) is None:
        return []
    removed = record.has_objects and not has_objects(image)
    return [] if removed or record.size != _size(image) else record.edits


def undone_edit(objects: Objects, holder: Image) -> Edit | None:
    """The edit that followed the last one of objects that were read from `holder`."""
    image, record = objects.image, _stored(holder, UNDONE, _Corrections)
    if record is None or record.size != _size(image) or len(record.edits) <= len(objects.edits):
        return None
    edit, place = record.edits[len(objects.edits)], (image, objects.ndim, objects.channels[0])
    before, after = (list(read_cells(_decoded(r), *place)) for r in (edit.before, edit.after))
    return Edit(before, after, edit.track)


def has_objects(image: Image) -> bool:
    return any(map(is_object, image.overlay))


def without_objects(image: Image) -> Image:
    """With no trace of them in its properties."""
    return replace(
        image, properties={k: v for k, v in image.properties.items() if k not in PROPERTIES}
    )


def read_objects(request: Request, stack: str = "volume") -> Objects:
    """Those of the overlay of the request's image, measured as they were.

    `stack` counts only if nothing tells whether they are volumes.
    """
    image = request.image
    about = _stored(image, ABOUT, _About)
    about = about if about is not None and about.size == _size(image) else _About()
    log = [(_decoded(e.before), _decoded(e.after), e.track) for e in stored_edits(image)]
    areas = [roi for roi in image.overlay if is_object(roi)]
    areas = areas or [roi for before, _, _ in log for roi in before if is_object(roi)]
    times = [(int(n), roi) for roi in areas if (n := roi_properties(roi).get("frame"))]
    along_z = any(n != (place_of(roi, image).t or 0) + 1 for n, roi in times)
    if (along_z or about.time_as_slices) and not image.time_as_slices:
        request = request.with_slices_as_time()
        image = request.image
    ndim = 2 if image.slices == 1 else about.axes or _guessed_axes(areas, image, stack)
    channels = [int(about.facts.get("channel", (request.channel or 0) + 1)) - 1]
    if any(place_of(roi, image).c is not None for roi in areas):
        channels = list(range(image.channels))

    def cells(rois: Iterable[ImagejRoi]) -> list[Cell]:
        return list(read_cells(rois, image, ndim, channels[0]))

    tracked = bool(times) or (about.tracked and not areas)
    by_field: dict[Field, list[Cell]] = {
        field: [] for field in list_fields(image, "volume" if ndim == 3 else "slices", channels)
    }
    for cell in cells(image.overlay):
        by_field.get(cell.field, []).append(cell)
    measures = (_stored(image, MEASURES, _StoredMeasures) or _StoredMeasures()).measures
    specimen = Specimen.of(request, None, measures)
    shown = {"ellipses": any("ellipse" in roi_properties(roi) for roi in image.overlay)}
    return Objects(
        replace(specimen, regions=specimen.regions or _decoded(about.regions) or None),
        [part_of(here, field, image, tracked) for field, here in by_field.items()],
        tracked,
        [Edit(cells(before), cells(after), track) for before, after, track in log],
        facts={**about.facts, "corrections": 0},
        shown=shown | ({"plot": about.plot} if about.plot else {}),
    )


def part_of(cells: Sequence[Cell], field: Field, image: Image, tracked: bool) -> Part:
    """Of cells that were read from ROIs."""
    names = STATED_OF_TRACKS if tracked else STATED
    known = with_rows({"id": np.zeros(0, np.int64)} | dict.fromkeys(names, np.zeros(0)), cells)
    if tracked:
        known = {**known, "parent": np.nan_to_num(known["parent"]).astype(np.int64)}
    sections = {cell.id: sections_of(cell.rois, image, field.ndim) for cell in cells}
    labels = RoiLabels(sections, image.pixels.shape[-2:], field.ndim)
    return Part(field, whole_box(image, field), known, labels, {c.id: c.rois for c in cells})


def _guessed_axes(areas: Sequence[ImagejRoi], image: Image, stack: str) -> int:
    """Objects that were found slice by slice leave none that spans two."""
    if not areas:
        return 3 if stack == "volume" else 2
    places = {(roi_properties(roi)["id"], *place_of(roi, image)) for roi in areas}
    return 2 if len(places) == len({(label, t, c) for label, t, _, c in places}) else 3


def _decoded(rois: Iterable[bytes]) -> list[ImagejRoi]:
    return [ImagejRoi.frombytes(data) for data in rois]


def drawing_of(objects: Objects) -> Drawing:
    return Drawing(objects.image, len(objects.channels))


def properties_of(objects: Objects, measures: Measures) -> dict[str, str]:
    """What their image is to store, with "" for a property that it is not to have."""
    image, drawing, regions = objects.image, drawing_of(objects), objects.specimen.regions

    def encoded(cells: Iterable[Cell]) -> list[bytes]:
        ellipses = bool(objects.shown.get("ellipses"))
        return [roi.tobytes() for cell in cells for roi in drawing.cell(cell, ellipses)]

    edits = [
        _StoredEdit(before=encoded(edit.removed), after=encoded(edit.added), track=edit.track)
        for edit in objects.edits
    ]
    some = any(len(part.ids) for part in objects.parts)
    record = _Corrections(size=_size(image), has_objects=some, edits=edits)
    about: dict[str, Any] = {
        "size": _size(image),
        "axes": objects.ndim,
        "tracked": objects.tracked,
        "time_as_slices": image.time_as_slices,
        "facts": {name: value for name, value in objects.facts.items() if name != "corrections"},
        "notes": objects.notes,
        "plot": objects.shown.get("plot"),
        "regions": [] if isinstance(regions, Image) else [roi.tobytes() for roi in regions or ()],
    }
    return {
        CORRECTIONS: record.model_dump_json() if edits else "",
        MEASURES: _StoredMeasures(measures=measures).model_dump_json() * (measures != Measures()),
        ABOUT: _About(**about).model_dump_json(),
        UNDONE: "",
    }
