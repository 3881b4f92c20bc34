"""The split command: decide what the mask is, and split it field by field."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.marks import clump_labels, marks_image, seed_points, selected_area
from demarcate.commands.objects import find_objects
from demarcate.core.errors import InputError
from demarcate.core.fields import Box, Field, check_channel, list_fields, with_calibration_of
from demarcate.measuring.objects import Objects
from demarcate.objects.coding import Coding, check_no_frame, find_coding
from demarcate.objects.masks import as_regions, colour_name, is_mask, packed
from demarcate.options.split import SplitOptions
from demarcate.splitting.split import split

_SAMPLE_PIXELS = 2**22
_MOST_SAMPLES = 64


def run(request: Request, options: SplitOptions) -> Outcome:
    """Split the touching objects of `request.image`."""
    job = SplitJob(request, options)
    if options.counts is not None and len(job.fields) > 1:
        raise InputError("'counts' numbers the clumps of one plane or volume. Use 'seeds' here.")
    found = find_objects(request, job.source, job.fields, job.split, options, job.notes())
    channel, *others = {field.c + 1 for field in job.fields}
    chosen = job.source.channels > 1 and not (others or job.source.rgb)
    return replace(found, facts={"channel": channel}) if chosen else found


class Mask(NamedTuple):
    pixels: np.ndarray
    invert: bool = False
    """It has yet to be inverted."""
    from_grey: bool = False
    """The input holds grey levels, which are worth measuring."""
    notes: tuple[str, ...] = ()


class SplitJob:
    """One request's masks, intensities and settings."""

    def __init__(self, request: Request, options: SplitOptions) -> None:
        self.request, self.options = request, options
        self.source = with_calibration_of(request.image, request.images.get("image"))
        self.threshold = request.threshold
        if options.threshold is not None:
            self.threshold = (options.threshold, math.inf)
        self.drawn = "clumps" in request.marks or "clumps" in request.images
        self.area = selected_area(request)
        self.fields = list_fields(self.source, options.stack, self._mask_channels())
        self._codings: dict[int, Coding] = {}

    def _mask_channels(self) -> list[int]:
        if self.options.channel is not None:
            return [check_channel(self.options.channel, self.source)]
        if self.source.rgb:
            return [0]
        if self.request.threshold is not None or self.drawn:
            return [self.request.channel or 0]
        return [0] if self.options.fusion == "channels" else list(range(self.source.channels))

    def coding(self, field: Field) -> Coding:
        """Which values of the field's channel are background, the same in all frames and chunks."""
        if field.c not in self._codings:
            samples = islice(self._samples(field), _MOST_SAMPLES)
            name = colour_name if self.source.rgb else "{:g}".format
            self._codings[field.c] = find_coding(samples, name)
        return self._codings[field.c]

    def _samples(self, like: Field) -> Iterator[np.ndarray]:
        """The channel's fields or, if they are large, boxes from them."""
        shape = [side.stop for side in like.whole(self.source)]
        side = round(_SAMPLE_PIXELS ** (1 / like.ndim))
        spans = [
            [slice(start, start + side) for start in (n // 2 - side // 2, 0, n - side)]
            if n > side and math.prod(shape) > _SAMPLE_PIXELS
            else [slice(0, n)]
            for n in shape
        ]
        for field in (f._replace(c=like.c) for f in self.fields if f.c == self.fields[0].c):
            for box in product(*spans):
                yield self._stored(field.channels(self.source, box), field)

    def _stored(self, channels: np.ndarray, field: Field) -> np.ndarray:
        whole_colour = self.source.rgb and self.options.channel is None
        return packed(channels) if whole_colour else channels[field.c]

    def notes(self) -> list[str]:
        """What was assumed about the mask's values."""
        if self.drawn or self.threshold is not None:
            return []
        firsts = self.fields[: len(self._mask_channels())]
        if self.area is None and not self.options.invert:
            check_no_frame(next(self._samples(firsts[0])))
        return [*dict.fromkeys(note for field in firsts for note in self.coding(field).notes)]

    def keywords(self, field: Field) -> dict[str, Any]:
        """The settings of `demarcate.split` that do not depend on pixels."""
        options = self.options
        return options.dividing() | {
            "count": options.given_count(),
            "spacing": self.source.calibration.spacing(field.ndim),
            "rule": options.rule,
            "holes": options.holes,
            "sampling": options.sampling,
            "fusion": "none" if options.fusion == "channels" else options.fusion,
        }

    def split(self, field: Field) -> Objects:
        """The objects of one field."""
        channels = field.channels(self.source)
        mask = self.mask(channels, field)
        guide, measured = self.intensities(channels, field, mask.from_grey)
        objects = split(
            mask.pixels,
            invert=mask.invert,
            seeds=seed_points(self.request, field),
            image=guide,
            channel_axis=None if guide is None else 0,
            use_image=not self.options.shape_only,
            model=self.options.model,
            channel_masks=self.other_masks(channels, field),
            **self.keywords(field),
        )
        return replace(objects, image=measured, notes=(*mask.notes, *objects.notes))

    def mask(self, channels: np.ndarray, field: Field, box: Box | None = None) -> Mask:
        """What to split: drawn clumps, else what the threshold marks, else the stored values."""
        whole_colour = self.source.rgb and self.options.channel is None
        stored = self._stored(channels, field)
        invert = self.options.invert
        if self.drawn:
            return Mask(self._drawn_clumps(field, box), from_grey=not is_mask(stored))
        if self.threshold is not None:
            values = channels.mean(axis=0) if whole_colour else stored
            low, high = self.threshold
            inside = (
                (values < low) | (values > high) if invert else (values >= low) & (values <= high)
            )
            return Mask(
                inside if self.area is None else inside & self.area, from_grey=not is_mask(stored)
            )
        if self.area is None:
            return Mask(self.coding(field).apply(stored), invert)
        if is_mask(stored):
            return Mask(as_regions(self.coding(field).apply(stored), invert) * self.area)
        note = "The image is grey and has no threshold, so the selection was taken as the clump."
        return Mask(np.broadcast_to(self.area, stored.shape), from_grey=True, notes=(note,))

    def intensities(
        self, channels: np.ndarray, field: Field, from_grey: bool, box: Box | None = None
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The channels that help to find K, and those that are measured."""
        if "image" in self.request.images:
            image = field.channels(self.request.images["image"], box)
            return image, image
        if from_grey:
            return channels if self.source.rgb else channels[field.c : field.c + 1], channels
        beside_others = len(channels) > 1 and self.options.channel is not None
        return None, channels if beside_others else None

    def other_masks(self, channels: np.ndarray, field: Field) -> list[np.ndarray] | None:
        """The masks of the other channels, where they are to be fused."""
        if self.options.fusion != "channels":
            return None
        if len(channels) < 2:
            raise InputError("Fusion of channels needs a mask with two channels or more.")
        others = (field._replace(c=c) for c in range(len(channels)) if c != field.c)
        return [as_regions(*self.mask(channels, other)[:2]) for other in others]

    def _drawn_clumps(self, field: Field, box: Box | None) -> np.ndarray:
        if "clumps" in self.request.images:
            return marks_image(self.request, "clumps", field, box)
        return clump_labels(self.request.marks["clumps"], self.source, field, box)
