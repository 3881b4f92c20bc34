"""The options of `demarcate measure` and Measure Objects."""

from demarcate.options.base import like, option
from demarcate.options.measuring import MeasuringOptions
from demarcate.options.objects import STACKS, Stack


class MeasureOptions(MeasuringOptions):
    shape: bool = like(MeasuringOptions, "shape", True, advanced=False)
    ring: float | None = like(MeasuringOptions, "ring", advanced=False)
    cells: int | None = like(MeasuringOptions, "cells", advanced=False)
    spots: int | None = like(MeasuringOptions, "spots", advanced=False)
    positive: str | None = like(MeasuringOptions, "positive", advanced=False)
    cutoff: float | None = like(MeasuringOptions, "cutoff", advanced=False)
    by_region: str | None = like(MeasuringOptions, "by_region", advanced=False)
    objects: str | None = option(
        None,
        "Objects",
        "ROIs or labels that lie on the input. Left out, they are those of the input's overlay, "
        "or the input itself is labels.",
        role="marks",
        cells=True,
    )
    image: str | None = option(
        None, "Intensity image", "The image to measure, if that is not the input.", role="image"
    )
    stack: Stack = option(
        "volume",
        "Treat a stack as",
        "Labels are 3-D objects, or each slice has its own.",
        needs="slices",
        captions=STACKS,
        advanced=True,
    )
