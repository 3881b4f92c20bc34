"""Check the arrays that a user hands in, and put their axes in order."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.core.limits import MAX_CHANNELS
from demarcate.io.arrays import only_frame
from demarcate.tissue.padding import NOTE, find_padding
from demarcate.tissue.source import Bands, Layer, Window, layer_of

_ALPHA_PROBE = 256


def as_source(image: Any, channel_axis: int | None, mask: Any, scribbles: Any) -> Bands:
    """A 2-D image or a stack, with or without a channel axis, as `Bands`.

    The arrays are copied: results are made later, when the caller may have reused them.
    """
    pixels = np.asarray(image)
    if channel_axis is None or (pixels.ndim == 2 and channel_axis == -1):
        pixels, channel_axis = pixels[..., None], -1
    if pixels.ndim not in (3, 4) or not pixels.size:
        raise InputError(
            f"An image of shape {np.shape(image)} cannot be classified. Give a picture or a "
            "stack, with channel_axis=None if it has no channels."
        )
    if channel_axis not in range(-pixels.ndim, pixels.ndim):
        raise InputError(
            f"channel_axis={channel_axis!r} is not an axis of an image of shape {pixels.shape}."
        )
    source = Bands(np.moveaxis(pixels, channel_axis, -3))
    if source.channels > MAX_CHANNELS:
        raise InputError(
            f"Axis {channel_axis} of shape {pixels.shape} holds {source.channels} channels, and "
            f"the limit is {MAX_CHANNELS}. Set channel_axis, or bin the bands."
        )
    marks = {"mask": mask, "scribbles": scribbles}
    for name, array in marks.items():
        if array is not None and np.shape(array) != source.shape:
            raise InputError(
                f"{name} has shape {np.shape(array)}, but the image's is {source.shape} without "
                "its channels. Give arrays that match, or set channel_axis."
            )
    inside, drawn = (
        None if a is None else layer_of(_numbers(np.array(a), n)) for n, a in marks.items()
    )
    own = np.moveaxis(np.array(_numbers(pixels, "image")), channel_axis, -3)
    source = Bands(own, (inside,) if inside else (), drawn)
    interleaved = channel_axis % pixels.ndim == pixels.ndim - 1
    return replace(source, alpha=interleaved and _ends_in_alpha(source))


def in_colour(image: Image) -> Image:
    """A palette picture as RGB. Any other image stays as it is."""
    if image.palette is None or image.channels > 1:
        return image
    pixels, paint = image.pixels, partial(_painted, palette=image.palette)
    if isinstance(pixels, np.ndarray):
        pixels = paint(pixels)
    else:
        chunks = (*pixels.chunks[:2], (3,), *pixels.chunks[3:])
        pixels = pixels.map_blocks(paint, chunks=chunks, meta=np.empty((0,) * 5, np.uint8))
    return replace(image, pixels=pixels, rgb=True, palette=None)


def _painted(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    return np.moveaxis(palette[:, indices[:, :, 0]], 0, 2)


def image_source(image: Image, mask: Any, scribbles: Any) -> Bands:
    """An image whose axes have names as `Bands`, without its transparent pixels."""
    channels = only_frame(in_colour(image)).channels
    source = as_source(channels, 0, mask, scribbles)
    if image.alpha is None:
        return source
    return _only_within(source, layer_of(np.array(image.alpha).reshape(source.shape)))


def without_padding(source: Bands) -> tuple[Bands, tuple[str, ...]]:
    """The source without the black that was painted into it, and a note if there was any."""
    unpadded = find_padding(source)
    return (source, ()) if unpadded is None else (_only_within(source, unpadded), (NOTE,))


def _only_within(source: Bands, layer: Layer) -> Bands:
    return replace(source, inside=(*source.inside, layer))


def alpha_notes(source: Bands, channel_axis: int | None) -> tuple[str, ...]:
    """Say what became of a fourth channel that is, or may be, alpha."""
    if source.alpha:
        return ("The fourth channel was taken as alpha: transparent pixels have no class.",)
    if source.channels == 4 and source.pixels.dtype == np.uint8 and channel_axis == -1:
        return ("The fourth channel was taken as a band. If it is alpha, give image[..., :3].",)
    return ()


def _numbers(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} holds {array.dtype} values. Give integers or floats.")
    return array


def _ends_in_alpha(source: Bands) -> bool:
    """Whether a fourth channel is fully opaque wherever it is not clear, as no band is."""
    if source.channels != 4:
        return False
    rows, columns = (slice(None, None, -(-size // _ALPHA_PROBE)) for size in source.shape[-2:])
    first = Window((0,) * (len(source.shape) - 2), rows, columns)
    last = source.pixels[first.channels_index][-1]
    full_scale = {"f": (1, 255), "u": (255, 65535), "i": (255,)}.get(last.dtype.kind, ())
    if last.max() not in full_scale:
        return False
    opaque = np.count_nonzero(last == last.max())
    considered = np.count_nonzero(last) if last.dtype == np.uint8 else last.size
    return bool(opaque > 0.6 * considered)
