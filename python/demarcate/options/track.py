"""The options of `demarcate track` and Track Cells."""

from typing import Literal

from demarcate.core.limits import MAX_CHANNELS
from demarcate.options.base import option
from demarcate.options.measuring import MeasuringOptions


class TrackOptions(MeasuringOptions):
    image: str | None = option(
        None,
        "Intensity movie",
        "The movie behind the masks: it helps to split, and every channel is measured.",
        role="image",
    )
    channel: int | None = option(
        None,
        "Channel",
        "The channel, from 1, that shows the cells. Needed if there are several.",
        needs="channels",
        picks="channel",
        unset="choose one",
        ge=1,
        le=MAX_CHANNELS,
    )
    slices: Literal["auto", "time", "depth"] = option(
        "auto",
        "Slices are",
        "In a stack without frames. 'auto' takes them as time unless they have a spacing.",
        needs="slices",
    )
    max_gap: int = option(
        2,
        "Longest gap",
        "A cell that vanishes for up to this long keeps its label.",
        unit="frames",
        ge=0,
        le=20,
    )
    min_frames: int = option(
        1, "Shortest track", "Drop the tracks that are seen in fewer frames.", unit="frames", ge=1
    )
    diameter: float | None = option(
        None,
        "Expected diameter",
        "The typical cell's diameter. Left out, it is taken from the movie.",
        unit="calibrated length",
        ge=1e-12,
        le=1e12,
    )
    min_size: float = option(
        0.0, "Smallest object", "Drop smaller objects.", unit="calibrated area or volume", ge=0
    )
    splitting: float = option(
        0.0,
        "Split less or more",
        "From -1 (split less) to 1 (split more), in the first look at each frame.",
        advanced=True,
        ge=-1,
        le=1,
    )
    kind: Literal["auto", "masks", "labels", "raw"] = option(
        "auto",
        "The movie holds",
        "Masks, label images or raw images. 'auto' tells them apart.",
        advanced=True,
    )
    split_labels: bool = option(
        False,
        "Split labelled objects",
        "Split the objects of label images too. Otherwise they are kept pixel for pixel.",
        advanced=True,
    )
    model: str | None = option(
        None,
        "Model",
        "The model that segments raw images. Left out, the one that ships.",
        role="file",
        advanced=True,
    )
    threshold: float | None = option(
        None, "Threshold", "Make the masks from grey images: this value and above.", advanced=True
    )
    invert: bool = option(
        False, "Invert", "Cells are the zeros, or the values outside the threshold.", advanced=True
    )
    plot: str = option(
        "speed", "Measurement to plot", "The table's column to plot over time.", advanced=True
    )
    seed: int = option(0, "Random seed", "Seeds the fit's random starts.", advanced=True, ge=0)
