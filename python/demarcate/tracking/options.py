"""The options of `demarcate track` and Track Cells."""

from typing import Literal

from demarcate.core.options import Channel, like, option
from demarcate.measuring.options import MeasuringOptions
from demarcate.segmentation.options import Device, Find, SegmentOptions
from demarcate.splitting.options import ObjectOptions

Slices = Literal["auto", "time", "depth"]
MovieKind = Literal["auto", "masks", "labels", "raw"]


class TrackOptions(MeasuringOptions):
    image: str | None = option(
        None,
        "Intensity movie",
        "The movie behind the masks: it helps to split, and every channel is measured.",
        role="image",
    )
    channel: Channel = option(
        None,
        "Channel",
        "The one that shows the cells, by name or from 1. Left out, the mask, or else the nuclei.",
        needs="channels",
        picks="channel",
        unset="the one shown",
    )
    slices: Slices = option(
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
    )
    min_frames: int = option(
        1, "Shortest track", "Drop the tracks that are seen in fewer frames.", unit="frames", ge=1
    )
    diameter: float | None = like(ObjectOptions, "diameter")
    min_size: float = like(ObjectOptions, "min_size")
    splitting: float = option(
        0.0,
        "Split less or more",
        "From -1 (split less) to 1 (split more), in the first look at each frame.",
        advanced=True,
        ge=-1,
        le=1,
    )
    kind: MovieKind = option(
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
    find: Find = like(SegmentOptions, "find", advanced=True)
    model: str | None = option(
        None,
        "Model",
        "Segments raw images: one from Train on My Cells, or the word fast.",
        role="file",
        words=("fast",),
        advanced=True,
    )
    device: Device = like(SegmentOptions, "device")
    threshold: float | None = option(
        None, "Threshold", "Make the masks from grey images: this value and above.", advanced=True
    )
    invert: bool = option(
        False, "Invert", "Cells are the zeros, or the values outside the threshold.", advanced=True
    )
    plot: str = option(
        "speed", "Measurement to plot", "The table's column to plot over time.", advanced=True
    )
    seed: int = like(ObjectOptions, "seed")
