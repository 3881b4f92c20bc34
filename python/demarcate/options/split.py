"""The options of `demarcate split` and Split Touching Objects."""

import re
from typing import Literal, Self

from pydantic import field_validator, model_validator

from demarcate.core.limits import MAX_CHANNELS, MAX_COUNT
from demarcate.options.base import option
from demarcate.options.objects import ObjectOptions


class SplitOptions(ObjectOptions):
    count: int | None = option(
        None,
        "Objects in each clump",
        "The same number for every clump. Left out, it is found for each.",
        ge=1,
        le=MAX_COUNT,
    )
    counts: str | None = option(
        None,
        "Objects, clump by clump",
        "The number of objects in each clump, in the table's order (2,1,3), or in some (4:2,17:3).",
        advanced=True,
    )
    seeds: str | None = option(
        None,
        "Seed points",
        "Point ROIs, or an image of dots. A clump gets one object for each of its seeds.",
        role="marks",
    )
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
    rule: Literal["learned", "aic", "bic", "gap"] = option(
        "learned",
        "Rule for the number",
        "How the number of objects is found where none is given.",
        advanced=True,
    )
    fusion: Literal["none", "channels", "gradient", "hough"] = option(
        "none",
        "Fusion",
        "Add to the distance map: the other mask channels', the image's edges, or its circles.",
        advanced=True,
    )
    holes: Literal["auto", "background"] = option(
        "auto",
        "Holes",
        "Look past holes inside a cell, or treat every hole as a gap between cells.",
        advanced=True,
    )
    sampling: Literal["stride", "scaled", "rejection", "none"] = option(
        "stride", "Sampling", "How a large clump is thinned out for the fit.", advanced=True
    )

    @field_validator("counts")
    @classmethod
    def _check_counts(cls, text: str | None) -> str | None:
        if text is not None:
            _parse_counts(text)
        return text

    @model_validator(mode="after")
    def _one_source_of_k(self) -> Self:
        if sum(value is not None for value in (self.count, self.counts, self.seeds)) > 1:
            raise ValueError("Give only one of the options 'count', 'counts' and 'seeds'.")
        return self

    def given_count(self) -> int | list[int] | dict[int, int] | None:
        """K in the form that `demarcate.split` takes."""
        return self.count if self.counts is None else _parse_counts(self.counts)


def _parse_counts(text: str) -> list[int] | dict[int, int]:
    items = re.findall(r"[^,;\s]+", re.sub(r"\s*:\s*", ":", text))
    if items and all(re.fullmatch(r"\d+", item) for item in items):
        return [int(item) for item in items]
    if items and all(re.fullmatch(r"\d+:\d+", item) for item in items):
        return {int(clump): int(k) for clump, k in (item.split(":") for item in items)}
    raise ValueError("Write whole numbers as in 2,1,3, or clump:number pairs as in 4:2,17:3")
