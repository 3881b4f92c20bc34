"""An ImagePlus on the other side of the bridge."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from roifile import ImagejRoi

from demarcate.core.channels import labelled
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.imagej.host import Host
from demarcate.io.axes import check_size
from demarcate.io.calibration import convert, of_specimen
from demarcate.io.intensity import measured, value_table
from demarcate.io.lazy import lazy_frames
from demarcate.io.names import TIFF_SUFFIXES
from demarcate.io.pictures import as_palette
from demarcate.io.read import read_image
from demarcate.io.write import write_image

_STORED_TYPES = {8: "u1", 16: "<u2", 24: "u1", 32: "<f4"}


@dataclass(eq=False)
class Window:
    """Its facts are read once, and its pixels only when they are asked for."""

    host: Host
    handle: int
    title: str
    bits: int
    sizes: Mapping[str, int]
    """Its "width", "height", "channels", "slices" and "frames"."""
    shown: Mapping[str, int]
    """The "channel", "slice" and "frame", from 1."""
    scale: Mapping[str, Any]
    labels: Sequence[str]
    colours: Sequence[int]
    properties: Mapping[str, str]
    encoded_selection: bytes | None
    path: str | None = None
    pointer: Mapping[str, int] | None = None
    """The "y" and "x" under the mouse."""
    marked: Sequence[float] | None = None
    """The ends of its threshold, in stored values."""
    colour_order: str = ""
    """It is "rgb" or "bgr" where Bio-Formats gave a colour picture as three channels."""
    lut: bytes | None = None
    function: int | None = None
    """With its `terms`, it calibrates the intensities."""
    terms: Sequence[float] = ()

    @classmethod
    def of(cls, host: Host, handle: int) -> Self:
        return cls(host, handle, **host.call("describe", image=handle))

    @classmethod
    def find(cls, host: Host, title: str) -> Self | None:
        """The image of this title, or with "" the one that the command was called on."""
        handle = host.call("find", title=title)
        return None if handle is None else cls.of(host, handle)

    @classmethod
    def active(cls, host: Host) -> Self:
        window = cls.find(host, "")
        if window is None:
            raise InputError("There is no image. Open one, or click on its window.")
        return window

    def call(self, verb: str, **fields: Any) -> Any:
        return self.host.call(verb, image=self.handle, **fields)

    def linked(self, link: str) -> Self | None:
        """The open image that was tied to this one under the name `link`."""
        handle = self.call("linked", link=link)
        return None if handle is None else self.of(self.host, handle)

    def link(self, link: str, other: "Window | None") -> None:
        self.call("link", link=link, other=other.handle if other else None)

    @property
    def rgb(self) -> bool:
        return self.bits == 24 or self.colour_order in ("rgb", "bgr")

    @property
    def channel(self) -> int | None:
        """The one that is shown, from 0, unless they are colours."""
        return None if self.rgb else self.shown["channel"] - 1

    @property
    def name(self) -> str:
        """The title without a file's suffix."""
        return re.sub(r"(?i)(?<=.)(\.ome)?\.[a-z][a-z0-9]{1,3}$", "", self.title)

    @property
    def file(self) -> Path | None:
        """Where the image was opened from."""
        return Path(self.path) if self.path else None

    @property
    def threshold(self) -> tuple[float, float] | None:
        if self.marked is None:
            return None
        low, high = self.marked
        if self._table is None:
            return low, high
        marked = self._table[max(math.ceil(low), 0) : max(math.floor(high) + 1, 0)].astype(float)
        return float(marked.min(initial=math.inf)), float(marked.max(initial=-math.inf))

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The value that ImageJ measures for each stored one, where they differ."""
        if self.rgb or self.function is None:
            return None
        return value_table(self.function, self.terms, _STORED_TYPES[self.bits])

    @property
    def _palette(self) -> np.ndarray | None:
        if not self.lut or self._table is not None:
            return None
        return as_palette(np.frombuffer(self.lut, np.uint8).reshape(3, -1))

    @cached_property
    def calibration(self) -> Calibration:
        scale = self.scale
        if scale["from_tags"] and self.file:  # which may hold the camera's pixel
            with suppress(InputError):
                return read_image(self.file, lazy=True).calibration
        z, y, x = (abs(scale[axis]) or 1.0 for axis in "zyx")
        if self.sizes["slices"] > 1:
            z = convert(z, scale["z_unit"], scale["unit"])
        y = convert(y, scale["y_unit"], scale["unit"])
        unit = "pixel" if scale["unit"] in ("pixels", "", " ") else scale["unit"]
        guessed = z == 1 and unit != "pixel" and not self._file_has_z_step()
        time = scale["interval"], scale["time_unit"]
        return of_specimen(Calibration(z, y, x, unit, *time, guessed))

    def _file_has_z_step(self) -> bool:
        """ImageJ shows a step of 1 where it knows none, so only the file can tell a true one."""
        file = self.file
        if file is None or self.sizes["slices"] == 1:
            return False
        with suppress(InputError):
            return not read_image(file, lazy=True).calibration.guessed_z
        return file.suffix.lower() not in TIFF_SUFFIXES

    @property
    def size(self) -> tuple[int, ...]:
        """Frames, slices, height and width."""
        return tuple(self.sizes[axis] for axis in ("frames", "slices", "height", "width"))

    @property
    def selection(self) -> ImagejRoi | None:
        return ImagejRoi.frombytes(self.encoded_selection) if self.encoded_selection else None

    @cached_property
    def encoded_overlay(self) -> list[bytes]:
        return self.call("overlay") or []

    @cached_property
    def overlay(self) -> list[ImagejRoi]:
        return list(map(ImagejRoi.frombytes, self.encoded_overlay))

    @property
    def _shape(self) -> tuple[int, ...]:
        t, z, y, x = self.size
        return t, z, 3 if self.rgb else self.sizes["channels"], y, x

    def layout(self) -> Image:
        """A blank image of this one's axes, which is enough to tell where its objects lie."""
        blank = np.broadcast_to(np.uint8(0), self._shape)
        return Image(
            blank, self.name, rgb=self.rgb, overlay=self.overlay, properties=self.properties
        )

    def image(self, lazy: bool = False) -> Image:
        """If `lazy`, each plane crosses the bridge when it is used."""
        t, z, *_ = shape = self._shape
        if self.bits == 24 and self.sizes["channels"] > 1:
            raise InputError(f"'{self.title}' has several RGB channels. Split its channels first.")
        check_size("TZCYX", shape, lazy)
        return Image(
            self._pixels(shape, lazy and t * z > 1),
            self.name,
            self.calibration,
            self.rgb,
            selection=self.selection,
            overlay=self.overlay,
            properties=self.properties,
            palette=self._palette,
            names=labelled(self.labels, shape),
        )

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(_STORED_TYPES[self.bits] if self._table is None else self._table.dtype)

    def _pixels(self, shape: tuple[int, ...], lazy: bool) -> Any:
        if lazy:
            return lazy_frames(self._channels, shape, self._dtype, axes=2)
        pixels = np.empty(shape, self._dtype)
        for done, (t, z) in enumerate(np.ndindex(shape[:2])):
            self.host.progress("Reading", done, shape[0] * shape[1])
            pixels[t, z] = self._channels(t, z)
        return pixels

    def _channels(self, t: int, z: int) -> np.ndarray:
        """Axes C, Y, X."""
        channels, height, width = (self.sizes[axis] for axis in ("channels", "height", "width"))
        first = (t * self.sizes["slices"] + z) * channels + 1
        order = (2, 1, 0) if self.colour_order == "bgr" else range(channels)
        planes = [self.call("plane", index=first + c) for c in order]
        stored = np.frombuffer(b"".join(planes), _STORED_TYPES[self.bits])
        if self.bits == 24:
            return np.moveaxis(stored.reshape(height, width, 4)[..., 2::-1], -1, 0).copy()
        return measured(stored, self._table).reshape(channels, height, width).copy()

    def edit_overlay(self, removed: Iterable[int], added: Iterable[ImagejRoi]) -> None:
        """Remove ROIs by index, and append others. The rest are not touched."""
        self.call("edit_overlay", removed=removed, added=added)

    def set_property(self, key: str, text: str) -> None:
        """An empty text removes the property."""
        if self.properties.get(key, "") != text:
            self.call("set_property", key=key, text=text)
            self.properties = {**self.properties, key: text}

    def show(self, kind: str, image: Image) -> None:
        """Open `image` beside this one, which stays active and links to it as "demarcate.KIND"."""
        link, title = f"demarcate.{kind}", f"{self.name}-{kind}"
        send(self, image, "show_beside", link=link, title=title)


def send(to: Host | Window, image: Image, verb: str, **fields: Any) -> None:
    """Make a call that opens `image` in ImageJ."""
    with temporary_tiff(image) as path:
        to.call(verb, path=path, **fields)


@contextmanager
def temporary_tiff(image: Image) -> Iterator[Path]:
    """Images go to ImageJ as the very files that the shell would write."""
    with tempfile.TemporaryDirectory(prefix="demarcate-") as folder:
        write_image(Path(folder, "image.tif"), image)
        yield Path(folder, "image.tif")
