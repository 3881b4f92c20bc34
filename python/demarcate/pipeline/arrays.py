"""Split a mask that is an array."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.fields import Field
from demarcate.core.image import Calibration, Image
from demarcate.measuring.objects import Objects
from demarcate.options.objects import ObjectOptions
from demarcate.options.split import SplitOptions
from demarcate.pipeline.finishing import in_memory
from demarcate.pipeline.job import Mask, MaskJob
from demarcate.pipeline.split import split
from demarcate.pipeline.tiles import slices
from demarcate.segmentation.model import Model, as_model
from demarcate.splitting.given import Count, seed_pixels
from demarcate.splitting.guide import Guide

AnyOptions = TypeVar("AnyOptions", bound=ObjectOptions)

_DEFAULTS = SplitOptions()


def split_array(
    mask: np.ndarray,
    spacing: tuple[float, ...],
    options: SplitOptions = _DEFAULTS,
    *,
    count: Count = None,
    seeds: ArrayLike | None = None,
    image: np.ndarray | None = None,
    model: Model | None = None,
    channel_masks: Sequence[np.ndarray] = (),
) -> Objects:
    """The objects of a mask or label image whose background is 0, or of its inverse.

    `image` has its channels first. It guides the splitting, and is not kept for measuring.
    """
    if mask.ndim == 3 and len(mask) == 1:  # a volume of one slice is a plane
        plane = split_array(
            mask[0],
            spacing[1:],
            for_one_slice(options, spacing),
            count=count,
            seeds=None if seeds is None else seed_pixels(seeds, mask.shape)[:, 1:],
            image=None if image is None else image[:, 0],
            model=model,
            channel_masks=[each[0] for each in channel_masks],
        )
        return as_one_slice(plane, spacing)
    job = _ArrayJob(mask, spacing, options, image, model, channel_masks)
    job.count, job.seeds = count, lambda field: seeds
    return in_memory(split, job, Field(0, None if mask.ndim == 3 else 0, 0))


def for_one_slice(options: AnyOptions, spacing: tuple[float, ...]) -> AnyOptions:
    """The options for the plane that stands in for a volume of one slice."""
    return options.model_copy(update={"min_size": options.min_size / spacing[0]})


def as_one_slice(plane: Objects, spacing: tuple[float, ...]) -> Objects:
    image = None if plane.image is None else plane.image[:, None]
    return replace(plane, labels=plane.labels[None], spacing=spacing, image=image, fitted=None)


class _ArrayJob(MaskJob):
    options: SplitOptions

    def __init__(
        self,
        mask: np.ndarray,
        spacing: tuple[float, ...],
        options: SplitOptions,
        channels: np.ndarray | None,
        model: Model | None,
        others: Sequence[np.ndarray],
    ) -> None:
        z, y, x = (1.0, *spacing)[-3:]
        pixels = (mask if mask.ndim == 3 else mask[None])[None, :, None]
        self.image, self.options = Image(pixels, calibration=Calibration(z, y, x)), options
        self.pixels, self.channels, self.model, self.others = mask, channels, model, others

    def mask(self, field: Field, box: np.ndarray) -> Mask:
        return Mask(self.pixels[slices(box, ndim=field.ndim)], self.options.invert)

    def guide(self, field: Field, grey: bool) -> Guide | None:
        if self.channels is None or self.options.shape_only:
            return None
        return Guide.of(self.channels, as_model(self.model), self.settings(field))

    def fused_image(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray | None:
        return None if self.channels is None else self.channels[:, *slices(box, ndim=field.ndim)]

    @property
    def fuses_masks(self) -> bool:
        return bool(self.others)

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        return [mask[slices(box, ndim=field.ndim)] for mask in self.others]
