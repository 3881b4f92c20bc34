"""The split command: decide what the mask is, and what lies behind it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.dividing import RequestJob, run_in_memory
from demarcate.commands.marks import clump_labels, marks_image, seeds_of, selected_area
from demarcate.core.errors import InputError
from demarcate.core.fields import Field, check_channel, list_fields, with_calibration_of
from demarcate.objects.coding import Coding, check_no_frame, find_coding
from demarcate.objects.masks import as_regions, colour_name, is_mask, packed
from demarcate.options.split import SplitOptions
from demarcate.pipeline.job import Mask
from demarcate.pipeline.split import split
from demarcate.pipeline.tiles import read, slices
from demarcate.segmentation.model import Model, as_model
from demarcate.splitting.guide import Guide

_SAMPLE_PIXELS = 2**22
_MOST_SAMPLES = 64
_SELECTED = "The image is grey and has no threshold, so the selection was taken as the clump."


def run(request: Request, options: SplitOptions) -> Outcome:
    """Split the touching objects of `request.image`."""
    return run_in_memory(SplitJob(request, options))


class SplitJob(RequestJob):
    """One request's masks and intensities."""

    options: SplitOptions

    def __init__(self, request: Request, options: SplitOptions) -> None:
        self.request, self.options, self.steps = request, options, split
        self.image = with_calibration_of(request.image, request.images.get("image"))
        self.count, self.seeds = options.given_count(), seeds_of(request)
        self.threshold = request.threshold
        if options.threshold is not None:
            self.threshold = (options.threshold, math.inf)
        self.drawn = "clumps" in request.marks or "clumps" in request.images
        self.area = selected_area(request)
        self.fields = list_fields(self.image, options.stack, self._mask_channels())
        self._codings: dict[int, Coding] = {}

    def _mask_channels(self) -> list[int]:
        if self.options.channel is not None:
            return [check_channel(self.options.channel, self.image)]
        if self.image.rgb:
            return [0]
        if self.request.threshold is not None or self.drawn:
            return [self.request.channel or 0]
        return [0] if self.options.fusion == "channels" else list(range(self.image.channels))

    def coding(self, field: Field) -> Coding:
        """Which values of the field's channel are background, the same in all frames and chunks."""
        if field.c not in self._codings:
            samples = islice(self._samples(field), _MOST_SAMPLES)
            name = colour_name if self.image.rgb else "{:g}".format
            self._codings[field.c] = find_coding(samples, name)
        return self._codings[field.c]

    def _samples(self, like: Field) -> Iterator[np.ndarray]:
        """The channel's fields or, if they are large, boxes from them."""
        shape = [side.stop for side in like.whole(self.image)]
        side = round(_SAMPLE_PIXELS ** (1 / like.ndim))
        spans = [
            [(start, start + side) for start in (n // 2 - side // 2, 0, n - side)]
            if n > side and math.prod(shape) > _SAMPLE_PIXELS
            else [(0, n)]
            for n in (1, *shape)[-3:]
        ]
        for field in (f._replace(c=like.c) for f in self.fields if f.c == self.fields[0].c):
            for box in product(*spans):
                yield _one_value(self._shown(field, np.array(box)))

    def _shown(self, field: Field, box: np.ndarray) -> np.ndarray:
        """The mask's channel, or the three colours."""
        colours = self.image.rgb and self.options.channel is None
        return read(self.image, field, box, None if colours else field.c)

    @property
    def _coded(self) -> bool:
        """Whether the stored values are the mask."""
        return not self.drawn and self.threshold is None

    def check(self) -> None:
        super().check()
        if self.fuses_masks and self.image.channels < 2:
            raise InputError("Fusion of channels needs a mask with two channels or more.")
        if self._coded and self.area is None and not self.options.invert:
            check_no_frame(next(self._samples(self.fields[0])))

    def about(self, qualities: Sequence[float | None]) -> tuple[Mapping[str, Any], list[str]]:
        """The channel, if one of several was chosen, and what was assumed about the values."""
        firsts = self.fields[: len(self._mask_channels())]
        chosen = len(firsts) == 1 < self.image.channels and not self.image.rgb
        notes = [note for field in firsts if self._coded for note in self.coding(field).notes]
        return {"channel": firsts[0].c + 1} if chosen else {}, [*dict.fromkeys(notes)]

    def mask(self, field: Field, box: np.ndarray) -> Mask:
        """What to split: drawn clumps, else what the threshold marks, else the stored values."""
        shown, invert = self._shown(field, box), self.options.invert
        stored, area = _one_value(shown), self.area
        area = None if area is None else area[slices(box, ndim=2)]
        if self._coded and area is None:
            return Mask(self.coding(field).apply(stored), invert)
        grey = int(np.count_nonzero(stored)) * (-1 if is_mask(stored) else 1)
        if self.drawn:
            return Mask(self._drawn_clumps(field, box), grey=grey)
        if self.threshold is not None:
            values, (low, high) = stored if len(shown) == 1 else shown.mean(axis=0), self.threshold
            inside = (
                (values < low) | (values > high) if invert else (values >= low) & (values <= high)
            )
            return Mask(inside if area is None else inside & area, grey=grey)
        assert area is not None
        if grey > 0:
            return Mask(np.broadcast_to(area, stored.shape), grey=grey, notes=(_SELECTED,))
        return Mask(as_regions(self.coding(field).apply(stored), invert) * area)

    def _drawn_clumps(self, field: Field, box: np.ndarray) -> np.ndarray:
        window = slices(box, ndim=field.ndim)
        if "clumps" in self.request.images:
            return marks_image(self.request, "clumps", field, window)
        return clump_labels(self.request.marks["clumps"], self.image, field, window)

    def guide(self, field: Field, grey: bool) -> Guide | None:
        if self.options.shape_only or not self._has_intensities(grey):
            return None
        channel = self._intensity_channel(field)
        return Guide(self.backdrop, field, channel, self._model, self.settings(field))

    def measured(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray | None:
        beside_others = self.image.channels > 1 and self.options.channel is not None
        wanted = self._has_intensities(grey) or beside_others
        return read(self.backdrop, field, box) if wanted else None

    def fused_image(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray | None:
        if not self._has_intensities(grey):
            return None
        return read(self.backdrop, field, box, self._intensity_channel(field))

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        others = (field._replace(c=c) for c in range(self.image.channels) if c != field.c)
        return [as_regions(*self.mask(other, box)[:2]) for other in others]

    def _has_intensities(self, grey: bool) -> bool:
        return grey or "image" in self.request.images

    def _intensity_channel(self, field: Field) -> int | None:
        """The one that shows the mask's objects, or None for any."""
        return None if "image" in self.request.images or self.image.rgb else field.c

    @cached_property
    def _model(self) -> Model:
        return as_model(self.options.model)


def _one_value(shown: np.ndarray) -> np.ndarray:
    """For each pixel of one channel or of three colours."""
    return shown[0] if len(shown) == 1 else packed(shown)
