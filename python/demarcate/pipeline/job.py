"""What the steps ask of their input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.options.objects import ObjectOptions
from demarcate.pipeline.executor import Job
from demarcate.splitting.given import Count
from demarcate.splitting.guide import Guide
from demarcate.splitting.settings import Settings

Seeds = Image | Callable[[Field], ArrayLike | None] | None
"""An image of dots, or a function that gives a field's rows of pixel coordinates."""


class Mask(NamedTuple):
    """A box of a mask or a label image. A label has the same value in every box."""

    pixels: np.ndarray
    invert: bool = False
    """It has yet to be inverted."""
    grey: int = 0
    """Pixels that speak for the input holding grey levels; negative if they speak against."""
    notes: tuple[str, ...] = ()


class MaskJob(Job):
    """A mask and what lies behind it, read one box at a time.

    In each method, `grey` says whether the field's `Mask`s together spoke for grey levels.
    """

    image: Image
    """It has the fields and the calibration."""
    options: ObjectOptions
    count: Count = None
    seeds: Seeds = None

    def settings(self, field: Field) -> Settings:
        return Settings.of(self.options, self.image.calibration.spacing(field.ndim))

    def mask(self, field: Field, box: np.ndarray) -> Mask:
        raise NotImplementedError

    def guide(self, field: Field, grey: bool) -> Guide | None:
        """The intensities in which the cell model looks."""
        return None

    def measured(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray | None:
        """The channels to measure."""
        return None

    def fused_image(self, field: Field, box: np.ndarray, grey: bool) -> np.ndarray | None:
        """The channels whose edges or circles are fused."""
        return None

    @property
    def fuses_masks(self) -> bool:
        return self.options.fusion == "channels"

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        """The masks whose distance maps are added, if it `fuses_masks`."""
        raise NotImplementedError
