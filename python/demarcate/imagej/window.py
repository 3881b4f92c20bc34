"""An ImagePlus on the other side of the bridge."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from uuid import uuid4

import numpy as np
from roifile import ImagejRoi

from demarcate.core.channels import labelled
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.imagej import wire
from demarcate.imagej.host import Host
from demarcate.io.axes import check_size
from demarcate.io.calibration import convert, of_specimen
from demarcate.io.intensity import measured, value_table
from demarcate.io.names import TIFF_SUFFIXES
from demarcate.io.pictures import as_palette
from demarcate.io.read import read_image
from demarcate.io.write import write_image

_STORED_TYPES = {8: "u1", 16: "<u2", 24: "u1", 32: "<f4"}


class Window:
    """Its facts are read once, and its pixels only when they are asked for."""

    def __init__(self, host: Host, handle: str) -> None:
        self.host, self.handle = host, handle
        fields = host.call("describe", handle)
        self._facts = dict(zip((key.decode() for key in fields[::2]), fields[1::2], strict=True))
        self.title = self._text("title")
        self._is_packed = self.number("bits") == 24
        self.rgb = self._is_packed or "in_colour" in self._facts
        """Bio-Formats gives a colour picture as three channels."""

    @classmethod
    def find(cls, host: Host, title: str) -> Self | None:
        """The image of this title, or with "" the one that the command was called on."""
        handle = host.text("find", title)
        return None if handle is None else cls(host, handle)

    @classmethod
    def active(cls, host: Host) -> Self:
        window = cls.find(host, "")
        if window is None:
            raise InputError("There is no image. Open one, or click on its window.")
        return window

    def linked(self, link: str) -> Self | None:
        """The open image that was tied to this one under the name `link`."""
        handle = self.host.text("linked", self.handle, link)
        return None if handle is None else type(self)(self.host, handle)

    def link(self, link: str, other: "Window | None") -> None:
        self.host.call("link", self.handle, link, *([other.handle] if other else []))

    def _text(self, key: str) -> str:
        return self._facts[key].decode()

    def number(self, key: str) -> int:
        """One of the sizes, or the "channel", "slice" or "frame" (from 1) that is shown."""
        return int(self._facts[key])

    @property
    def channel(self) -> int | None:
        """The one that is shown, from 0, unless they are colours."""
        return None if self.rgb else self.number("channel") - 1

    @property
    def name(self) -> str:
        """The title without a file's suffix."""
        return re.sub(r"(?i)(?<=.)(\.ome)?\.[a-z][a-z0-9]{1,3}$", "", self.title)

    @property
    def file(self) -> Path | None:
        """Where the image was opened from."""
        return Path(self._text("file")) if "file" in self._facts else None

    @property
    def pointer(self) -> tuple[int, int] | None:
        """The row and column under the mouse."""
        if "pointer_x" not in self._facts:
            return None
        return self.number("pointer_y"), self.number("pointer_x")

    @property
    def threshold(self) -> tuple[float, float] | None:
        if "lowest" not in self._facts:
            return None
        low, high = float(self._facts["lowest"]), float(self._facts["highest"])
        if self._table is None:
            return low, high
        marked = self._table[max(math.ceil(low), 0) : max(math.floor(high) + 1, 0)].astype(float)
        return float(marked.min(initial=math.inf)), float(marked.max(initial=-math.inf))

    @cached_property
    def _table(self) -> np.ndarray | None:
        """The value that ImageJ measures for each stored one, where they differ."""
        if self.rgb or "function" not in self._facts:
            return None
        coefficients = [float(self._facts[key]) for key in self._facts if key.startswith("term ")]
        return value_table(
            self.number("function"), coefficients, _STORED_TYPES[self.number("bits")]
        )

    @property
    def _palette(self) -> np.ndarray | None:
        colours = self._facts.get("colours")
        if not colours or self._table is not None:
            return None
        return as_palette(np.frombuffer(colours, np.uint8).reshape(3, -1))

    @property
    def unit(self) -> str:
        return self.calibration.unit

    @cached_property
    def calibration(self) -> Calibration:
        if "scale_from_tags" in self._facts and self.file:  # which may hold the camera's pixel
            with suppress(InputError):
                return read_image(self.file, lazy=True).calibration
        z, y, x = (abs(float(self._facts[axis])) or 1.0 for axis in "zyx")
        if self.number("slices") > 1:
            z = convert(z, self._text("z_unit"), self._text("unit"))
        y = convert(y, self._text("y_unit"), self._text("unit"))
        interval = float(self._facts["interval"])
        unit = "pixel" if self._text("unit") in ("pixels", "", " ") else self._text("unit")
        guessed = z == 1 and unit != "pixel" and not self._file_has_z_step()
        return of_specimen(Calibration(z, y, x, unit, interval, self._text("time_unit"), guessed))

    def _file_has_z_step(self) -> bool:
        """ImageJ shows a step of 1 where it knows none, so only the file can tell a true one."""
        file = self.file
        if file is None or self.number("slices") == 1:
            return False
        with suppress(InputError):
            return not read_image(file, lazy=True).calibration.guessed_z
        return file.suffix.lower() not in TIFF_SUFFIXES

    @property
    def size(self) -> tuple[int, ...]:
        """Frames, slices, height and width."""
        return tuple(map(self.number, ("frames", "slices", "height", "width")))

    @property
    def selection(self) -> ImagejRoi | None:
        data = self._facts.get("selection")
        return ImagejRoi.frombytes(data) if data else None

    @cached_property
    def encoded_overlay(self) -> list[bytes]:
        return self.host.call("overlay", self.handle)

    @cached_property
    def overlay(self) -> list[ImagejRoi]:
        return list(map(ImagejRoi.frombytes, self.encoded_overlay))

    @property
    def properties(self) -> dict[str, str]:
        keys = (key for key in self._facts if key.startswith("property "))
        return {key.removeprefix("property "): self._text(key) for key in keys}

    @property
    def _shape(self) -> tuple[int, ...]:
        t, z, y, x = self.size
        return t, z, 3 if self.rgb else self.number("channels"), y, x

    def layout(self) -> Image:
        """A blank image of this one's axes, which is enough to tell where its objects lie."""
        blank = np.broadcast_to(np.uint8(0), self._shape)
        return Image(
            blank, self.name, rgb=self.rgb, overlay=self.overlay, properties=self.properties
        )

    def image(self, lazy: bool = False) -> Image:
        """If `lazy`, each plane crosses the bridge when it is used."""
        t, z, *_ = shape = self._shape
        if self._is_packed and self.number("channels") > 1:
            raise InputError(f"'{self.title}' has several RGB channels. Split its channels first.")
        check_size("TZCYX", shape, lazy)
        return Image(
            self._lazy_pixels(shape) if lazy and t * z > 1 else self._pixels(shape),
            self.name,
            self.calibration,
            self.rgb,
            selection=self.selection,
            overlay=self.overlay,
            properties=self.properties,
            palette=self._palette,
            names=labelled(self.host.texts("channels", self.handle)[::2], shape),
        )

    @property
    def _dtype(self) -> np.dtype:
        return np.dtype(
            _STORED_TYPES[self.number("bits")] if self._table is None else self._table.dtype
        )

    def _pixels(self, shape: tuple[int, ...]) -> np.ndarray:
        pixels = np.empty(shape, self._dtype)
        for done, (t, z) in enumerate(np.ndindex(shape[:2])):
            self.host.progress("Reading", done, shape[0] * shape[1])
            pixels[t, z] = self._channels(t, z)
        return pixels

    def _lazy_pixels(self, shape: tuple[int, ...]) -> Any:
        import dask.array

        def read(block_id: tuple[int, ...]) -> np.ndarray:
            return self._channels(*block_id[:2])[None, None]

        chunks = ((1,) * shape[0], (1,) * shape[1], *((size,) for size in shape[2:]))
        meta = np.empty((0,) * 5, self._dtype)
        return dask.array.map_blocks(read, chunks=chunks, meta=meta, name=uuid4().hex)

    def _channels(self, t: int, z: int) -> np.ndarray:
        """Axes C, Y, X."""
        channels, height, width = map(self.number, ("channels", "height", "width"))
        first = (t * self.number("slices") + z) * channels + 1
        planes = [self.host.call("plane", self.handle, first + c)[0] for c in range(channels)]
        stored = np.frombuffer(b"".join(planes), _STORED_TYPES[self.number("bits")])
        if self._is_packed:
            return np.moveaxis(stored.reshape(height, width, 4)[..., 2::-1], -1, 0).copy()
        return measured(stored, self._table).reshape(channels, height, width).copy()

    def edit_overlay(self, removed: Sequence[int], added: Iterable[ImagejRoi]) -> None:
        """Remove ROIs by index, and append others. The rest are not touched."""
        encoded = (roi.tobytes() for roi in added)
        self.host.call("edit_overlay", self.handle, *wire.counted(removed), *encoded)

    def set_property(self, key: str, value: str) -> None:
        """An empty value removes the property."""
        if self.properties.get(key, "") != value:
            self.host.call("set_property", self.handle, key, value)
            self._facts[f"property {key}"] = value.encode()

    def redraw(self, image: Image) -> None:
        """Show `image` in this window, which stays where it is."""
        with temporary_tiff(image) as path:
            self.host.call("redraw", self.handle, path)

    def show(self, kind: str, image: Image) -> None:
        """Open `image` beside this one, which stays active and links to it as "demarcate.KIND"."""
        with temporary_tiff(image) as path:
            title = f"{self.name}-{kind}"
            self.host.call("show_beside", self.handle, f"demarcate.{kind}", path, title)


@contextmanager
def temporary_tiff(image: Image) -> Iterator[Path]:
    """Images go to ImageJ as the very files that the shell would write."""
    with tempfile.TemporaryDirectory(prefix="demarcate-") as folder:
        write_image(Path(folder, "image.tif"), image)
        yield Path(folder, "image.tif")
