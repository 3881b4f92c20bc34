"""Cut the planes and volumes of an image into tiles that fit in memory.

Every box here is a (3, 2) array of starts and stops along z, y and x within one field. A plane is
a volume of one slice.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.image import Image, Slices, read_window
from demarcate.core.limits import LARGE_PIXELS

MAX_TILES = 2**20

_TILE_PIXELS, _TILE_BYTES = 2**24, 2**27

Sides = tuple[int, ...]


class Tile(NamedTuple):
    number: int
    field: Field
    box: np.ndarray


class Batch(NamedTuple):
    """Whole clumps of one field that lie close together, and a box that holds them."""

    number: int
    field: Field
    box: np.ndarray
    clumps: np.ndarray
    """Their rising indices among the field's clumps, which are in scan order."""


@dataclass(frozen=True)
class Grid:
    """The same tiles in each field, numbered field after field in scan order."""

    frames: Sequence[int]
    depths: Sequence[int | None]
    """The slices that are fields, or only None if the fields are volumes."""
    channels: Sequence[int]
    """The input's channel behind each channel of the results."""
    shape: Sides
    """Of one field."""
    sides: Sides
    budget: int
    """The pixels that a task can afford to hold."""

    @classmethod
    def over(
        cls, image: Image, fields: Sequence[Field], budget: int, chunk_size: int | None
    ) -> "Grid":
        """Cubes of side `chunk_size` or, without one, tiles that suit the storage."""
        frames, depth, _, height, width = image.pixels.shape
        volumes = fields[0].ndim == 3
        shape = (depth if volumes else 1, height, width)
        if chunk_size is None:
            _, z, _, y, x = getattr(image.pixels, "chunksize", (1,) * 5)
            sides = tuple(map(_power_of_two, map(min, (z, y, x), shape)))
            sides = _grown(shrunk(sides, shape, budget), shape, budget)
        else:
            # A multiple of 128 can be halved into chunks of the results.
            side = chunk_size if chunk_size < 256 else chunk_size - chunk_size % 128
            sides = shrunk((min(side, _power_of_two(max(shape))),) * 3, shape, LARGE_PIXELS)
        channels = sorted({field.c for field in fields})
        depths = [None] if volumes else range(depth)
        grid = cls(range(frames), depths, channels, shape, sides, budget)
        if len(fields) * grid.per_field > MAX_TILES:
            raise InputError(
                f"The image would be {len(fields) * grid.per_field:,} chunks, and the limit is "
                f"{MAX_TILES:,}. Set a larger 'chunk_size', or divide the file."
            )
        return grid

    @classmethod
    def single(cls, image: Image, field: Field) -> "Grid":
        """One field as one tile."""
        shape = extent(whole_box(image, field))
        return cls([field.t], [field.z], [field.c], shape, shape, math.prod(shape))

    @property
    def ndim(self) -> int:
        return 3 if self.depths[0] is None else 2

    @cached_property
    def counts(self) -> Sides:
        """Tiles along each axis."""
        return tuple(-(-n // side) for n, side in zip(self.shape, self.sides, strict=True))

    @cached_property
    def per_field(self) -> int:
        return math.prod(self.counts)

    @property
    def whole(self) -> np.ndarray:
        """The box of a field."""
        return box_over(self.shape)

    def fields(self) -> list[Field]:
        return [Field(*place) for place in product(self.frames, self.depths, self.channels)]

    def number(self, field: Field) -> int:
        """Its index in `fields`."""
        plane = self.frames.index(field.t) * len(self.depths) + self.depths.index(field.z)
        return plane * len(self.channels) + self.channels.index(field.c)

    def locating(self, field: Field, image: Image) -> AbstractContextManager[None]:
        """Let an error name its field, if there are several."""
        return in_field(field, image, len(self.frames) * len(self.depths) * len(self.channels) > 1)

    def coarser(self) -> "Grid":
        """With as many of these tiles in each of its own as the budget allows."""
        return replace(self, sides=_grown(self.sides, self.shape, self.budget))

    def tiles(self) -> list[Tile]:
        places = product(self.fields(), list(boxes_in(self.whole, self.sides)))
        return [Tile(number, field, box) for number, (field, box) in enumerate(places)]

    def touching(self, field: Field, box: np.ndarray) -> list[int]:
        """The numbers of the tiles that `box` overlaps."""
        _, down, across = self.counts
        ranges = [
            range(low // side, -(-high // side))
            for (low, high), side in zip(box.tolist(), self.sides, strict=True)
        ]
        first = self.number(field) * self.per_field
        return [first + (z * down + y) * across + x for z, y, x in product(*ranges)]


@contextmanager
def in_field(field: Field, image: Image, several: bool = True) -> Iterator[None]:
    """Say in an error where it happened, if there are `several` fields."""
    try:
        yield
    except InputError as error:
        if not several:
            raise
        raise type(error)(f"{field.describe(image)}{error}") from None


def check_fields(image: Image, stack: str) -> None:
    """Refuse an image with too many planes or volumes, before a list of them is made."""
    count = image.frames * image.channels * (image.slices if stack == "slices" else 1)
    if count > MAX_TILES:
        raise InputError(
            f"The image has {count:,} planes or volumes, and the limit is {MAX_TILES:,}. "
            "Divide the file."
        )


def affordable(*images: Image) -> int:
    """The pixels of a tile of these images: fewer where they have colours or many channels."""
    pixels = _TILE_PIXELS // (4 if images[0].rgb else 1)
    size = sum(image.channels * image.pixels.dtype.itemsize for image in images)
    return min(pixels, _TILE_BYTES // size)


def boxes_in(box: np.ndarray, sides: Sides) -> Iterator[np.ndarray]:
    """Boxes of these sides that cover `box`, in scan order."""
    spans = [
        [(start, min(start + side, high)) for start in range(low, high, side)]
        for (low, high), side in zip(box.tolist(), sides, strict=True)
    ]
    return map(np.array, product(*spans))


def whole_box(image: Image, field: Field) -> np.ndarray:
    return box_over(shape_of(image, field))


def shape_of(image: Image, field: Field) -> Sides:
    return (image.slices, *image.pixels.shape[3:])[-field.ndim :]


def middle(box: np.ndarray, sides: Sides) -> np.ndarray:
    """The box of at most these sides in the middle of `box`."""
    low = box[:, 0] + np.maximum(np.subtract(extent(box), sides), 0) // 2
    return np.column_stack([low, np.minimum(low + sides, box[:, 1])])


def box_of(sides: Sequence[slice]) -> np.ndarray:
    """From the slices of a plane or volume."""
    return np.array([(0, 1), *((side.start, side.stop) for side in sides)][-3:])


def box_over(shape: Sequence[int]) -> np.ndarray:
    """That of a whole plane or volume."""
    return np.outer((1, *shape)[-3:], (0, 1))


def widened(box: np.ndarray, margin: int | Sequence[int], whole: np.ndarray) -> np.ndarray:
    """`box` with a margin, for each of the last axes or for all, but within `whole`."""
    margins = np.r_[[0] * (3 - np.size(margin)), margin] if np.ndim(margin) else [margin] * 3
    return np.clip(box + np.outer(margins, (-1, 1)).astype(int), 0, whole[:, 1:])


def enclosing(boxes: np.ndarray) -> np.ndarray:
    return np.column_stack([boxes[..., 0].min(axis=0), boxes[..., 1].max(axis=0)])


def extent(box: np.ndarray) -> Sides:
    return tuple((box[:, 1] - box[:, 0]).tolist())


def slices(box: np.ndarray, within: np.ndarray | None = None, ndim: int = 3) -> Slices:
    """The index of `box` in an array of `ndim` axes that holds the field, or the box `within`."""
    ends = box if within is None else box - within[:, :1]
    return tuple(slice(low, high) for low, high in ends[-ndim:].tolist())


def window(field: Field, box: np.ndarray, channels: slice) -> Slices:
    """The index of a field's box in an array with axes T, Z, C, Y, X."""
    depths, rows, columns = slices(box)
    depths = depths if field.z is None else slice(field.z, field.z + 1)
    return slice(field.t, field.t + 1), depths, channels, rows, columns


def read(image: Image, field: Field, box: np.ndarray, channel: int | None = None) -> np.ndarray:
    """All channels, or only one, of a field's box, with axes C, (Z,) Y, X."""
    channels = slice(None) if channel is None else slice(channel, channel + 1)
    block = read_window(image.pixels, window(field, box, channels))[0]
    return np.moveaxis(block, 1, 0) if field.z is None else block[0]


def shrunk(sides: Sides, shape: Sides, pixels: int) -> Sides:
    """Halve the longest side that is even, until a tile has no more than `pixels`."""
    while math.prod(used := tuple(map(min, sides, shape))) > pixels:
        even = [axis for axis in range(3) if sides[axis] % 2 == 0]
        if not even:
            break
        longest = max(even, key=used.__getitem__)
        sides = tuple(side // 2 if axis == longest else side for axis, side in enumerate(sides))
    return sides


def _grown(sides: Sides, shape: Sides, pixels: int) -> Sides:
    """Double the shortest side while a tile stays within `pixels`."""
    while short := [axis for axis in (2, 1, 0) if sides[axis] < shape[axis]]:
        shortest = min(short, key=sides.__getitem__)
        larger = tuple(side * 2 if axis == shortest else side for axis, side in enumerate(sides))
        if math.prod(map(min, larger, shape)) > pixels:
            break
        sides = larger
    return sides


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
