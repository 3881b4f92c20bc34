"""Turn whatever a Python user holds into an image with named axes."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from demarcate.core.channels import channel_names
from demarcate.core.errors import InputError
from demarcate.core.image import Calibration, Image
from demarcate.core.limits import MAX_CHANNELS, MAX_PIXELS_IN_MEMORY
from demarcate.inputs.calibration import with_spacing
from demarcate.io.axes import to_five_axes
from demarcate.io.calibration import stamped
from demarcate.io.lazy import lazy_frames
from demarcate.io.names import ROI_SUFFIXES

ImageLike: TypeAlias = ArrayLike | Image | str | os.PathLike[str]

_ALPHA_PROBE = 256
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


def is_rois(data: Any) -> bool:
    """Whether `data` is the path of a ROI file."""
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in ROI_SUFFIXES


def as_image(
    data: Any,
    channel_axis: int | None = None,
    spacing: Sequence[float] | None = None,
    *,
    like: Image | None = None,
    movie: bool = False,
    colours: bool = True,
) -> Image:
    """An image from a path, an `Image`, an xarray with named axes, or an array.

    An array has the axes (z,) y, x, after time if it is a `movie`, and any channels on
    `channel_axis`. Without that, a last axis of 3 or 4 is RGB(A) where `colours` are possible, and
    an array that lies on the image `like` may have its channels first or last. All but a movie is
    copied: results are made later, when the caller may have reused the array.
    """
    if isinstance(data, str | os.PathLike):
        from demarcate.io.read import read

        image = read(data)
    elif isinstance(data, Image):
        image = data
    elif has_named_axes(data):
        image = _from_xarray(data)
    else:
        array = _frames(data) if movie else data
        image, axes = _from_array(array, channel_axis, like, movie, colours)
        if spacing is not None and np.size(spacing) == 3 and "Z" not in axes and like is None:
            raise InputError(f"spacing must be 2 sizes for a plane, along y and x: {spacing}.")
    if isinstance(image.pixels, np.ndarray) and not (movie or isinstance(data, str | os.PathLike)):
        image = replace(image, pixels=image.pixels.copy())
    if spacing is None:
        return image
    sizes = np.asarray(spacing, float)
    ndim = 3 if image.slices > 1 or sizes.shape == (3,) else 2
    if sizes.shape not in ((), (2,), (3,)) or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(f"spacing must be {ndim} positive sizes, one for each axis: {spacing}.")
    unit = "unit" if image.calibration.unit == "pixel" else image.calibration.unit
    return with_spacing(image, sizes.tolist() if sizes.ndim else [float(sizes)] * ndim, unit)


def _frames(movie: Any) -> Any:
    """An array with time on axis 0. Anything else whose items are frames is read one at a time."""
    if isinstance(movie, np.ndarray) and not isinstance(movie, np.memmap):
        return movie
    try:
        length = int(movie.shape[0] if hasattr(movie, "shape") else len(movie))
    except (TypeError, IndexError):
        length = 0
    if not length or isinstance(movie, bytes):
        raise InputError("A movie must be an array with time on axis 0, or a list of frames.")
    first = np.asarray(movie[0])
    read = partial(_frame, movie, first.shape)
    if isinstance(movie, list | tuple):
        return np.stack([read(t) for t in range(length)])
    return lazy_frames(read, (length, *first.shape), first.dtype)


def _frame(movie: Any, shape: tuple[int, ...], t: int) -> np.ndarray:
    frame = np.asarray(movie[t])
    if frame.shape != shape:
        raise InputError(
            f"The frame at index {t} has shape {frame.shape} and the first has {shape}. "
            "Crop or pad the frames to one size."
        )
    return frame


def _from_array(
    data: Any, channel_axis: int | None, like: Image | None, movie: bool, colours: bool
) -> tuple[Image, list[str]]:
    """Also returns the letters of the array's axes."""
    array = data if movie else np.asarray(data)
    if array.dtype.kind not in "biuf":
        raise InputError(f"An image holds real numbers; this one holds {array.dtype}.")
    shape, rgb = array.shape[movie:], False
    if channel_axis is None and (like is None or not _lies_on(shape, like)):
        # No stack is three or four pixels wide.
        rgb = colours and len(shape) > 2 and shape[-1] in (3, 4)
        if like is not None:
            first, last = _lies_on(shape[1:], like), _lies_on(shape[:-1], like)
            rgb = rgb and last and (shape[-1] == 3 or _ends_in_alpha(array))
            if first and last and not rgb:
                raise InputError(f"Give channel_axis: either end of {shape} could be the channels.")
            channel_axis = int(movie) if first else -1 if last else None
        channel_axis = -1 if rgb else channel_axis
    ndim = len(shape) - (channel_axis is not None)
    if ndim not in (2, 3) or not array.size:
        raise InputError(
            f"{'A movie has time on axis 0, then' if movie else 'An image has'} 2 or 3 axes "
            f"besides its channels, and some pixels; this has shape {array.shape}. Give "
            "channel_axis, or an xarray whose axes are named."
        )
    axes = list("T" * movie + "ZYX"[-ndim:])
    if channel_axis is not None:
        if channel_axis not in range(-array.ndim, array.ndim) or channel_axis % array.ndim < movie:
            raise InputError(
                f"channel_axis={channel_axis!r} is not an axis of channels in {array.shape}."
            )
        axes.insert(channel_axis % array.ndim, "C")
    pixels = to_five_axes(array, "".join(axes))
    if pixels.shape[2] > MAX_CHANNELS:
        raise InputError(f"The image has more than {MAX_CHANNELS} channels. Check channel_axis.")
    if not movie and pixels.size > MAX_PIXELS_IN_MEMORY:
        raise InputError(
            f"The image has more than the {MAX_PIXELS_IN_MEMORY:,} values that fit in one piece. "
            "Save it, and let the `demarcate` command work through the file in chunks."
        )
    if not rgb:
        return Image(pixels), axes
    alpha = pixels[:, :, 3:].copy() if shape[-1] == 4 else None
    return Image(pixels[:, :, :3], rgb=True, alpha=alpha), axes


