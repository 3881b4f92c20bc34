"""The options of `demarcate split`, and those that it shares with `segment`."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from pydantic import field_validator, model_validator

from demarcate.core.limits import MAX_COUNT
from demarcate.core.options import Channel, Stack, like, option
from demarcate.measuring.options import MeasureOptions, MeasuringOptions

Method = Literal["auto", "pr"]
Fusion = Literal["none", "channels", "gradient", "hough"]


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
    stack: Stack = like(MeasureOptions, "stack", help="Find 3-D objects, or work slice by slice.")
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
    method: Method = option(
        "auto",
        "Method",
        "How boundaries are drawn: 'pr' is pixel replication as published.",
        captions={"pr": "pixel replication"},
    )
    fusion: Fusion = option(
        "none",
        "Fusion",
        "Add to the distance map: the objects of the other channels, the edges, or the circles.",
    )
    seed: int = option(0, "Random seed", "Seeds the fit's random starts.", ge=0)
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
    )
    seeds: str | None = option(
        None,
        "Seed points",
        "Point ROIs, or an image of dots. A clump gets one object for each of its seeds.",
        role="marks",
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


CountRule = Literal["learned", "aic", "bic", "gap"]
Holes = Literal["auto", "background"]
Sampling = Literal["stride", "scaled", "rejection", "none"]


class SplitOptions(ObjectOptions):
    basic = "diameter splitting stack min_size exclude_border count seeds clumps image invert"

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
        None, "Threshold", "Make the mask from a grey image: this value and above."
    )
    channel: Channel = option(
        None,
        "Mask channel",
        "The one channel to split, by name or from 1. Left out, each channel is split by itself.",
        needs="channels",
        picks="channel",
        unset="each by itself",
    )
    shape_only: bool = option(
        False, "Shape only", "Measure intensities, but count the objects without them."
    )
    model: str | None = option(
        None,
        "Model",
        "Divides clumps by the intensity image: one from Train on My Cells, or the word fast.",
        role="file",
        words=("fast",),
    )
    rule: CountRule = option(
        "learned", "Rule for the number", "How the number of objects is found where none is given."
    )
    holes: Holes = option(
        "auto",
        "Holes",
        "Look past holes inside a cell, or treat every hole as a gap between cells.",
    )
    sampling: Sampling = option(
        "stride", "Sampling", "How a large clump is thinned out for the fit."
    )


_DEFAULTS = SplitOptions()


@dataclass(frozen=True)
class Settings:
    """A pixel's size, and those of `SplitOptions` that decide how one clump is divided."""

    spacing: tuple[float, ...]
    method: Method = _DEFAULTS.method
    rule: CountRule = _DEFAULTS.rule
    diameter: float | None = _DEFAULTS.diameter
    splitting: float = _DEFAULTS.splitting
    sampling: Sampling = _DEFAULTS.sampling
    holes: Holes = _DEFAULTS.holes
    seed: int = _DEFAULTS.seed

    @classmethod
    def of(cls, options: ObjectOptions, spacing: tuple[float, ...]) -> "Settings":
        return cls(spacing, **{n: vars(options)[n] for n in vars(options).keys() & vars(cls)})

    @cached_property
    def sides(self) -> tuple[float, ...]:
        """A pixel's sides over its shortest, rounded so that the unit leaves no trace."""
        return tuple(float(f"{side / min(self.spacing):.6g}") for side in self.spacing)

    @property
    def radius(self) -> float | None:
        """Half the diameter in the pixel's shortest sides, rounded so that no unit shows."""
        return self.diameter and float(f"{self.diameter / 2 / min(self.spacing):.6g}")
