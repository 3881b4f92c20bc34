"""A movie that is read one frame at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.core.windows import read_window
from demarcate.objects.masks import channels_first, check_spacing

Reader = Callable[[int], np.ndarray]
"""Gives a frame with the axes C, (Z,) Y, X."""

_SLICES_AS_TIME = (
    "The stack has slices and no frames, so its slices were taken as time. "
    "If it is one volume, set the option 'slices' to 'depth'."
)


@dataclass(frozen=True)
class Movie:
    """What every front end hands to the tracker."""

    frame: Reader
    length: int
    calibration: Calibration
    ndim: int
    rgb: bool = False
    behind: Reader | None = None
    """The intensities behind a movie of masks."""
    place: Callable[[int], str] = "In the frame at index {}: ".format
    """Names a frame, as the start of a message."""
    along_z: bool = False
    """Whether the time points are saved as the slices of a stack."""
    notes: tuple[str, ...] = ()

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.calibration.spacing(self.ndim)


def movie_of_images(image: Image, behind: Image | None, slices: str) -> Movie:
    """Time runs along the frames or, in a stack without any, perhaps along the slices."""
    calibration = image.calibration
    if behind is not None:
        if np.delete(image.pixels.shape, 2).tolist() != np.delete(behind.pixels.shape, 2).tolist():
            raise InputError(
                f"The input is {image.describe()}, but 'image' ({behind.name}) is "
                f"{behind.describe()}. They must match in all but channels."
            )
        # Masks that lost their calibration, as PNGs do, take that of their intensities.
        calibration = behind.calibration if calibration == Calibration() else calibration
    if image.frames > 1 and image.slices > 1 and slices == "time":
        raise InputError("The movie has frames as well as slices. Leave the option 'slices' out.")
    along_z = image.frames == 1 and image.slices > 1 and slices != "depth"
    if along_z and slices == "auto" and image.calibration.z != 1:
        step = f"{image.calibration.z:g} {image.calibration.unit}"
        raise InputError(
            f"The stack has {image.slices} slices, {step} apart, and no frames. Set the option "
            "'slices' to 'time' if they are time points, or to 'depth' if they are one volume."
        )
    ndim = 2 if along_z or image.slices == 1 else 3

    def reader(source: Image) -> Reader:
        def read(t: int) -> np.ndarray:
            window = [slice(0, size) for size in source.pixels.shape]
            window[along_z] = slice(t, t + 1)
            volume = read_window(source.pixels, tuple(window))[0].swapaxes(0, 1)
            return volume if ndim == 3 else volume[:, 0]

        return read

    return Movie(
        reader(image),
        image.slices if along_z else image.frames,
        calibration,
        ndim,
        image.rgb,
        None if behind is None else reader(behind),
        lambda t: f"In {'slice' if along_z else 'frame'} {t + 1}: ",
        along_z,
        (*image.notes, *[_SLICES_AS_TIME] * (along_z and slices == "auto")),
    )


def check_one_channel(image: Image) -> None:
    """Refuse a movie of several channels, of which none was chosen."""
    if image.channels > 1 and not image.rgb:
        raise InputError(
            f"The movie has {image.channels} channels. Say which shows the cells, with the option "
            "'channel'. If the channels are really time points, save them as frames."
        )


class _Frames:
    """Anything with a length whose items are frames: an array, a lazy array or a list."""

    def __init__(self, frames: Any, name: str) -> None:
        self._frames, self._name = frames, name
        try:
            self.length = int(frames.shape[0] if hasattr(frames, "shape") else len(frames))
        except (TypeError, IndexError):
            self.length = 0
        if not self.length or isinstance(frames, str | bytes):
            raise InputError(f"{name} must be an array with time on axis 0, or a list of frames.")
        self.shape = np.shape(frames[0])

    def __getitem__(self, t: int) -> np.ndarray:
        frame = np.asarray(self._frames[t])
        if frame.shape != self.shape:
            raise InputError(
                f"In {self._name}, the frame at index {t} has shape {frame.shape} and the first "
                f"has {self.shape}. Crop or pad the frames to one size."
            )
        return frame


def movie_of_arrays(
    masks: Any, images: Any, spacing: Sequence[float] | None, channel_axis: int | None
) -> Movie:
    """`channel_axis` belongs to `images` if there are any. A last axis of 3 is RGB."""
    frames = _Frames(masks, "masks")
    behind = None if images is None else _Frames(images, "images")
    if behind is not None and behind.length != frames.length:
        raise InputError(f"masks has {frames.length} frames, but images has {behind.length}.")
    given = _frame_axis(channel_axis, (behind or frames).shape)
    axis, last = None if behind else given, len(frames.shape) - 1
    rgb = last >= 2 and (frames.shape[-1], axis) in ((3, None), (4, None), (3, last))
    axis = last if rgb else axis
    shape = tuple(size for i, size in enumerate(frames.shape) if i != axis)
    if len(shape) not in (2, 3) or 0 in frames.shape:
        raise InputError(
            f"A movie has time on axis 0, then 2 or 3 spatial axes; its frames have shape {shape}. "
            "Put a single frame in a list, and give channel_axis if there are channels."
        )

    def reader(source: _Frames, axis: int | None, most: int | None = None) -> Reader:
        return lambda t: np.asarray(channels_first(source[t], shape, axis))[:most]

    z, y, x = (1.0, *check_spacing(spacing, len(shape)))[-3:]
    return Movie(
        reader(frames, axis, 3 if rgb else None),
        frames.length,
        Calibration(z, y, x, "pixel" if spacing is None else "unit", time_unit="unit"),
        len(shape),
        rgb,
        None if behind is None else reader(behind, given),
    )


def _frame_axis(channel_axis: int | None, shape: Sequence[int]) -> int | None:
    """A movie's channel axis as an axis of one frame of this shape."""
    if channel_axis is None:
        return None
    if channel_axis % (len(shape) + 1) == 0 or abs(channel_axis) > len(shape):
        raise InputError(
            f"channel_axis cannot be {channel_axis}: time is axis 0 of {len(shape) + 1}."
        )
    return channel_axis % (len(shape) + 1) - 1
