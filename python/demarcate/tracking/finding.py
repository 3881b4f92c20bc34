"""Decide once what a movie holds, and find the objects of each frame as `split` or `segment` do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field, check_channel, list_fields
from demarcate.core.grid import read, whole_box
from demarcate.geometry.clumps import find_clumps
from demarcate.inputs.mask_image import MaskImage, mask_channels
from demarcate.inputs.masks import as_regions
from demarcate.inputs.request import Request
from demarcate.objects.assembly import Partition
from demarcate.objects.store import Facts, Specimen
from demarcate.segmentation.command import SegmentJob
from demarcate.segmentation.options import SegmentOptions
from demarcate.splitting.command import SplitJob
from demarcate.splitting.options import SplitOptions
from demarcate.tracking.detections import numbered
from demarcate.tracking.options import TrackOptions

_MOST_PATCHES = 2
"""With more separate patches than this for each value, the values are classes and not objects."""
_SHARED = {"diameter", "splitting", "min_size", "seed", "model"}


class FrameSegmenter:
    """Each frame's objects by themselves, and the intensities that help to link them."""

    def __init__(self, request: Request, options: TrackOptions) -> None:
        image, self.options = request.image, options
        fields = list_fields(image, "volume", [0])
        given = (request.threshold, options.threshold, request.values.get("threshold"))
        thresholded = any(threshold is not None for threshold in given)
        channel = _channel(request, options, fields, thresholded)
        self.channel = channel
        self.source = MaskImage(image, fields, image.rgb and channel is None)
        self.grey = options.kind == "raw" or (
            options.kind == "auto" and bool(self.source.is_grey(channel or 0))
        )
        shared = options.model_dump(include=_SHARED) | {
            "channel": None if channel is None else channel + 1
        }
        self.job: SegmentJob | SplitJob
        if self.grey and not thresholded:
            if options.invert:
                raise InputError(
                    "'invert' is for masks. In raw images, dark cells are found unaided."
                )
            shared |= options.model_dump(include={"find", "cells", "nuclei", "device"})
            self.job = SegmentJob(request, SegmentOptions.parse(shared))
        else:
            shared |= options.model_dump(include={"threshold", "invert"})
            self.job = SplitJob(request, SplitOptions.parse(shared))
        beside_masks = image.channels > 1 and not image.rgb
        specimen = Specimen.of(request, self.grey or beside_masks, options.measures())
        self.specimen = replace(specimen, model=self.job.specimen.model)
        self.keeps_labels = not (
            self.grey or thresholded or options.invert or options.split_labels
        ) and (options.kind == "labels" or self._looks_labelled())
        if not self.keeps_labels:
            self.job.check()

    def _values(self, field: Field) -> np.ndarray:
        read = self.source.stored if self.options.kind == "labels" else self.source.values
        return read(field, whole_box(self.job.image, field))

    def _looks_labelled(self) -> bool:
        """The first frame with two values decides: a lone labelled cell looks like a mask."""
        with suppress(InputError):
            for regions in map(as_regions, map(self._values, self.job.fields)):
                if regions.dtype != bool:
                    return len(find_clumps(regions)) <= _MOST_PATCHES * numbered(regions)[1]
        return False

    def find(self, field: Field) -> tuple[Partition, float | None]:
        """What one frame shows by itself, and the quality of that."""
        if self.keeps_labels:
            return self._kept(field), None
        partition, divided = self.job.partition(field)
        return partition, divided.qualities.get(field)

    def _kept(self, field: Field) -> Partition:
        """One object for each label, pixel for pixel."""
        regions, area = self._values(field), self.job.area
        whole = regions.dtype.kind in "iu" and 0 <= regions.min() <= regions.max() < 2**31
        # A frame that comes in patches, in a movie of labels, needs no closer look.
        steps = np.count_nonzero(regions[..., 1:] != regions[..., :-1])
        if not whole or (self.options.kind != "labels" and 2 * steps > np.count_nonzero(regions)):
            regions = as_regions(regions)
        voxel = np.prod(self.job.image.calibration.spacing(field.ndim))
        least = self.options.min_size / voxel * (1 - 1e-9)
        inside = regions if area is None else regions * area(field, whole_box(area.image, field))
        labels, count = numbered(inside, least)
        return Partition(labels, {"clump": np.arange(1, count + 1), "confidence": np.ones(count)})

    def about(self, qualities: Sequence[float | None]) -> tuple[Facts, list[str]]:
        """The movie's facts and notes."""
        facts, notes = ({}, []) if self.options.kind == "labels" else self.job.about(qualities)
        return ({} if self.channel is None else {"channel": self.channel + 1}) | dict(facts), notes

    def intensities(self, field: Field) -> np.ndarray | None:
        """Those that help to link."""
        image, box = self.specimen.image, whole_box(self.job.image, field)
        if "image" in self.job.request.images:
            return read(image, field, box)
        colours = image.rgb and self.channel is None
        return read(image, field, box, None if colours else field.c) if self.grey else None


def _channel(
    request: Request, options: TrackOptions, fields: Sequence[Field], thresholded: bool
) -> int | None:
    """From 0. None stands for the three colours, or leaves the choice to `segment`."""
    image = request.image
    if options.channel is not None:
        return check_channel(options.channel, image)
    if image.rgb or request.channel is not None or image.channels == 1:
        return None if image.rgb else request.channel or 0
    masks = [] if options.kind == "raw" else mask_channels(image, fields)
    if len(masks) > 1 or thresholded or not (masks or options.kind in ("auto", "raw")):
        raise InputError(
            f"The movie has {image.channels} channels. Say which shows the cells, with the option "
            "'channel'. If the channels are really time points, save them as frames."
        )
    return masks[0] if masks else None
