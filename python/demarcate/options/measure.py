"""The options of `demarcate measure` and Measure Objects."""

from typing import Literal

from demarcate.options.base import option
from demarcate.options.measuring import MeasuringOptions, in_front


class MeasureOptions(MeasuringOptions):
    shape: bool = in_front("shape", True)
    ring: float | None = in_front("ring")
    cells: int | None = in_front("cells")
    spots: int | None = in_front("spots")
    positive: str | None = in_front("positive")
    cutoff: float | None = in_front("cutoff")
    by_region: str | None = in_front("by_region")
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
    stack: Literal["volume", "slices"] = option(
        "volume",
        "Treat a stack as",
        "Labels are 3-D objects, or each slice has its own.",
        advanced=True,
    )
