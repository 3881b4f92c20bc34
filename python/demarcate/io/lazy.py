"""Pixels that stay on disk: a Dask array that reads only the chunks that are asked for."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import accumulate, product
from typing import Any

import numpy as np

from demarcate.core.errors import InputError, reading
from demarcate.core.image import Slices, readers
from demarcate.io.axes import to_five_axes

MAX_CHUNK_BYTES = 2**29
"""One stored chunk, tile or strip, decoded: it cannot be read in part."""

MAX_STORED_CHUNKS = 2**26

MAX_EMPTY_PIXELS = 2**34
"""A file with more must hold a byte of data for every `MAX_PIXELS_PER_BYTE` of them."""

MAX_PIXELS_PER_BYTE = 2**18

_TASK_PIXELS = 2**18
"""Smaller chunks are read several at a time."""


def lazy_pixels(stored: Any, name: str, axes: str, colours: int | None = None) -> Any:
    """A Zarr-like array as a Dask array with axes T, Z, C, Y, X, and `colours` of its samples."""
    view = _FiveAxes(stored, name, axes, colours)
    unit = dict(zip(axes, stored.chunks, strict=True))
    t, z, c, y, x = (unit.get(axis, 1) for axis in "TZCYX")
    height, width = view.shape[3:]
    while z * y * x < _TASK_PIXELS and (y < height or x < width):
        y, x = (2 * y, x) if x >= width or (y < x and y < height) else (y, 2 * x)
    return _as_dask(view, (t, z, c * view.samples, y, x))


def lazy_frames(
    make: Callable[..., np.ndarray], shape: tuple[int, ...], dtype: np.dtype, axes: int = 1
) -> Any:
    """A Dask array whose item at each index of its first `axes` is made when it is read."""
    return _as_dask(_Frames(make, shape, dtype, axes), (1,) * axes + shape[axes:])


def _as_dask(view: Any, chunks: tuple[int, ...]) -> Any:
    import dask.array

    meta, read = np.empty((0,) * len(chunks), view.dtype), type(view).__getitem__
    pixels = dask.array.from_array(view, chunks, name=False, getitem=read, meta=meta)
    readers[pixels.name] = view
    return pixels


def check_chunks(stored: Any, sizes: Iterable[int]) -> None:
    """Refuse a Zarr-like array that cannot be read piecewise. `sizes` are its stored bytes."""
    described = " x ".join(f"{side:,}" for side in stored.chunks)
    if math.prod(stored.chunks) * stored.dtype.itemsize > MAX_CHUNK_BYTES:
        raise InputError(
            f"The file is stored in pieces of {described} pixels, past the limit of "
            f"{MAX_CHUNK_BYTES:,} bytes for one. Save it in smaller tiles or chunks."
        )
    if math.prod(stored.shape) > MAX_STORED_CHUNKS * math.prod(stored.chunks):
        raise InputError(
            f"The file claims over {MAX_STORED_CHUNKS:,} pieces of {described} pixels, "
            "which is past the limit. Save it in larger tiles or chunks."
        )
    # Missing chunks read as zeros, so a few bytes of header could ask for days of work.
    pixels = math.prod(shape := stored.shape)
    needed = pixels // MAX_PIXELS_PER_BYTE
    if pixels > MAX_EMPTY_PIXELS and not any(held >= needed for held in accumulate(sizes)):
        raise InputError(
            f"The file claims {' x '.join(f'{side:,}' for side in shape)} pixels, but holds next "
            f"to no data, and the limit for such a file is {MAX_EMPTY_PIXELS:,}. "
            "Copy it again, or crop it to the part that holds data."
        )


class _FiveAxes:
    """A stored array in ImageJ's order of axes."""

    ndim = 5

    def __init__(self, stored: Any, name: str, axes: str, colours: int | None) -> None:
        self.stored, self.name, self.axes = stored, name, axes
        sizes = dict(zip(axes, stored.shape, strict=True))
        self.samples = min(sizes.get("S", 1), colours or sizes.get("S", 1))
        t, z, c, y, x = (sizes.get(axis, 1) for axis in "TZCYX")
        self.shape = (t, z, c * self.samples, y, x)
        self.dtype = np.dtype(np.uint8 if stored.dtype == bool else stored.dtype).newbyteorder("=")

    def __getitem__(self, window: Slices) -> np.ndarray:
        ends = [slice(*part.indices(n)[:2]) for part, n in zip(window, self.shape, strict=True)]
        parts = dict(zip("TZCYX", ends, strict=True)) | {"S": slice(0, self.samples)}
        first, skipped = divmod(ends[2].start, self.samples)
        parts["C"] = slice(first, -(-ends[2].stop // self.samples))
        with reading(self.name):
            block = self.stored[tuple(parts.get(axis, slice(0, 1)) for axis in self.axes)]
        channels = slice(skipped, skipped + ends[2].stop - ends[2].start)
        return np.asarray(to_five_axes(block, self.axes)[:, :, channels], self.dtype, order="C")


@dataclass(eq=False)
class _Frames:
    make: Callable[..., np.ndarray]
    shape: tuple[int, ...]
    dtype: np.dtype
    axes: int

    def __getitem__(self, window: Slices) -> np.ndarray:
        outer = [range(n)[part] for n, part in zip(self.shape, window[: self.axes], strict=False)]
        items = np.stack([self.make(*index)[window[self.axes :]] for index in product(*outer)])
        return items.reshape(*map(len, outer), *items.shape[1:])
