"""The options of `demarcate track` and Track Cells."""

from typing import Literal

from demarcate.core.options import Channel, like, option
from demarcate.measuring.options import MeasuringOptions
from demarcate.segmentation.options import Device, Find, SegmentOptions
from demarcate.splitting.options import ObjectOptions, SplitOptions

Slices = Literal["auto", "time", "depth"]
MovieKind = Literal["auto", "masks", "labels", "raw"]


class TrackOptions(MeasuringOptions):
    basic = "find channel cells nuclei image slices max_gap min_frames diameter min_size"

    image: str | None = option(
        None,
        "Intensity movie",
        "The movie behind the masks: it helps to split, and every channel is measured.",
        role="image",
    )
    channel: Channel = like(
        SegmentOptions,
        "channel",
        "Channel",
        "The one that shows the cells, by name or from 1. Left out, the mask, or else the nuclei.",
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
    splitting: float = like(ObjectOptions, "splitting")
    kind: MovieKind = option(
        "auto", "The movie holds", "Masks, label images or raw images. 'auto' tells them apart."
    )
    split_labels: bool = option(
        False,
        "Split labelled objects",
        "Split the objects of label images too. Otherwise they are kept pixel for pixel.",
    )
    find: Find = like(SegmentOptions, "find")
    model: str | None = like(SegmentOptions, "model")
    device: Device = like(SegmentOptions, "device")
    threshold: float | None = like(SplitOptions, "threshold")
    invert: bool = like(SplitOptions, "invert")
    plot: str = option("speed", "Measurement to plot", "The table's column to plot over time.")
    seed: int = like(ObjectOptions, "seed")
