"""The options of every command that measures objects."""

from dataclasses import dataclass
from typing import Self, TypedDict

from pydantic import model_validator

from demarcate.core.errors import InputError
from demarcate.core.limits import MAX_CHANNELS
from demarcate.options.base import Options, option


class MeasureKeywords(TypedDict, total=False):
    """The keywords of `demarcate.measure` that `split`, `segment` and `track` take too."""

    shape: bool
    ring: float | None
    cells: int | None
    spots: int | None
    background: float | None
    stains: str | None
    positive: str | None
    cutoff: float | None


@dataclass(frozen=True)
class Measures:
    """What is measured beyond size, position and brightness. Channels count from 0."""

    shape: bool = False
    ring: float | None = None
    cells: int | None = None
    spots: int | None = None
    background: float | None = None
    stains: str | None = None
    positive: str | None = None
    cutoff: float | None = None

    def check_channels(self, count: int) -> None:
        """Refuse a channel that an image with `count` of them lacks."""
        for name in ("cells", "spots"):
            channel = getattr(self, name)
            if channel is not None and not count:
                raise InputError(f"'{name}' needs intensities. Give them as 'image'.")
            if channel is not None and channel >= count:
                raise InputError(
                    f"'{name}' names channel c{channel + 1}, but the last is c{count}."
                )


class MeasuringOptions(Options):
    shape: bool = option(
        False,
        "Shape measurements",
        "Add perimeter or surface, circularity or sphericity, solidity, Feret diameters, "
        "'on_edge', and the distance to the nearest neighbour.",
        advanced=True,
    )
    ring: float | None = option(
        None,
        "Ring width",
        "Measure a ring around each object, and the ratio of object to ring.",
        unit="calibrated length",
        advanced=True,
        gt=0,
    )
    cells: int | None = option(
        None,
        "Cytoplasm channel",
        "From 1: grow each nucleus into a whole cell in this channel, and measure that too.",
        picks="channel",
        advanced=True,
        ge=1,
        le=MAX_CHANNELS,
    )
    spots: int | None = option(
        None,
        "Spots channel",
        "From 1: count each object's bright foci in this channel.",
        picks="channel",
        advanced=True,
        ge=1,
        le=MAX_CHANNELS,
    )
    positive: str | None = option(
        None,
        "Positive by column",
        "Call cells positive by this column of the table, such as mean_c2 or mean_dab.",
        picks="column",
        advanced=True,
    )
    cutoff: float | None = option(
        None,
        "Positive from",
        "The lowest positive value. Left out, one is proposed from the data, for the whole run.",
        picks="cutoff",
        advanced=True,
    )
    by_region: str | None = option(
        None,
        "Count by region",
        "Area ROIs, or labels such as those of classify: give counts and densities in each.",
        role="marks",
        advanced=True,
    )
    background: float | None = option(
        None,
        "Background level",
        "Taken off before ratios. Left out, it is measured in each image and channel.",
        advanced=True,
    )
    stains: str | None = option(
        None,
        "Stain colours",
        "For RGB: 'none', or nine numbers as in settings.json. Left out, they are estimated.",
        advanced=True,
    )

    @model_validator(mode="after")
    def _check_cutoff(self) -> Self:
        if self.cutoff is not None and self.positive is None:
            raise ValueError("'cutoff' needs 'positive', the column that it applies to.")
        return self

    def measures(self) -> Measures:
        """With channels counted from 0."""
        values = self.model_dump(include=set(Measures.__dataclass_fields__))
        return Measures(**values | {n: values[n] - 1 for n in ("cells", "spots") if values[n]})
