"""An image as ImageJ sees it: five axes, a calibration, a selection and an overlay."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from roifile import ImagejRoi

Slices = tuple[slice, ...]

readers: WeakValueDictionary[str, Any] = WeakValueDictionary()
"""By a Dask array's name, what gives a window straight from its file."""


def read_window(pixels: Any, window: Slices) -> np.ndarray:
    """`pixels[window]` in memory, for five slices with no step.

    Where it can, this goes past Dask, which would read the whole of every chunk that is touched.
    """
    if isinstance(pixels, np.ndarray):
        return pixels[window]
    if pixels.name in readers:
        return readers[pixels.name][window]
    return np.asarray(pixels[window].compute(scheduler="synchronous"))


@dataclass(frozen=True)
class Calibration:
    """The size of a voxel in `unit`, and the time between frames (0 where it is unknown)."""

    z: float = 1.0
    y: float = 1.0
    x: float = 1.0
    unit: str = "pixel"
    interval: float = 0.0
    time_unit: str = "sec"
    guessed_z: bool = field(default=False, compare=False)
    """The pixel has a size, but nobody gave the step between slices."""
    clock: tuple[float, ...] = ()
    """If the frames are unevenly spaced, the time of each, counted in intervals."""

    @property
    def has_size(self) -> bool:
        return self.unit != "pixel" or (self.z, self.y, self.x) != (1, 1, 1)

    def spacing(self, ndim: int) -> tuple[float, ...]:
        """(y, x) or (z, y, x)."""
        return (self.z, self.y, self.x)[-ndim:]

    def times(self, frames: Any) -> Any:
        """Of these frames, since the first. Without an interval, they are counted in frames."""
        lags = np.subtract(self.clock, range(len(self.clock))) if self.clock else [0]
        return (frames + np.interp(frames, range(len(lags)), lags)) * (self.interval or 1.0)


@dataclass(frozen=True, eq=False)
class Image:
    """Pixels with what ImageJ stores beside them."""

    pixels: Any
    """Axes T, Z, C, Y, X: a NumPy array, or a lazy (Dask) one that `frame` reads piecewise."""
    name: str = "image"
    calibration: Calibration = Calibration()
    rgb: bool = False
    """The three channels are ImageJ's one RGB channel."""
    selection: ImagejRoi | None = None
    overlay: Sequence[ImagejRoi] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    """Those of `ImagePlus.setProp`, which survive saving as TIFF."""
    lut: np.ndarray | None = None
    """(3, 256) uint8 colours to show the image with. It never changes what a value means."""
    palette: np.ndarray | None = None
    """(3, n) uint8: the colours that the values stand for in a palette picture."""
    alpha: Any = None
    """Like `pixels`, with one channel: 0 where the picture is transparent."""
    notes: Sequence[str] = ()
    """What the user should know about the file, one line each."""
    time_as_slices: bool = False
    """Its frames are the slices of its file or window, and go back there as such."""
    names: tuple[str, ...] = ()
    """Of its channels, as `channel_names` gives them. They hold only while there are as many."""

    def __post_init__(self) -> None:
        if self.names and len(self.names) != self.channels:
            object.__setattr__(self, "names", ())

    @property
    def frames(self) -> int:
        return int(self.pixels.shape[0])

    @property
    def slices(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[2])

    def frame(self, t: int) -> np.ndarray:
        """Frame `t` in memory, with axes Z, C, Y, X."""
        t = range(self.frames)[t]
        return read_window(self.pixels, (slice(t, t + 1), *[slice(None)] * 4))[0]

    def swapped(self) -> "Image":
        """With frames and slices exchanged: to take slices as time, or to undo that."""
        pixels = self.pixels.swapaxes(0, 1)
        return replace(self, pixels=pixels, alpha=None, time_as_slices=not self.time_as_slices)

    def describe(self) -> str:
        """The image's size in words, for messages."""
        t, z, c, y, x = self.pixels.shape
        counts = ((c, "channels"), (z, "slices"), (t, "frames"))
        return ", ".join([f"{x} x {y} pixels", *(f"{n} {word}" for n, word in counts if n > 1)])
