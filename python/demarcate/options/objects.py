"""The options of every command that ends in separate objects."""

from typing import Any, Literal

from demarcate.options.base import option
from demarcate.options.measuring import MeasuringOptions

Stack = Literal["volume", "slices"]
STACKS = {"volume": "a 3-D volume", "slices": "separate slices"}


class ObjectOptions(MeasuringOptions):
    """How clumps are divided, which objects are kept, and what else is drawn."""

    diameter: float | None = option(
        None,
        "Expected diameter",
        "The typical object's diameter. Left out, it is taken from the image.",
        unit="calibrated length",
        ge=1e-12,
        le=1e12,
    )
    splitting: float = option(
        0.0, "Split less or more", "From -1 (split less) to 1 (split more).", ge=-1, le=1
    )
    stack: Stack = option(
        "volume",
        "Treat a stack as",
        "Find 3-D objects, or work on each slice by itself.",
        needs="slices",
        captions=STACKS,
    )
    min_size: float = option(
        0.0, "Smallest object", "Drop smaller objects.", unit="calibrated area or volume", ge=0
    )
    exclude_border: bool = option(
        False, "Exclude on edges", "Drop objects that touch the image's border."
    )
    ellipses: bool = option(False, "Ellipses", "Also give each object's fitted ellipse as a ROI.")
    cut_mask: bool = option(
        False, "Cut mask", "Also give a binary mask with gaps, for Analyze Particles."
    )
    method: Literal["auto", "pr"] = option(
        "auto",
        "Method",
        "How boundaries are drawn: 'pr' is pixel replication as published.",
        captions={"pr": "pixel replication"},
        advanced=True,
    )
    seed: int = option(0, "Random seed", "Seeds the fit's random starts.", advanced=True, ge=0)

    def dividing(self) -> dict[str, Any]:
        """The keywords that `demarcate.split` and `demarcate.segment` both take."""
        names = {"diameter", "splitting", "min_size", "exclude_border", "method", "seed"}
        return self.model_dump(include=names)
