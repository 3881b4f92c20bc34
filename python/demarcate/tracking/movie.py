"""A movie that is read one frame at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from demarcate.cells.masks import channels_first, check_spacing
from demarcate.errors import InputError

Reader = Callable[[int], np.ndarray]
"""Gives a frame with the axes C, (Z,) Y, X."""


@dataclass(frozen=True)
class Movie:
    """What every front end hands to the tracker."""

    frame: Reader
    length: int
    spacing: tuple[float, ...]
    rgb: bool = False
    behind: Reader | None = None
    """The intensities behind a movie of masks."""
    place: Callable[[int], str] = "In the frame at index {}: ".format
    """Names a frame, as the start of a message."""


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

    return Movie(
        reader(frames, axis, 3 if rgb else None),
        frames.length,
        check_spacing(spacing, len(shape)),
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
