"""From the objects of each field to one image's labels, table and ROIs, with one ID throughout."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from roifile import ImagejRoi

from demarcate.cells.objects import Objects
from demarcate.commands.contract import Outcome
from demarcate.commands.fields import Field, image_notes
from demarcate.errors import InputError
from demarcate.io.colours import INVERTING_LUT, LABEL_LUT, confidence_colour
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.image import Image
from demarcate.io.outlines import Style, label_rois
from demarcate.io.rois import Place
from demarcate.io.write import label_dtype
from demarcate.options.objects import ObjectOptions
from demarcate.progress import report

if TYPE_CHECKING:
    import pandas as pd

_MOST_NOTES = 5


@dataclass(frozen=True)
class Part:
    """One field's objects, and how many IDs and clump numbers earlier fields have used."""

    field: Field
    objects: Objects
    ids_before: int
    clumps_before: int


def find_objects(
    source: Image,
    fields: Sequence[Field],
    find: Callable[[Field], Objects],
    options: ObjectOptions,
    backdrop: Image | None = None,
    notes: Sequence[str] = (),
) -> Outcome:
    """Call `find` on each field of `source`, and gather the results.

    The labels have one channel for each channel that occurs in `fields`.
    """
    parts: list[Part] = []
    ids = clumps = 0
    for done, field in enumerate(fields):
        report("Planes and volumes", done, len(fields))
        try:
            objects = find(field)
        except InputError as error:
            raise type(error)(f"{field.describe(source)}{error}") from None
        parts.append(Part(field, objects, ids, clumps))
        ids += len(objects)
        clumps += int(objects.clump.max(initial=0))
    report("Planes and volumes", len(fields), len(fields))

    found = _Found(source, parts, backdrop or source, ids)
    told = [p.field.describe(source) + note for p in parts for note in p.objects.notes]
    if len(told) > _MOST_NOTES:
        told[_MOST_NOTES:] = [f"There are {len(told) - _MOST_NOTES} more notes like these."]
    return Outcome(
        found.labels,
        found.table,
        found.rois,
        found.backdrop,
        drawings={"ellipses": found.ellipses} if options.ellipses else {},
        images={"cut-masks": found.cut_mask} if options.cut_mask else {},
        notes=[*image_notes(source, fields), *notes, *told],
    )


def object_style(label: int, clump: int, k: int, confidence: float) -> Style:
    """An object's ROI has its ID as name and its confidence as colour."""
    properties = {"clump": clump, "k": k, "confidence": round(confidence, 4)}
    return Style(str(label), confidence_colour(confidence), properties)


def locate(table: "pd.DataFrame", field: Field, unit: str) -> "pd.DataFrame":
    """Add to one field's table its frame, slice and channel, from 1, and the unit of length."""
    place = {"frame": field.t, "slice": field.z, "channel": field.c}
    columns = {name: index + 1 for name, index in place.items() if index is not None}
    return table.assign(**columns, unit=unit)[["id", *columns, *table.columns[1:], "unit"]]


class _Found:
    """The results of all fields, each made when it is asked for."""

    def __init__(self, source: Image, parts: list[Part], backdrop: Image, count: int) -> None:
        self.source, self.parts, self.backdrop = source, parts, backdrop
        self.channels = sorted({part.field.c for part in parts})
        self.labels = replace(self._assemble(label_dtype(count), _numbered), lut=LABEL_LUT)

    def _assemble(self, dtype: np.dtype, pixels_of: Callable[[Part], np.ndarray]) -> Image:
        t, z, _, y, x = self.source.pixels.shape
        pixels = np.zeros((t, z, len(self.channels), y, x), dtype)
        for part in self.parts:
            field = part.field
            pixels[field.t, field.depth, self.channels.index(field.c)] = pixels_of(part)
        return Image(pixels, self.source.name, self.source.calibration)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        tables = []
        for part in self.parts:
            own = part.objects.table
            own = own.assign(
                id=own["id"] + part.ids_before, clump=own["clump"] + part.clumps_before
            )
            tables.append(locate(own, part.field, self.source.calibration.unit))
        return pd.concat(tables, ignore_index=True)

    def rois(self) -> Iterator[ImagejRoi]:
        facts = [
            (clump + part.clumps_before, k, confidence)
            for part in self.parts
            for clump, k, confidence in zip(
                part.objects.clump.tolist(),
                part.objects.count.tolist(),
                part.objects.confidence.tolist(),
                strict=True,
            )
        ]
        return label_rois(self.labels, lambda i: object_style(i, *facts[i - 1]), self.backdrop)

    def ellipses(self) -> Iterator[ImagejRoi]:
        for part in self.parts:
            t, z, c = part.field
            place = Place(t, z, c if len(self.channels) > 1 else None)
            objects = part.objects
            ids = range(part.ids_before + 1, part.ids_before + len(objects) + 1)
            yield from ellipse_rois(objects.ellipses, ids, objects.spacing, place, self.backdrop)

    def cut_mask(self) -> Image:
        from demarcate.cells.cuts import cut_mask

        image = self._assemble(np.dtype(np.uint8), lambda part: 255 * cut_mask(part.objects.labels))
        return replace(image, lut=INVERTING_LUT)


def _numbered(part: Part) -> np.ndarray:
    labels = part.objects.labels
    return np.where(labels > 0, labels + part.ids_before, 0) if part.ids_before else labels
