"""The options of `demarcate split` and Split Touching Objects."""

from typing import Literal

from demarcate.core.limits import MAX_CHANNELS
from demarcate.options.base import option
from demarcate.options.objects import ObjectOptions

Rule = Literal["learned", "aic", "bic", "gap"]
Holes = Literal["auto", "background"]
Sampling = Literal["stride", "scaled", "rejection", "none"]


class SplitOptions(ObjectOptions):
    clumps: str | None = option(
        None, "Clumps", "Area ROIs to split, in place of the mask.", role="marks"
    )
    image: str | None = option(
        None,
        "Intensity image",
        "The image behind the mask: its cells divide the clumps, and every channel is measured.",
        role="image",
    )
    invert: bool = option(
        False, "Invert", "Objects are the zeros, or the values outside the threshold."
    )
    threshold: float | None = option(
        None, "Threshold", "Make the mask from a grey image: this value and above.", advanced=True
    )
    channel: int | None = option(
        None,
        "Mask channel",
        "The one channel to split, from 1. Left out, each channel is split by itself.",
        needs="channels",
        picks="channel",
        unset="each by itself",
        advanced=True,
        ge=1,
        le=MAX_CHANNELS,
    )
    shape_only: bool = option(
        False,
        "Shape only",
        "Measure intensities, but count the objects without them.",
        advanced=True,
    )
    model: str | None = option(
        None,
        "Model",
        "Finds the cells of the intensity image: one from Train on My Cells, or the general one.",
        advanced=True,
        role="file",
    )
    rule: Rule = option(
        "learned",
        "Rule for the number",
        "How the number of objects is found where none is given.",
        advanced=True,
    )
    holes: Holes = option(
        "auto",
        "Holes",
        "Look past holes inside a cell, or treat every hole as a gap between cells.",
        advanced=True,
    )
    sampling: Sampling = option(
        "stride", "Sampling", "How a large clump is thinned out for the fit.", advanced=True
    )
