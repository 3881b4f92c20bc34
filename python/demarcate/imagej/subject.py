"""What a dialog knows of the image or folder that it is about: unit, axes, channels and kind."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from demarcate.core.channels import labelled
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import box_over, middle, read
from demarcate.core.image import Image
from demarcate.experiment.units import common_unit
from demarcate.imagej.host import Host
from demarcate.imagej.window import Window
from demarcate.io.names import FIJI_FORMATS, list_files
from demarcate.io.read import read_image
from demarcate.run.sources import Reader, image_suffixes

_COLOURS = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "grey")
"""By which of red, green and blue are lit, as the three bits of the index."""
_MICRONS = ("um", "micron", "microns", "micrometer")
_SAMPLE_SIDE = 1024
_MOST_FOLDERS = 100
"""The dialog looks while a path is being typed, which may then be that of a whole disk."""
_UNIT_FILES = 4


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
        sizes = {axis: window.sizes[axis] for axis in ("slices", "frames")}
        lacks = [axis for axis, size in (sizes | {"channels": len(names)}).items() if size == 1]
        captions = [f"{number}: {name}" for number, name in enumerate(names, 1)]
        named = labelled(window.labels, (*sizes.values(), len(names)))
        lacks += [] if window.rgb else ["colour"]
        unit, kind = window.calibration.unit, cache(lambda: kind_of(window.image(lazy=True)))
        return cls(unit, lacks, captions, window.rgb, named, window.title, window.channel, kind)

    @classmethod
    def of_folder(cls, host: Host, values: Mapping[str, Any]) -> Self:
        """What a few files tell of the images in the folder that the option `input` names."""
        files, unit = files_in(host, values), cls.unit
        with suppress(InputError):
            some = files[:: len(files) // _UNIT_FILES + 1]
            units = [read_image(file, lazy=True).calibration.unit for file in some]
            unit = common_unit(units) if units else unit

        def kind() -> str:
            for file in files[:1]:
                with suppress(InputError):
                    return kind_of(read_image(file, lazy=True))
                with suppress(InputError), _opened(host, file, 0, lazy=True) as image:
                    return kind_of(image)
            return ".unknown"

        unit = "µm" if values.get("voxel_size") else unit
        return cls(unit, name=values.get("input") or "", kind=cache(kind))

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
    box = middle(box_over(sides), (1, _SAMPLE_SIDE, _SAMPLE_SIDE))
    sample = read(image, Field(t // 2, z // 2, 0), box).reshape(channels, -1)[:, ::7] * 1.0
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
    labels, colours = window.labels, window.colours
    if len(set(labels)) == len(labels) and all(x and not x.startswith("c:") for x in labels):
        return [label[:24] for label in labels]
    return [_COLOURS[(rgb >> 21 & 4) | (rgb >> 14 & 2) | (rgb >> 7 & 1)] for rgb in colours]


def reader_of(host: Host) -> Reader | None:
    """None where Bio-Formats is not installed."""

    def read(path: Path, series: int) -> Image:
        with _opened(host, path, series, lazy=False) as image:
            return image

    readable = set(host.call("formats"))
    suffixes = tuple(f".{kind}" for kind in FIJI_FORMATS.split("|") if kind in readable)
    reader = Reader(suffixes, lambda path: host.call("count_series", path=path), read)
    return reader if suffixes else None


@contextmanager
def _opened(host: Host, path: Path, series: int, lazy: bool) -> Iterator[Image]:
    window = Window.of(host, host.call("open_series", path=path, series=series, virtual=lazy))
    try:
        yield replace(window.image(lazy), name=path.stem)
    finally:
        window.call("release")


def files_in(host: Host, values: Mapping[str, Any]) -> list[Path]:
    if not values.get("input"):
        return []
    if (path := Path(values["input"]).expanduser()).is_file():
        return [path]
    folders = islice(os.walk(path), _MOST_FOLDERS if values.get("recursive") == "true" else 1)
    suffixes = image_suffixes(reader_of(host))
    return [file for place, _, _ in folders for file in list_files(Path(place), suffixes)]
