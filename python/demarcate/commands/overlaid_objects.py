"""The objects of an overlay as labels, a field at a time, ready to be measured."""

from dataclasses import replace

import numpy as np

from demarcate.commands.corrections import decoded, read_edits
from demarcate.commands.overlaid import ObjectRoi, outlines_of
from demarcate.commands.picking import is_planar
from demarcate.core.fields import Field, list_fields, with_calibration_of
from demarcate.core.image import Image
from demarcate.measuring.objects import Objects
from demarcate.objects.masks import is_mask

_STATED = ("clump", "k", "confidence")
_OF_TRACKS = ("parent", "link_confidence")


class OverlaidObjects:
    """`measured` holds the intensities, if `image` does not. `channel` is the one shown."""

    def __init__(self, image: Image, measured: Image | None, channel: int) -> None:
        self.image, self.measured = with_calibration_of(image, measured), measured
        self.outlines, self.edits = outlines_of(image.overlay, image), read_edits(image)
        self.channel, self.planar = channel, is_planar(self.outlines, image)
        made = [data for edit in self.edits if edit.track is None for data in edit.after]
        self._edited = {outline.key for outline in outlines_of(decoded(made), image)}
        self._by_field: dict[Field, list[ObjectRoi]] = {}
        for outline in self.outlines:
            self._by_field.setdefault(self.field_of(outline), []).append(outline)

    def field_of(self, outline: ObjectRoi) -> Field:
        channel = self.channel if outline.c is None else outline.c
        return Field(outline.t, outline.z if self.planar else None, channel)

    def fields(self, stack: str) -> list[Field]:
        """All of the image's, also the empty ones. `stack` counts if there is no object at all."""
        channels = sorted({field.c for field in self._by_field}) or [self.channel]
        if self.outlines:
            stack = "slices" if self.planar else "volume"
        return list_fields(self.image, stack, channels)

    def objects(self, field: Field, only: list[ObjectRoi] | None = None) -> Objects:
        labels = np.zeros([side.stop for side in field.whole(self.image)], np.int32)
        stated = {}
        here: list[ObjectRoi] = self._by_field.get(field, [])
        for outline in only or here:
            (labels if field.ndim == 2 else labels[outline.z])[outline.pixels] = outline.id
            known = outline.properties
            keys = _STATED + _OF_TRACKS * ("frame" in known)
            stated[outline.id] = {key: float(known.get(key, "nan")) for key in keys} | {
                "edited": int(outline.key in self._edited)
            }
        channels = field.channels(self.measured or self.image)
        intensities = channels if self.measured or not all(map(is_mask, channels)) else None
        spacing = self.image.calibration.spacing(field.ndim)
        objects = Objects.given(labels, spacing, intensities, stated)
        return replace(objects, rgb=(self.measured or self.image).rgb)
