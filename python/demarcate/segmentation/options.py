"""The options of `demarcate segment` and Segment Cells."""

from typing import Literal

from demarcate.core.options import Channel, like, option
from demarcate.splitting.options import ObjectOptions, SplitOptions

Find = Literal["auto", "nuclei", "cells"]
Device = Literal["cpu", "cuda", "mps"]
CellKind = Literal["auto", "bright", "dark", "stained", "texture"]


class SegmentOptions(ObjectOptions):
    basic = "find channel cells nuclei model diameter splitting stack min_size exclude_border"

    channel: Channel = option(
        None,
        "Channel to segment",
        "By name, or from 1; all are measured. Left out, the one that ImageJ shows, or the nuclei.",
        needs="channels",
        picks="channel",
        unset="the one shown",
    )
    find: Find = option(
        "auto",
        "Find",
        "Nuclei or whole cells. 'auto' takes what the image shows best, and says which.",
        captions={"auto": "what the image shows", "cells": "whole cells"},
    )
    model: str | None = like(
        SplitOptions,
        "model",
        help="One from Train on My Cells, or the word fast. Left out, the general one.",
    )
    kind: CellKind = option(
        "auto",
        "Cells are",
        "Keep only bright or dark cells; read three channels as a stain's colours; or, of several "
        "channels, prefer unstained cells ('texture' in macros and the shell).",
        captions={"texture": "unstained"},
    )
    threshold: float | None = option(
        None,
        "Threshold",
        "Take this value and above as cells; this value and below, if they are dark.",
    )
    device: Device = option(
        "cpu",
        "Run on",
        "The processor; or, with PyTorch installed, an NVIDIA GPU (cuda) or Apple's (mps).",
    )
    within: str | None = option(
        None,
        "Only within",
        "ROIs, QuPath's annotations or a mask: look for cells only there.",
        role="marks",
    )
