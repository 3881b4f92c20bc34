"""The options of `demarcate train` and Train on My Cells."""

import re

from pydantic import field_validator

from demarcate.core.options import Options, Stack, like, option
from demarcate.segmentation.options import Find, SegmentOptions
from demarcate.splitting.options import ObjectOptions


class TrainOptions(Options):
    basic = "labels within complete model out"

    labels: str | None = option(
        None,
        "Outlined cells",
        "ROIs or label images. Left out, the outlines in each image's overlay.",
        role="marks",
        cells=True,
        unset="the overlay",
    )
    within: str | None = option(
        None,
        "Complete within",
        "ROIs or a mask of where every cell is outlined. Left out, the selection, or everywhere.",
        role="marks",
        unset="selection, or all",
    )
    complete: bool = option(
        False,
        "Unoutlined cells are unwanted",
        "Learn all that has no outline as background, even where the model is sure of many cells.",
    )
    find: Find = like(SegmentOptions, "find")
    model: str | None = like(
        SegmentOptions, "model", "Start from", "Yours, or else the general one."
    )
    out: str | None = option(
        None,
        "Save model as",
        "The new model's file. Left out in ImageJ, it goes to 'Demarcate models' in your home.",
        role="new file",
    )
    channels: str | None = option(
        None,
        "Channels",
        "One to three, from 1, to look at together, as in 2,1: the nuclei last. Left out, all.",
        needs="channels",
    )
    stack: Stack = like(
        ObjectOptions, "stack", help="3-D cells, or slices that are separate images."
    )
    steps: int | None = option(
        None,
        "Training steps",
        "Left out, as many as take about a minute. Thousands of cells may repay more.",
        ge=1,
        le=100_000,
    )
    seed: int = option(0, "Random seed", "Chooses the crops that are learned from.", ge=0)

    @field_validator("channels")
    @classmethod
    def _check_channels(cls, text: str | None) -> str | None:
        if text is not None and not re.fullmatch(r"\s*[1-9]\d{0,3}([,;\s]+[1-9]\d{0,3})*\s*", text):
            raise ValueError("Write channel numbers from 1, as in 1,3")
        return text

    def channel_indices(self) -> list[int] | None:
        """From 0."""
        return [int(number) - 1 for number in re.findall(r"\d+", self.channels or "")] or None
