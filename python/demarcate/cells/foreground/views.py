"""An image that is read window by window, and the views of it in which cells are bright."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from demarcate.cells.foreground import filters
from demarcate.cells.masks import check_spacing
from demarcate.errors import InputError
from demarcate.limits import MAX_CHANNELS

KINDS = ("bright", "dark", "stained", "texture")

Box = tuple[slice, ...]
"""A window along z, y and x. A 2-D image is one plane."""


class View(NamedTuple):
    """One way to look at an image."""

    kind: str
    channel: int | None
    """None for all three colours."""


class Source:
    """A 2-D or 3-D image in any array that can be sliced: NumPy, Dask or Zarr."""

    def __init__(
        self, image: Any, spacing: Sequence[float] | None, channel_axis: int | None
    ) -> None:
        self.array = image if hasattr(image, "chunks") else np.asarray(image)
        sizes = list(self.array.shape)
        self.axis = _channel_axis(sizes, channel_axis)
        self.channels = 1 if self.axis is None else sizes.pop(self.axis)
        if len(sizes) not in (2, 3) or 0 in self.array.shape:
            raise InputError(
                "An image has 2 or 3 axes besides its channels, and some pixels; this has shape "
                f"{self.array.shape}. Give channel_axis, or take one frame at a time."
            )
        if self.array.dtype.kind not in "biuf":
            raise InputError(f"An image holds real numbers; this one holds {self.array.dtype}.")
        if self.channels > MAX_CHANNELS:
            raise InputError(
                f"Axis {self.axis} of {self.array.shape} has more than {MAX_CHANNELS} channels. "
                "Check channel_axis."
            )
        self.ndim = len(sizes)
        self.shape = (1, *sizes)[-3:]
        self.spacing = check_spacing(spacing, self.ndim)
        self.colour = self.axis == self.ndim and (self.channels == 3 or channel_axis is None)
        if self.colour:
            self.channels = 3  # alpha is neither segmented nor measured

    def check_channel(self, channel: int) -> int:
        if not isinstance(channel, int | np.integer) or not 0 <= channel < self.channels:
            raise InputError(
                f"channel is {channel!r}, but the image's channels are 0 to {self.channels - 1}."
            )
        return int(channel)

    def box(self, region: Sequence[slice] | None = None) -> Box:
        """A region of the image's own axes, or the whole image, with plain bounds on three."""
        sides = [slice(None)] * 3 + list(region or ())
        return tuple(
            slice(*side.indices(length)[:2])
            for side, length in zip(sides[-3:], self.shape, strict=True)
        )

    def _index(self, box: Box, channel: int | slice) -> tuple[int | slice, ...]:
        index: list[int | slice] = list(box[-self.ndim :])
        if self.axis is not None:
            index.insert(self.axis, channel)
        return tuple(index)

    def cropped(self, box: Box) -> "Source":
        crop = copy(self)
        crop.array = self.array[self._index(box, slice(None))]
        crop.shape = tuple(side.stop - side.start for side in box)
        return crop

    def read(self, box: Box, channel: int) -> np.ndarray:
        """The stored values, with axes z, y, x."""
        values = np.asarray(self.array[self._index(box, channel)])
        return values.reshape(-1, *values.shape[-2:])

    def all_channels(self) -> np.ndarray:
        """The whole image in memory, with the channels first."""
        array = np.asarray(self.array)
        return (
            array[None] if self.axis is None else np.moveaxis(array, self.axis, 0)[: self.channels]
        )

    def grey(self, channel: int | None) -> np.ndarray:
        """One whole channel or, for None, the mean of the colours."""
        channels = self.all_channels()
        return channels.mean(axis=0) if channel is None else channels[channel]

    def steps(self) -> tuple[float, ...]:
        """The voxel size along z, y and x, in units of a pixel's shorter side."""
        finest = min(self.spacing[-2:])
        return tuple(step / finest for step in (finest, *self.spacing)[-3:])

    def factors(self, binning: int) -> tuple[int, ...]:
        """How many voxels along each axis make a working pixel of `binning` pixels."""
        return tuple(max(1, round(binning / step)) for step in self.steps())

    def heights(
        self, box: Box, view: View, factors: Sequence[int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """How far the binned view stands above its background; and which voxels are finite."""
        finite, planes = np.array(True), np.zeros(())
        for channel, weight in _mixture(view).items():
            values = self.read(box, channel)
            finite = finite & np.isfinite(values)
            planes = planes + weight * np.stack(
                [
                    filters.binned(_filled(values[z : z + factors[0]], weight), factors)[0]
                    for z in range(0, len(values), factors[0])
                ]
            )
        if np.ptp(planes) < 1e-13 * np.abs(planes).max():  # flat, but for rounding in the binning
            planes[:] = 0
        planes -= planes.min()
        span = planes.max() or 1.0
        planes = (planes / span).astype(np.float32)
        if view.kind == "texture":
            planes = filters.texture(planes)
        heights = filters.above_background(planes)
        heights[np.abs(heights) < 1e-6] = 0  # rounding errors are not signal
        return heights.astype(float) * span, finite


def _channel_axis(shape: Sequence[int], axis: int | None) -> int | None:
    """No stack is three or four pixels wide, so such a last axis is RGB or RGBA."""
    if axis is None:
        return len(shape) - 1 if len(shape) > 2 and shape[-1] in (3, 4) else None
    if not isinstance(axis, int | np.integer) or not -len(shape) <= axis < len(shape):
        raise InputError(f"channel_axis is {axis!r}, but the image has shape {tuple(shape)}.")
    return int(axis) % len(shape)


def _mixture(view: View) -> dict[int, float]:
    """The weight of each channel in a view."""
    sign = -1.0 if view.kind in ("dark", "stained") else 1.0
    if view.channel is not None:
        return {view.channel: sign}
    if view.kind == "stained":
        return {0: -0.9, 1: -0.1}  # haematoxylin absorbs red and green, and eosin only green
    return dict.fromkeys(range(3), sign)


def _filled(values: np.ndarray, sign: float) -> np.ndarray:
    """As float64, with NaN and infinity replaced by the nearest background."""
    planes = values.astype(float)
    missing = ~np.isfinite(planes)
    if missing.all():
        return np.zeros(planes.shape)
    if missing.any():
        lowest = ndimage.minimum_filter(np.where(missing, np.inf, sign * planes), (1, 9, 9))
        nearest = ndimage.distance_transform_edt(missing, None, False, True)
        planes = np.where(missing, sign * lowest[tuple(nearest)], planes)
    return planes
