"""The options of every command that measures objects."""

import re
from typing import Self

from pydantic import model_validator

from demarcate.core.limits import MAX_CHANNELS
from demarcate.core.options import STACKS, Options, Stack, like, option
from demarcate.objects.measures import Measures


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
        "From 1: the objects are nuclei. Find their whole cells in this channel, and measure both.",
        picks="channel",
        advanced=True,
        ge=1,
        le=MAX_CHANNELS,
    )
    nuclei: int | None = option(
        None,
        "Nuclei channel",
        "From 1: the objects are whole cells. Find their nuclei in this channel, and measure both.",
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
    propose: bool = option(
        True,
        "Propose a cut-off",
        "Without 'cutoff', take one from the negative controls, or from between two groups.",
        advanced=True,
    )
    grades: str = option(
        Measures.grades,
        "DAB grades",
        "The optical densities at which the H-score's weak, moderate and strong grades begin.",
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
        "Taken off before ratios. Left out, it is measured around each cell in each channel.",
        advanced=True,
    )
    stains: str | None = option(
        None,
        "Stain colours",
        "For RGB: 'none', or nine numbers as in settings.json. Left out, they are estimated.",
        advanced=True,
    )

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.cutoff is not None and self.positive is None:
            raise ValueError("'cutoff' needs 'positive', the column that it applies to.")
        if self.cells is not None and self.nuclei is not None:
            raise ValueError(
                "Give 'cells' if the objects are nuclei, or 'nuclei' if they are cells."
            )
        numbers = re.fullmatch(",".join([r" *(\d*\.?\d+) *"] * 3), self.grades)
        if not numbers or not float(numbers[1]) < float(numbers[2]) < float(numbers[3]):
            raise ValueError(f"'grades' needs three rising numbers, such as {Measures.grades}.")
        return self

    def measures(self) -> Measures:
        """With channels counted from 0."""
        values = self.model_dump(include=set(Measures.__dataclass_fields__))
        return Measures(
            **values | {n: values[n] - 1 for n in ("cells", "nuclei", "spots") if values[n]}
        )


class MeasureOptions(MeasuringOptions):
    shape: bool = like(MeasuringOptions, "shape", True, advanced=False)
    ring: float | None = like(MeasuringOptions, "ring", advanced=False)
    cells: int | None = like(MeasuringOptions, "cells", advanced=False)
    nuclei: int | None = like(MeasuringOptions, "nuclei", advanced=False)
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
