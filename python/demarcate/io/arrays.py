"""Turn whatever a Python user holds into an image with named axes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.core.limits import MAX_CHANNELS, MAX_PIXELS_IN_MEMORY
from demarcate.io.axes import to_five_axes
from demarcate.objects.masks import check_spacing

ImageLike: TypeAlias = ArrayLike | Image | str | os.PathLike[str]

_NAMES = {
    "T": "t time frame frames",
    "Z": "z pln plane slice slices depth",
    "C": "c ch channel channels band bands wavelength",
    "S": "s rgb samples",
    "Y": "y row",
    "X": "x col column",
}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}


def has_named_axes(data: Any) -> bool:
    """Whether `data` is a path, an `Image`, or an xarray with axes called x and y."""
    if isinstance(data, str | os.PathLike | Image):
        return True
    return {"X", "Y"} <= {_LETTERS.get(str(name).lower()) for name in getattr(data, "dims", ())}


def as_image(
    data: Any, channel_axis: int | None = None, spacing: Sequence[float] | None = None
) -> Image:
    """An image from a path, an `Image`, an xarray with named axes, or a plane or volume.

    `channel_axis` is for an array whose axes have no names. `spacing` overrides the calibration.
    """
    if isinstance(data, str | os.PathLike):
        from demarcate.io.read import read

        image = read(data)
    elif isinstance(data, Image):
        image = data
    else:
        image = _from_xarray(data) if has_named_axes(data) else _from_array(data, channel_axis)
    if spacing is None:
        return image
    ndim = 3 if image.slices > 1 or np.size(spacing) == 3 else 2
    z, y, x = (1.0, *check_spacing(spacing, ndim))[-3:]
    return replace(image, calibration=replace(image.calibration, z=z, y=y, x=x))


def raw_image(
    data: ImageLike, channel_axis: int | None, spacing: Sequence[float] | None
) -> tuple[Image, int]:
    """One plane or volume that fits in memory, and its number of spatial axes."""
    if has_named_axes(data):
        image = as_image(data, spacing=spacing)
        ndim = 3 if image.slices > 1 else 2
    else:
        array = np.asarray(data)
        if array.dtype.kind not in "biuf":
            raise InputError(f"An image holds real numbers; this one holds {array.dtype}.")
        # No stack is three or four pixels wide, so such a last axis is RGB or RGBA.
        rgb = channel_axis is None and array.ndim > 2 and array.shape[-1] in (3, 4)
        ndim = array.ndim - (rgb or channel_axis is not None)
        if ndim not in (2, 3) or not array.size:
            raise InputError(
                "An image has 2 or 3 axes besides its channels, and some pixels; this has shape "
                f"{array.shape}. Give channel_axis, or take one frame at a time."
            )
        sides = check_spacing(spacing, ndim)
        image = as_image(array[..., :3] if rgb else array, -1 if rgb else channel_axis, sides)
        image = replace(image, rgb=rgb)
    if image.frames > 1:
        raise InputError(f"This is a movie of {image.frames} frames. Give one frame, or use track.")
    if image.channels > MAX_CHANNELS:
        raise InputError(f"The image has more than {MAX_CHANNELS} channels. Check channel_axis.")
    if image.pixels.size > MAX_PIXELS_IN_MEMORY:
        raise InputError(
            f"The image has more than the {MAX_PIXELS_IN_MEMORY:,} values that fit in one piece. "
            "Save it, and let `demarcate segment` work through the file in chunks."
        )
    return image, ndim


class Volume(NamedTuple):
    """One time point in memory."""

    channels: np.ndarray
    """Axes C, (Z,) Y, X."""
    spacing: tuple[float, ...] | None
    """None if it is uncalibrated."""


def only_frame(image: Image) -> Volume:
    """The image's plane or volume. A movie is refused."""
    if image.frames > 1:
        raise InputError(
            f"{image.name} is a movie of {image.frames} frames. Give one frame, or use track."
        )
    channels = image.frame(0).swapaxes(0, 1)
    spacing = image.calibration.spacing(3 if image.slices > 1 else 2)
    known = set(spacing) != {1}
    return Volume(channels if image.slices > 1 else channels[:, 0], spacing if known else None)


def _from_array(data: Any, channel_axis: int | None) -> Image:
    array = np.asarray(data)
    axes = list("ZYX"[3 + (channel_axis is not None) - array.ndim :])
    if len(axes) + (channel_axis is not None) != array.ndim or len(axes) < 2:
        raise InputError(
            f"An array of shape {array.shape} is no plane or volume. Set channel_axis if it has "
            "channels, or give an xarray whose axes are named."
        )
    if channel_axis is not None:
        if channel_axis not in range(-array.ndim, array.ndim):
            raise InputError(f"channel_axis={channel_axis} is no axis of the shape {array.shape}.")
        axes.insert(channel_axis % array.ndim, "C")
    return Image(to_five_axes(array, "".join(axes)))


def _from_xarray(data: Any) -> Image:
    """Coordinates give the calibration, and their "units" attribute its unit."""
    names = {_LETTERS.get(str(name).lower(), "1"): name for name in data.dims}
    axes = "".join(_LETTERS.get(str(name).lower(), "1") for name in data.dims)
    for axis, name, size in zip(axes, data.dims, data.shape, strict=True):
        if size > 1 if axis == "1" else axes.count(axis) > 1:
            raise InputError(
                f"The axis {name!r} is not one of t, z, c, y and x. Rename or select it."
            )

    def step(axis: str, default: float) -> float:
        values = np.asarray(dict(data.coords).get(names.get(axis), ()))
        if len(values) < 2 or values.dtype.kind not in "iuf":
            return default
        return abs(float(values[-1]) - float(values[0])) / (len(values) - 1) or default

    def unit(axis: str, default: str) -> str:
        name = names.get(axis)
        return (
            str(data.coords[name].attrs.get("units", default)) if name in data.coords else default
        )

    x = step("X", 1.0)
    timing = step("T", 0.0), unit("T", "sec")
    calibration = Calibration(step("Z", x), step("Y", x), x, unit("X", "pixel"), *timing)
    pixels = to_five_axes(data.data if data.chunks else np.asarray(data), axes)
    rgb = pixels.shape[2] == 3 and ("S" in axes or (axes[-1] == "C" and pixels.dtype == np.uint8))
    return Image(pixels, str(data.name or "image"), calibration, rgb)
