"""An image that is read one window at a time, so that it need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from demarcate.core import progress

_CHANNELS_OF_FULL_TILES = 16


@dataclass(frozen=True)
class Rectangle:
    """A rectangle in one plane."""

    plane: tuple[int, ...]
    rows: slice
    columns: slice

    @property
    def index(self) -> tuple[Any, ...]:
        """Its place in an array without a channel axis."""
        return (*self.plane, self.rows, self.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    def widened(self, halo: int, shape: tuple[int, ...]) -> tuple["Rectangle", tuple[Any, ...]]:
        """This window with a rim, and the index that cuts the rim off again."""
        outer, inner = [], []
        for span, size in zip((self.rows, self.columns), shape[-2:], strict=True):
            start = max(span.start - halo, 0)
            outer.append(slice(start, min(span.stop + halo, size)))
            inner.append(slice(span.start - start, span.stop - start))
        return Rectangle(self.plane, *outer), (..., *inner)


Layer = Callable[[Rectangle], np.ndarray]
"""Gives one number for each pixel of a window."""


def layer_of(array: Any) -> Layer:
    """From an array with axes (..., y, x)."""
    return lambda window: np.asarray(array[window.index])


@dataclass(frozen=True)
class Shading:
    """Uneven illumination: the logarithm of the gain is a quadratic in y and x."""

    coefficients: np.ndarray
    shape: tuple[int, ...]

    @staticmethod
    def terms(y: np.ndarray, x: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
        v, u = y / shape[-2] - 0.5, x / shape[-1] - 0.5
        return [np.ones_like(u), u, v, u * u, u * v, v * v]

    def gain(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        pairs = zip(self.coefficients, self.terms(y, x, self.shape), strict=True)
        return np.exp(sum(factor * term for factor, term in pairs)).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Bands:
    """Pixels, in an array of NumPy's, Dask's or Zarr's, and what the user marked on them."""

    pixels: Any
    """Axes (..., channel, y, x). The leading axes count planes, which are smoothed one by one."""
    inside: tuple[Layer, ...] = ()
    """Only where all of them are non-zero is looked at."""
    scribbles: Layer | None = None
    """Class numbers, 0 where unmarked."""
    shading: Shading | None = None
    """The illumination that `read` divides by."""
    held: tuple[Rectangle, np.ndarray] | None = None
    """A window's channels in memory. It holds every window that is then asked for."""

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the class map."""
        return (*self.pixels.shape[:-3], *self.pixels.shape[-2:])

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[-3])

    @property
    def pixel_type(self) -> str:
        return np.dtype(self.pixels.dtype).name

    def side(self, full: int) -> int:
        """Of a window: half of `full` where there are many channels."""
        return full // 2 if self.channels > _CHANNELS_OF_FULL_TILES else full

    def tiles(
        self, side: int, order: Callable[[int], Iterable[int]] = range
    ) -> Iterator[Rectangle]:
        """Windows that cover every plane. They are made on demand: there may be millions."""
        side, (*planes, height, width) = self.side(side), self.shape
        total = prod(counts := (*planes, -(-height // side), -(-width // side)))
        for number in progress.steps(order(total), "Reading the image", total):
            *plane, row, column = map(int, np.unravel_index(number, counts))
            rows = slice(row * side, min((row + 1) * side, height))
            columns = slice(column * side, min((column + 1) * side, width))
            yield Rectangle(tuple(plane), rows, columns)

    def chosen(self, window: Rectangle) -> np.ndarray:
        """Where in `window` the user wants classes."""
        chosen = np.ones(window.shape, bool)
        for layer in self.inside:
            chosen &= layer(window) != 0
        return chosen

    def values(self, window: Rectangle) -> np.ndarray:
        if self.held is None:
            return np.asarray(self.pixels[*window.plane, :, window.rows, window.columns])
        outer, values = self.held
        top, left = window.rows.start - outer.rows.start, window.columns.start - outer.columns.start
        return values[:, top : top + window.shape[0], left : left + window.shape[1]]

    def stored(self, window: Rectangle) -> tuple[np.ndarray, np.ndarray]:
        """The bands of `window` as they are stored, and where they can be used."""
        values, usable = self.values(window), self.chosen(window)
        if values.dtype.kind == "f":
            usable &= np.isfinite(values).all(axis=0)
        return values, usable

    def read(self, window: Rectangle) -> tuple[np.ndarray, np.ndarray]:
        """Like `stored`, but evenly lit, and with a number in every pixel."""
        values, usable = self.stored(window)
        if not usable.all():
            values = np.where(usable, values, 0)
        if self.shading is not None:
            values = values / self.shading.gain(*np.ogrid[window.rows, window.columns])
        return values, usable
