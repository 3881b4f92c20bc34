"""What a dialog knows of the image that it is about: its unit, axes, channels and kind."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from demarcate.core.channels import labelled
from demarcate.core.fields import Field
from demarcate.core.image import Image
from demarcate.imagej.window import Window

_COLOURS = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "grey")
"""By which of red, green and blue are lit, as the three bits of the index."""
_MICRONS = ("um", "micron", "microns", "micrometer")
_SAMPLE_SIDE = 1024


@dataclass(frozen=True)
class Subject:
    """The default is an image of which nothing is known."""

    unit: str = "image's unit"
    lacks: Sequence[str] = ()
    """Those of "slices", "channels" and "frames" of which it has only one, and "colour"."""
    channels: Sequence[str] = ()
    """Their captions, which start with their numbers."""
    rgb: bool = False
    names: Sequence[str] = ()
    """Of the channels, if their labels are such."""
    name: str = ""
    channel: int | None = None
    """The one that is shown, from 0, unless they are colours."""
    kind: Callable[[], str] = str
    """As `kind_of` gives it. It reads pixels, so it is asked only when needed."""

    @classmethod
    def of(cls, window: Window) -> Self:
        names = ["red", "green", "blue"] if window.rgb else _channel_names(window)
        sizes = {axis: window.number(axis) for axis in ("slices", "frames")}
        lacks = [axis for axis, size in (sizes | {"channels": len(names)}).items() if size == 1]
        captions = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        labels = window.host.texts("channels", window.handle)[::2]
        named = labelled(labels, (*sizes.values(), len(names)))
        lacks += [] if window.rgb else ["colour"]
        kind = cache(lambda: kind_of(window.image(lazy=True)))
        return cls(
            window.unit, lacks, captions, window.rgb, named, window.title, window.channel, kind
        )

    def units(self) -> dict[str, str]:
        """What a dialog writes for the units that depend on the image."""
        unit = "µm" if self.unit in _MICRONS else self.unit
        size = f"{unit}²" if "slices" in self.lacks else f"{unit}² or {unit}³"
        if unit == "pixel":
            unit = size = "pixels"
        return {
            "calibrated length": unit,
            "calibrated area or volume": unit if unit == Subject.unit else size,
        }

    def columns(self) -> list[str]:
        """The columns by which cells are usually called positive."""
        stains = ["mean_dab", "mean_haematoxylin"] * (self.rgb or not self.channels)
        means = [f"mean_c{number + 1}" for number in range(len(self.channels) or 3)]
        return [*self.names, *stains, *means, "area" if "slices" in self.lacks else "volume"]


def kind_of(image: Image) -> str:
    """The same for images that settings may pass between: by their format, scale and ground."""
    t, z, channels, *sides = image.pixels.shape
    box = tuple(
        slice(max((n - _SAMPLE_SIDE) // 2, 0), min((n + _SAMPLE_SIDE) // 2, n)) for n in sides
    )
    sample = Field(t // 2, z // 2, 0).channels(image, box).reshape(channels, -1)[:, ::7] * 1.0
    low, tenth, median, high = np.percentile(np.nan_to_num(sample), [0.5, 10, 50, 99.5], axis=1)
    # Fluorescence has its median near its floor. So has phase contrast with bright haloes, but
    # there a few pixels are far darker than the rest.
    share = np.where(tenth - low > 2 * (median - tenth), 0.2, 0.4)
    is_dark = bool((median - low <= share * (high - low)).any())
    unit = "µm" if image.calibration.unit in _MICRONS else image.calibration.unit
    facts = (image.pixels.dtype.name, channels, image.rgb, f"{image.calibration.x:.2g} {unit}")
    return f".{zlib.crc32(repr((facts, is_dark)).encode()):x}"


def _channel_names(window: Window) -> list[str]:
    """Their labels or, where those only number them as Bio-Formats' do, their colours."""
    fields = window.host.texts("channels", window.handle)
    labels, colours = fields[::2], map(int, fields[1::2])
    if len(set(labels)) == len(labels) and all(x and not x.startswith("c:") for x in labels):
        return [label[:24] for label in labels]
    return [_COLOURS[(rgb >> 21 & 4) | (rgb >> 14 & 2) | (rgb >> 7 & 1)] for rgb in colours]
