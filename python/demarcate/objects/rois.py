"""Objects as ImageJ's ROIs, and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from roifile import ImagejRoi

from demarcate.core.fields import Field
from demarcate.core.grid import extent
from demarcate.core.image import Image
from demarcate.geometry.ellipses import Ellipses
from demarcate.geometry.moments import as_volume, moments
from demarcate.io.colours import label_colour, object_colour
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import area_roi, is_object, outlines, roi_fields, roi_properties
from demarcate.io.raster import roi_pixels
from demarcate.io.rois import Place, place_of, position_fields
from demarcate.objects.labels import renumbered
from demarcate.objects.store import Cell, Part

STATED = ("clump", "k", "confidence")
STATED_OF_TRACKS = ("k", "parent", "link_confidence")
"""What an object's ROI carries of `Known`."""

_CORRECTED = (0, 255, 0)

Placed = tuple[tuple[int, int, int, int], ImagejRoi]
"""A ROI after its frame, slice, channel and ID, by which ROIs are put in order."""


@dataclass(frozen=True)
class Drawing:
    """Draws parts for the image `on`. With several `channels` of labels, a ROI names its own."""

    on: Image
    channels: int
    corrected: bool = False
    """The user has made these outlines, so they are bold, and green unless coloured by ID."""

    def place(self, field: Field, z: int = 0) -> Place:
        """Of a slice of `field`."""
        return Place(field.t, z + (field.z or 0), field.c if self.channels > 1 else None)

    def outlines(self, part: Part) -> list[Placed]:
        """One area for each object in each of its slices."""
        field, found = part.field, self._given(part, "id")
        rows = {label: n for n, label in enumerate(part.ids.tolist()) if label not in part.rois}
        names = STATED_OF_TRACKS if "parent" in part.known else STATED
        stated = {name: part.known[name].tolist() for name in names if name in part.known}
        (first, _), (top, _), (left, _) = part.box.tolist()
        for z, plane in enumerate(as_volume(part.labels(part.box)) if rows else (), first):
            position = position_fields(place := self.place(field, z), self.on)
            for label, loops in outlines(plane, left, top).items():
                if label in rows:
                    known = {name: values[rows[label]] for name, values in stated.items()}
                    roi = area_roi(loops, **_style(label, known, field, self.corrected), **position)
                    roi.stroke_width = 3 if self.corrected else 2 if self.on.rgb else 0
                    found.append(((field.t, place.z or 0, field.c, label), roi))
        return found

    def ellipses(self, part: Part) -> list[Placed]:
        """Each object's ellipse, or the slices of its ellipsoid."""
        field, found = part.field, self._given(part, "ellipse")
        new = np.flatnonzero(~np.isin(part.ids, [key[-1] for key, _ in found]))
        if len(new):
            spacing = self.on.calibration.spacing(field.ndim)
            centres, shapes = ellipses_of(part, spacing)
            ellipses, ids = (centres[new], shapes[new]), part.ids[new].tolist()
            for roi in ellipse_rois(ellipses, ids, spacing, self.place(field), self.on):
                found.append((_order(field, int(roi_properties(roi)["ellipse"])), roi))
        return found

    def cell(self, cell: Cell, ellipse: bool) -> list[ImagejRoi]:
        """Its outlines and, if wanted, its ellipse."""
        if cell.rois:
            return list(cell.rois)
        box = np.column_stack([cell.voxels.min(axis=0), cell.voxels.max(axis=0) + 1])
        volume = np.zeros(extent(box), np.int32)
        volume[tuple((cell.voxels - box[:, 0]).T)] = cell.id
        known = {name: np.array([value]) for name, value in cell.known.items()}
        part = Part(cell.field, box, known, lambda _: volume if cell.field.ndim == 3 else volume[0])
        return [roi for _, roi in self.outlines(part) + (self.ellipses(part) if ellipse else [])]

    def _given(self, part: Part, kind: str) -> list[Placed]:
        def order(label: int, roi: ImagejRoi) -> tuple[int, int, int, int]:
            z = place_of(roi, self.on).z if kind == "id" else part.field.z
            return _order(part.field._replace(z=z), label)

        rois = ((label, roi) for label, given in part.rois.items() for roi in given)
        return [(order(label, roi), roi) for label, roi in rois if kind in roi_properties(roi)]