def _lies_on(shape: tuple[int, ...], like: Image) -> bool:
    """Whether an array of this shape is one plane of `like`, or one volume."""
    _, depth, _, *plane = like.pixels.shape
    return shape in ((depth, *plane), (*plane,))


def are_colours(array: np.ndarray) -> bool:
    """Whether a last axis that holds channels is RGB or RGBA."""
    return array.ndim > 2 and (array.shape[-1] == 3 or _ends_in_alpha(array))


def _ends_in_alpha(array: Any) -> bool:
    """Whether a fourth channel is fully opaque wherever it is not clear, as no band is."""
    if array.shape[-1] != 4 or not array.size:
        return False
    rows, columns = (slice(None, None, -(-size // _ALPHA_PROBE)) for size in array.shape[-3:-1])
    last = np.asarray(array[(0,) * (array.ndim - 3)][rows, columns, 3])
    full_scale = {"f": (1, 255), "u": (255, 65535), "i": (255,)}.get(last.dtype.kind, ())
    if last.max() not in full_scale:
        return False
    considered = np.count_nonzero(last) if last.dtype == np.uint8 else last.size
    return bool(np.count_nonzero(last == last.max()) > 0.6 * considered)


def _from_xarray(data: Any) -> Image:
    """Coordinates give the calibration, and their "units" attribute its unit."""
    names = {_LETTERS.get(str(name).lower(), "1"): name for name in data.dims}
    axes = "".join(_LETTERS.get(str(name).lower(), "1") for name in data.dims)
    for axis, name, size in zip(axes, data.dims, data.shape, strict=True):
        if size > 1 if axis == "1" else axes.count(axis) > 1:
            raise InputError(
                f"The axis {name!r} is not one of t, z, c, y and x. Rename or select it."
            )

    def along(axis: str) -> list[float]:
        values = np.atleast_1d(dict(data.coords).get(names.get(axis), ()))
        return values.tolist() if values.dtype.kind in "iuf" else []

    def step(axis: str, default: float) -> float:
        values = along(axis) or [0]
        return abs(values[-1] - values[0]) / max(len(values) - 1, 1) or default

    def unit(axis: str, default: str) -> str:
        name = names.get(axis)
        return (
            str(data.coords[name].attrs.get("units", default)) if name in data.coords else default
        )

    x = step("X", 1.0)
    length = unit("X", "pixel" if x == 1 else "unit")
    sizes = Calibration(step("Z", x), step("Y", x), x, length, guessed_z=not step("Z", 0))
    calibration = stamped(sizes, dict(enumerate(along("T"))), unit("T", "sec"))
    pixels = to_five_axes(data.data if data.chunks else np.asarray(data), axes)
    rgb = pixels.shape[2] == 3 and ("S" in axes or (axes[-1] == "C" and pixels.dtype == np.uint8))
    labels = np.atleast_1d(dict(data.coords).get(names.get("C"), ())).tolist()
    named = channel_names(label for label in labels if isinstance(label, str))
    return Image(pixels, str(data.name or "image"), calibration, rgb, names=named)
