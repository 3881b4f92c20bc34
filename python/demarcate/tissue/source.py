"""An image that is read one window at a time, so that it need not fit in memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import prod

import numpy as np

from demarcate.core import progress
from demarcate.core.fields import Field
from demarcate.core.grid import box_over, extent, read, slices, widened
from demarcate.core.image import Image
from demarcate.inputs.marks import Marks

_CHANNELS_OF_FULL_TILES = 16


Window = tuple[Field, np.ndarray]
"""A plane, and a box in it."""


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
    """An image, and what the user marked on it. Its planes are smoothed one by one."""

    image: Image
    in_slices: bool = False
    """The bands are its slices, and not its channels."""
    inside: tuple[Marks, ...] = ()
    """Only where all of them are non-zero is looked at."""
    scribbles: Marks | None = None
    """Class numbers, 0 where unmarked."""
    shading: Shading | None = None
    """The illumination that `read` divides by."""
    held: tuple[np.ndarray, np.ndarray] | None = None
    """A box, and its bands in memory. It holds every window that is then asked for."""
    notes: tuple[str, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the class map: T, Z, Y, X."""
        t, z, _, y, x = self.image.pixels.shape
        return t, 1 if self.in_slices else z, y, x

    @property
    def channels(self) -> int:
        return self.image.slices if self.in_slices else self.image.channels

    @property
    def pixel_type(self) -> str:
        return np.dtype(self.image.pixels.dtype).name

    def side(self, full: int) -> int:
        """Of a window: half of `full` where there are many channels."""
        return full // 2 if self.channels > _CHANNELS_OF_FULL_TILES else full

    def tiles(self, side: int, order: Callable[[int], Iterable[int]] = range) -> Iterator[Window]:
        """Windows that cover every plane. They are made on demand: there may be millions."""
        side, (*planes, height, width) = self.side(side), self.shape
        total = prod(counts := (*planes, -(-height // side), -(-width // side)))
        for number in progress.steps(order(total), "Reading the image", total):
            t, z, row, column = map(int, np.unravel_index(number, counts))
            rows = row * side, min((row + 1) * side, height)
            columns = column * side, min((column + 1) * side, width)
            yield Field(t, z, 0), np.array([(0, 1), rows, columns])

    def chosen(self, field: Field, box: np.ndarray) -> np.ndarray:
        """Where in a window the user wants classes."""
        chosen = np.ones(extent(box)[1:], bool)
        for marks in self.inside:
            chosen &= marks(field, box) != 0
        return chosen

    def values(self, field: Field, box: np.ndarray) -> np.ndarray:
        if self.held is not None:
            return self.held[1][:, *slices(box, self.held[0], 2)]
        if self.in_slices:
            bands = np.vstack([(0, self.channels), box[1:]])
            return read(self.image, field._replace(z=None), bands)[0]
        return read(self.image, field, box)

    def stored(self, field: Field, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bands of a window as they are stored, and where they can be used."""
        values, usable = self.values(field, box), self.chosen(field, box)
        if values.dtype.kind == "f":
            usable &= np.isfinite(values).all(axis=0)
        return values, usable

    def around(self, box: np.ndarray, halo: int) -> np.ndarray:
        return widened(box, [halo] * 2, box_over(self.shape[2:]))

    def read(self, field: Field, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `stored`, but evenly lit, and with a number in every pixel."""
        values, usable = self.stored(field, box)
        if not usable.all():
            values = np.where(usable, values, 0)
        if self.shading is not None:
            values = values / self.shading.gain(*np.ogrid[slices(box, ndim=2)])
        return values, usable