def _order(field: Field, label: int) -> tuple[int, int, int, int]:
    return field.t, field.z or 0, field.c, label


def _style(label: int, known: Mapping[str, float], field: Field, corrected: bool) -> dict[str, Any]:
    """An object's ROI has its ID as name."""
    stated: dict[str, Any] = {
        name: round(value, 4) if name.endswith("confidence") else int(value)
        for name, value in known.items()
        if not np.isnan(value)
    }
    if "parent" in stated:
        stated["frame"] = field.t + 1
    sure = known["confidence"] if "confidence" in stated else None
    colour = label_colour(label) if sure is None else object_colour(label, sure, field.ndim)
    if corrected and field.ndim == 2 and "parent" not in stated:
        colour = _CORRECTED
    return roi_fields(str(label), colour, id=label, **stated)


def ellipses_of(part: Part, spacing: tuple[float, ...]) -> Ellipses:
    """Each object's fitted ellipse or, where it needed no fit, that of its own pixels."""
    count, origin = len(part.ids), part.box[-len(spacing) :, 0].tolist()
    numbers = renumbered(part.labels(part.box), part.ids, np.arange(1, count + 1))
    of_pixels = moments(np.ascontiguousarray(numbers), count, spacing, origin).ellipses
    if "centre" not in part.known:
        return of_pixels
    unfitted = np.isnan(part.known["centre"][:, :1])
    return Ellipses(
        np.where(unfitted, of_pixels.centres, part.known["centre"]),
        np.where(unfitted[..., None], of_pixels.shapes, part.known["shape"]),
    )


Sections = Sequence[tuple[int, ImagejRoi]]
"""An object's areas, each after its slice within the field."""


@dataclass(frozen=True, eq=False)
class RoiLabels:
    """A field's labels, filled when they are read. Of two areas, the later has the pixels."""

    sections: Mapping[int, Sections]
    plane: tuple[int, ...]
    ndim: int

    def __call__(self, box: np.ndarray) -> np.ndarray:
        volume = np.zeros(extent(box), np.int32)
        (first, last), (top, bottom), (left, right) = box.tolist()
        for label, sections in self.sections.items():
            for z, roi in sections:
                near = (
                    roi.top < bottom and roi.bottom > top and roi.left < right and roi.right > left
                )
                # A composite's bounds may not fit their 16 bits.
                if first <= z < last and (near or roi.multi_coordinates is not None):
                    volume[z - first][roi_pixels(roi, volume.shape, (top, left))] = label
        return volume if self.ndim == 3 else volume[0]

    def voxels(self, label: int) -> np.ndarray:
        return _voxels(self.sections[label], self.plane)


def _voxels(sections: Sections, plane: tuple[int, ...]) -> np.ndarray:
    filled = ((z, *roi_pixels(roi, plane)) for z, roi in sections)
    return np.concatenate([np.column_stack([np.full_like(y, z), y, x]) for z, y, x in filled])


def read_cells(rois: Iterable[ImagejRoi], image: Image, ndim: int, channel: int) -> Iterator[Cell]:
    """The objects among `rois`, with their ellipses. One that names no channel is in `channel`."""
    grouped: dict[tuple[Field, int], list[ImagejRoi]] = {}
    for roi in rois:
        properties = roi_properties(roi)
        if is_object(roi) or "ellipse" in properties:
            t, z, c = place_of(roi, image)
            if (t or 0) < image.frames and (z or 0) < image.slices:
                field = Field(t or 0, None if ndim == 3 else z or 0, channel if c is None else c)
                label = int(properties.get("id") or properties["ellipse"])
                grouped.setdefault((field, label), []).append(roi)
    for (field, label), group in grouped.items():
        if sections := sections_of(group, image, ndim):
            properties = roi_properties(sections[0][1])
            names = STATED_OF_TRACKS if "frame" in properties else STATED
            known = {"id": label} | {name: float(properties.get(name, "nan")) for name in names}
            yield Cell(field, known, partial(_voxels, sections, image.pixels.shape[-2:]), group)


def sections_of(rois: Iterable[ImagejRoi], image: Image, ndim: int) -> Sections:
    areas = (roi for roi in rois if "ellipse" not in roi_properties(roi))
    return [((place_of(roi, image).z or 0) if ndim == 3 else 0, roi) for roi in areas]
