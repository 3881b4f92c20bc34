"""Bring a file's axes into ImageJ's order, and refuse sizes past the limits before reading."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.limits import MAX_CHANNELS, MAX_PIXELS, MAX_PIXELS_IN_MEMORY, MAX_SIDE


def name_axes(axes: str, shape: Sequence[int]) -> str:
    """Rename tifffile's axes to T, Z, C, Y, X and S (colour samples); "1" is one to drop.

    As in ImageJ, pages with no stated meaning are slices.
    """
    named = ""
    for axis, size in zip(axes, shape, strict=True):
        if axis in "TZCYXS":
            named += axis
        else:
            named += "1" if size == 1 else "C" if axis == "E" else "Z"
    if any(named.count(axis) > 1 for axis in "TZCYXS") or not {"X", "Y"} <= set(named):
        raise InputError(
            f"The file does not say which axes of {tuple(shape)} are slices, channels and frames. "
            "Save it as an ImageJ hyperstack or an OME-TIFF."
        )
    return named


def check_size(axes: str, shape: Sequence[int], lazy: bool) -> None:
    """Refuse an image that is past a limit."""
    sizes = dict(zip(axes, shape, strict=True))
    pixels, limit = math.prod(shape), MAX_PIXELS if lazy else MAX_PIXELS_IN_MEMORY
    described = " x ".join(f"{size:,}" for size in shape)
    if pixels == 0:
        raise InputError(f"The image has no pixels ({described}).")
    if pixels > limit or max(shape) > MAX_SIDE:
        raise InputError(
            f"The file claims {described} pixels, past the limit of {limit:,} in all "
            f"and {MAX_SIDE:,} along an axis. If that is its true size, crop it."
        )
    channels = max(sizes.get("C", 1), sizes.get("S", 1))
    if channels > MAX_CHANNELS:
        raise InputError(
            f"The file has {channels:,} channels; the limit is {MAX_CHANNELS}. If they are "
            "slices or frames, say so in ImageJ's Image > Properties, and save it again."
        )


def to_five_axes(array: Any, axes: str) -> Any:
    """A NumPy or Dask array with axes T, Z, C, Y, X. Colour samples become channels."""
    array = array[tuple(0 if axis == "1" else slice(None) for axis in axes)]
    axes = axes.replace("1", "")
    missing = "".join(axis for axis in "TZCSYX" if axis not in axes)
    array = array[(None,) * len(missing)]
    array = array.transpose([(missing + axes).index(axis) for axis in "TZCSYX"])
    t, z, c, s, y, x = array.shape
    return array.reshape(t, z, c * s, y, x)


def with_planes_as(image: Image, meaning: str | None) -> Image:
    """A plain stack with its planes taken as "slices", "frames", "channels" or "colours"."""
    counts = image.pixels.shape[:3]
    if meaning is None or max(counts) == 1:
        return image
    if math.prod(counts) > max(counts) or (meaning == "colours" and max(counts) != 3):
        raise InputError(
            f"{image.name} is {image.describe()}, so its planes cannot all be {meaning}. "
            "Leave the option 'planes' out."
        )
    axes = counts.index(max(counts)), {"frames": 0, "slices": 1}.get(meaning, 2)
    pixels = image.pixels.swapaxes(*axes)
    check_size("TZCYX", pixels.shape, lazy=True)
    return replace(image, pixels=pixels, rgb=meaning == "colours", alpha=None, palette=None)
