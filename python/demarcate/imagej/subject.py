"""What a dialog knows of the image that it is about: its unit, its axes and its channels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from demarcate.core.channels import labelled
from demarcate.imagej.window import Window

_COLOURS = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "grey")
"""By which of red, green and blue are lit, as the three bits of the index."""
_MICRONS = ("um", "micron", "microns", "micrometer")


@dataclass(frozen=True)
class Subject:
    """The default is an image of which nothing is known."""

    unit: str = "image's unit"
    lacks: Sequence[str] = ()
    """Those of "slices", "channels" and "frames" of which it has only one."""
    channels: Sequence[str] = ()
    """Their captions, which start with their numbers."""
    rgb: bool = False
    names: Sequence[str] = ()
    """Of the channels, if their labels are such."""

    @classmethod
    def of(cls, window: Window) -> Self:
        names = ["red", "green", "blue"] if window.rgb else _channel_names(window)
        sizes = {axis: window.number(axis) for axis in ("slices", "frames")}
        lacks = [axis for axis, size in (sizes | {"channels": len(names)}).items() if size == 1]
        captions = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        labels = window.host.texts("channels", window.handle)[::2]
        named = labelled(labels, (*sizes.values(), len(names)))
        return cls(window.unit, lacks, captions, window.rgb, named)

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


def _channel_names(window: Window) -> list[str]:
    """Their labels or, where those only number them as Bio-Formats' do, their colours."""
    fields = window.host.texts("channels", window.handle)
    labels, colours = fields[::2], map(int, fields[1::2])
    if len(set(labels)) == len(labels) and all(x and not x.startswith("c:") for x in labels):
        return [label[:24] for label in labels]
    return [_COLOURS[(rgb >> 21 & 4) | (rgb >> 14 & 2) | (rgb >> 7 & 1)] for rgb in colours]
