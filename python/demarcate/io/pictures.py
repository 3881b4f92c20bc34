"""Read PNG, JPEG, BMP and GIF files, with their palettes and their transparency."""

from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
from PIL import ImageSequence

from demarcate.core.image import Image
from demarcate.io.axes import check_size, to_five_axes

# Demarcate's own limits apply, and Pillow's would refuse a stitched mask.
PIL.Image.MAX_IMAGE_PIXELS = None

_SMOOTH_RAMP = 3
"""The most that rounding bends a ramp of colours from one entry to the next."""


def read_picture(path: Path) -> Image:
    """The stored values: a palette is kept beside them."""
    with PIL.Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF")) as picture:
        check_size("ZYX", (getattr(picture, "n_frames", 1), *picture.size), lazy=False)
        if picture.mode == "P":
            return _indexed(picture)
        if picture.format == "PNG" and picture.mode in ("RGB", "RGBA"):
            array = imagecodecs.png_decode(path.read_bytes())[None]  # Pillow cuts 16 bits to 8
        else:
            array = np.stack([_values(page) for page in ImageSequence.Iterator(picture)])
    if array.ndim == 3:
        return Image(to_five_axes(array, "ZYX"))
    if array.shape[-1] in (2, 4):
        return with_alpha(array, "ZYXS")
    return Image(to_five_axes(array, "ZYXS"), rgb=True)


def with_alpha(array: np.ndarray, axes: str) -> Image:
    """An array whose last sample is opacity. If only that varies, it is the picture."""
    colour, alpha = (to_five_axes(part, axes) for part in np.split(array, [-1], axes.index("S")))
    if alpha.min() == alpha.max():
        return Image(colour, rgb=colour.shape[2] == 3)
    if not np.ptp(colour, axis=(0, 1, 3, 4)).any():
        return Image(alpha)
    return Image(colour, rgb=colour.shape[2] == 3, alpha=alpha[:, :, :1])


def as_palette(colours: np.ndarray) -> np.ndarray | None:
    """(3, n) colours if they are a palette, or None if they are a LUT: a ramp for intensities."""
    used = colours[:, : np.flatnonzero(colours.any(axis=0)).max(initial=0) + 1].astype(int)
    bends = np.abs(np.diff(used, 2)).sum(axis=0)
    if (used == used[0]).all() or (len(bends) and np.median(bends) <= _SMOOTH_RAMP):
        return None
    return np.pad(colours, ((0, 0), (0, max(256 - colours.shape[1], 0)))).astype(np.uint8)


def _indexed(picture: PIL.Image.Image) -> Image:
    palette = as_palette(np.reshape(picture.getpalette() or [0] * 3, (-1, 3)).T)
    alpha = None
    if "transparency" in picture.info and getattr(picture, "n_frames", 1) == 1:
        alpha = to_five_axes(np.array(picture.convert("RGBA").getchannel("A")), "YX")
    indices = np.stack([_values(page) for page in ImageSequence.Iterator(picture)])
    return Image(to_five_axes(indices, "ZYX"), palette=palette, alpha=alpha)


def _values(picture: PIL.Image.Image) -> np.ndarray:
    target = {"1": "L", "CMYK": "RGB"}.get(picture.mode)
    return np.array(picture.convert(target) if target else picture)
