"""From the objects of each field to one image's labels, table and ROIs, with one ID throughout."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.measured import located, with_measurements
from demarcate.core.fields import Field, image_notes
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.io.arrays import as_image
from demarcate.io.colours import INVERTING_LUT, LABEL_LUT, object_colour
from demarcate.io.ellipses import ellipse_rois
from demarcate.io.outlines import Style, label_rois, plain_style
from demarcate.io.rois import Place
from demarcate.io.write import label_dtype
from demarcate.measuring.objects import Objects
from demarcate.options.measuring import MeasuringOptions
from demarcate.pipeline.tiles import in_field

if TYPE_CHECKING:
    from demarcate.measuring.totals import Measured

_MOST_NOTES = 5


@dataclass(frozen=True)
class Part:
    """One field's objects, and how many IDs and clump numbers earlier fields have used."""

    field: Field
    objects: Objects
    ids_before: int = 0
    clumps_before: int = 0

    def renumbered(self, labels: np.ndarray) -> np.ndarray:
        if not self.ids_before:
            return labels
        return np.where(labels > 0, labels + np.int32(self.ids_before), 0)


def each_field(
    source: Image, fields: Sequence[Field], find: Callable[[Field], Objects]
) -> dict[Field, Objects]:
    """What `find` gives for each field of `source`, with progress."""
    found = {}
    for field in steps(fields, "Planes and volumes", len(fields)):
        with in_field(field, source):
            found[field] = find(field)
    return found


def objects_outcome(
    request: Request,
    source: Image,
    found: Mapping[Field, Objects],
    options: MeasuringOptions,
    notes: Sequence[str] = (),
    rois: Sequence[ImagejRoi] | None = None,
) -> Outcome:
    """The results for the objects in each field of `source`, the request's image as calibrated.

    The labels have one channel for each channel that occurs in the fields. `rois` are the objects'
    outlines, if they have some already.
    """
    backdrop, measures = request.images.get("image", source), options.measures()
    parts: list[Part] = []
    ids = clumps = 0
    for field, objects in found.items():
        objects = replace(objects, measures=measures, rgb=backdrop.rgb)
        if options.by_region is not None:
            from demarcate.commands.regions import regions_of

            objects = replace(objects, by_region=regions_of(request, field))
        parts.append(Part(field, objects, ids, clumps))
        if objects.ids is None:
            ids += len(objects)
            clumps += int(objects.clump.max(initial=0))
    return _ObjectResults(source, parts, backdrop, rois).outcome(
        all_notes(source, notes, {field: objects.notes for field, objects in found.items()}),
        **options.model_dump(include={"ellipses", "cut_mask"}),
    )


def all_notes(
    source: Image, notes: Sequence[str], by_field: Mapping[Field, Sequence[str]]
) -> list[str]:
    """Those on reading `source`, those on all of it, and the first few on single fields."""
    told = [field.describe(source) + note for field, own in by_field.items() for note in own]
    if len(told) > _MOST_NOTES:
        told[_MOST_NOTES:] = [f"There are {len(told) - _MOST_NOTES} more notes like these."]
    return [*image_notes(source, list(by_field)), *notes, *told]


def outcome_of(objects: Objects, name: str) -> Outcome:
    """What a command would give for these objects."""
    mask = objects.labels[None].astype(bool) * np.uint8(255)
    image = as_image(mask if objects.image is None else objects.image, 0, objects.spacing)
    calibration = replace(image.calibration, unit=objects.unit)
    image = replace(image, name=name, calibration=calibration, rgb=objects.context.rgb)
    field = Field(0, 0 if objects.labels.ndim == 2 else None, objects.channel or 0)
    return _ObjectResults(image, [Part(field, objects)], image).outcome(objects.notes)


def object_style(label: int, clump: int, k: int, confidence: float, ndim: int) -> Style:
    """An object's ROI has its ID as name."""
    properties = {"clump": clump, "k": k, "confidence": round(confidence, 4)}
    return Style(str(label), object_colour(label, confidence, ndim), properties)


class _ObjectResults:
    """The results of all fields, each made when it is asked for."""

    def __init__(
        self,
        source: Image,
        parts: list[Part],
        backdrop: Image,
        rois: Sequence[ImagejRoi] | None = None,
    ) -> None:
        self.source, self.parts, self.backdrop, self.given_rois = source, parts, backdrop, rois
        self.channels = sorted({part.field.c for part in parts})
        highest = max(p.ids_before + int(p.objects.labels.max(initial=0)) for p in parts)
        labels = self._assemble(label_dtype(highest), lambda p: p.renumbered(p.objects.labels))
        self.labels = replace(labels, lut=LABEL_LUT)

    def outcome(
        self, notes: Sequence[str], ellipses: bool = False, cut_mask: bool = False
    ) -> Outcome:
        first = self.parts[0].objects
        outcome = Outcome(
            self.labels,
            lambda: self.measured.objects,
            self.rois,
            self.backdrop,
            drawings={"ellipses": self.ellipses} if ellipses else {},
            images={"cut-masks": self.cut_mask} if cut_mask else {},
            notes=notes,
        )
        by_region = first.by_region is not None
        return with_measurements(
            outcome, first.measures, lambda: self.measured, self.grown, by_region
        )

    def _assemble(self, dtype: np.dtype, pixels_of: Callable[[Part], np.ndarray]) -> Image:
        t, z, _, y, x = self.source.pixels.shape
        pixels = np.zeros((t, z, len(self.channels), y, x), dtype)
        for part in self.parts:
            field = part.field
            pixels[field.t, field.depth, self.channels.index(field.c)] = pixels_of(part)
        return Image(pixels, self.source.name, self.source.calibration)

    @cached_property
    def measured(self) -> "Measured":
        from demarcate.measuring.totals import gather

        unit, measured = self.source.calibration.unit, []
        for part in self.parts:
            rows = part.objects.rows.shifted(part.ids_before)
            if part.clumps_before:
                rows.objects["clump"] += part.clumps_before
            measured.append((part.objects.context, located(rows, part.field, unit)))
        return gather(measured, unit)

    def grown(self) -> Iterator[tuple[Field, Mapping[str, np.ndarray]]]:
        for part in self.parts:
            outlines = part.objects.rows.outlines.items()
            yield part.field, {kind: part.renumbered(labels) for kind, labels in outlines}

    def rois(self) -> Iterator[ImagejRoi]:
        if self.given_rois is not None:
            return iter(self.given_rois)
        styles = {
            label: (clump + part.clumps_before, k, confidence, part.field.ndim)
            for part in self.parts
            if part.objects.ids is None
            for label, (clump, k, confidence) in enumerate(
                zip(
                    part.objects.clump.tolist(),
                    part.objects.count.tolist(),
                    part.objects.confidence.tolist(),
                    strict=True,
                ),
                part.ids_before + 1,
            )
        }

        def style(label: int) -> Style:
            return object_style(label, *styles[label]) if label in styles else plain_style(label)

        return label_rois(self.labels, style, self.backdrop)

    def ellipses(self) -> Iterator[ImagejRoi]:
        for part in self.parts:
            t, z, c = part.field
            place = Place(t, z, c if len(self.channels) > 1 else None)
            objects = part.objects
            ids = range(part.ids_before + 1, part.ids_before + len(objects) + 1)
            yield from ellipse_rois(objects.ellipses, ids, objects.spacing, place, self.backdrop)

    def cut_mask(self) -> Image:
        from demarcate.objects.cuts import cut_mask

        image = self._assemble(np.dtype(np.uint8), lambda part: 255 * cut_mask(part.objects.labels))
        return replace(image, lut=INVERTING_LUT)
