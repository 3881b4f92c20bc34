"""The split command: decide what the mask is, and what lies behind it."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, Executor
from demarcate.core.fields import Field, check_channel, list_fields
from demarcate.core.grid import Grid, extent, read
from demarcate.core.image import Calibration, Image
from demarcate.inputs.background import check_no_frame, check_upright
from demarcate.inputs.marks import clump_labels, marked
from demarcate.inputs.mask_image import MaskImage
from demarcate.inputs.masks import as_regions, threshold_range
from demarcate.inputs.request import Request
from demarcate.models.model import Model, as_model
from demarcate.objects.assembly import Partition
from demarcate.objects.store import Facts, Objects, Specimen
from demarcate.splitting.guide import Guide
from demarcate.splitting.job import Divided, MaskJob, find_objects
from demarcate.splitting.options import SplitOptions
from demarcate.splitting.steps import split

_SELECTED = "The image is grey and has no threshold, so the selection was taken as the clump."


def run(request: Request, options: SplitOptions, chunks: Chunks | None = None) -> Objects:
    """Split the touching objects of `request.image`."""
    return find_objects(partial(SplitJob, options=options), request, chunks)


def split_mask(mask: np.ndarray, spacing: Sequence[float], **values: Any) -> Partition:
    """The objects of a plane or volume that is at hand, with any `count` or `seeds`."""
    pixels = mask.reshape(1, -1, 1, *mask.shape[-2:])
    z, y, x = (1.0, *spacing)[-3:]
    image = Image(pixels, calibration=Calibration(z, y, x))
    job = SplitJob(Request(image, values=values), SplitOptions())
    labels, known = job.partition(job.fields[0])[0]
    return Partition(labels.reshape(mask.shape), known)


class SplitJob(MaskJob):
    """One request's masks and intensities."""

    options: SplitOptions

    def __init__(self, request: Request, options: SplitOptions) -> None:
        super().__init__(request, options)
        given = request.values.get("threshold", options.threshold)
        self.threshold = request.threshold if given is None else threshold_range(given)
        self.drawn = "clumps" in request.marks or "clumps" in request.images
        self.fields = list_fields(self.image, options.stack, self._mask_channels())
        self.source = MaskImage(self.image, self.fields, self.image.rgb and options.channel is None)
        marked_out = self.drawn or self.threshold is not None or self.area is not None
        channels = self._mask_channels() if marked_out else []
        self.grey = any(map(self.source.is_grey, channels))
        """Whether the input holds intensities, in which a threshold or ROIs mark the clumps."""
        beside_others = self.image.channels > 1 and options.channel is not None
        self.specimen = Specimen.of(request, self.grey or beside_others, options.measures())
        self._doubts: list[str] = []

    def _mask_channels(self) -> list[int]:
        if self.options.channel is not None:
            return [check_channel(self.options.channel, self.image)]
        if self.image.rgb:
            return [0]
        if self.request.threshold is not None or self.drawn:
            return [self.request.channel or 0]
        return [0] if self.options.fusion == "channels" else list(range(self.image.channels))

    @property
    def _is_mask(self) -> bool:
        """Whether the stored values are the mask."""
        return not (self.drawn or self.grey) and self.threshold is None

    @property
    def is_guided(self) -> bool:
        return not self.options.shape_only and (self.grey or "image" in self.request.images)

    def check(self) -> None:
        super().check()
        if self.fuses_masks and self.image.channels < 2:
            raise InputError("Fusion of channels needs a mask with two channels or more.")
        framed = self._is_mask and self.area is None and not self.options.invert
        if framed and self.image.pixels.dtype != bool:
            check_no_frame(next(self.source.samples(self.fields[0].c)))
        # A threshold on a binary image says which value the objects have.
        if not self.drawn and (self.grey or self.threshold is None):
            for boxes in map(self.source.sample_boxes, self._mask_channels()):
                masks = (self.mask(*place) for place in boxes)
                if self.options.invert:
                    next(masks)  # it refuses labels, of which a small tile may show only one
                else:
                    self._doubts += check_upright(masks)

    def divide(self, executor: Executor[Any], grid: Grid) -> Divided:
        return split(executor, grid)

    def about(self, qualities: Sequence[float | None]) -> tuple[Facts, list[str]]:
        """The channel, if one of several was chosen, and what was assumed about the values."""
        channel, *others = self._mask_channels()
        facts: dict[str, Any] = {"model": self.model.name} if self.is_guided else {}
        if not others and self.image.channels > 1 and not self.source.colours:
            facts["channel"] = channel + 1
        if self.grey and not self.drawn and self.threshold is None:
            return facts, [_SELECTED]
        return facts, [*(self.source.notes if self._is_mask else []), *self._doubts[:1]]

    def mask(self, field: Field, box: np.ndarray) -> np.ndarray:
        """What to split: drawn clumps, else what the threshold marks, else the stored values."""
        invert, area = self.options.invert, self.area and self.area(field, box)
        if "clumps" in self.request.images:
            return marked(self.request.images["clumps"], self.image, "clumps", field, box)
        if self.drawn:
            return clump_labels(self.request.marks["clumps"], self.image, field, box)
        if self.threshold is not None:
            inside = self.source.thresholded(field, box, self.threshold, invert)
        elif self.grey:
            inside = np.ones(extent(box)[-field.ndim :], bool)
        else:
            inside = self.source.values(field, box)
            inside = as_regions(inside, invert) if invert or self.area else inside
        return inside if area is None else inside * area

    def guide(self, field: Field) -> Guide:
        if not self.is_guided:
            return super().guide(field)
        channel = self.intensity_channel(field)
        return Guide(self.specimen.image, field, self.settings(field), self.model, channel)

    def fused_image(self, field: Field, box: np.ndarray) -> np.ndarray | None:
        if not (self.grey or "image" in self.request.images):
            return None
        return read(self.specimen.image, field, box, self.intensity_channel(field))

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        others = (field._replace(c=c) for c in range(self.image.channels) if c != field.c)
        return [as_regions(self.mask(other, box)) for other in others]

    def intensity_channel(self, field: Field) -> int | None:
        """The one that shows the mask's objects, or None for any."""
        return None if "image" in self.request.images or self.image.rgb else field.c

    @cached_property
    def model(self) -> Model:
        return as_model(self.request.values.get("model", self.options.model))
