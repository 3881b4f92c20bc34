"""Read any window of a TIFF series, decoding only the tiles or strips that it touches."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import TiffPageSeries

from demarcate.core.image import Slices
from demarcate.io.lazy import check_chunks, lazy_pixels

_MAPPED_BYTES = 2**25
"""Uncompressed rows are mapped so many at a time: mapped pages count as the process's memory."""


def lazy_tiff(pages: TiffPageSeries, axes: str, colours: int) -> Any:
    """A Dask array with axes T, Z, C, Y, X and `colours` samples. The file need not stay open."""
    stored = _Series(pages, axes)
    check_chunks(stored, stored.held_bytes())
    return lazy_pixels(stored, pages.keyframe.parent.filename, axes, colours)


class _Page(NamedTuple):
    path: Path
    offsets: np.ndarray
    sizes: np.ndarray

    @classmethod
    def at(cls, page: Any, offsets: Any, sizes: Any) -> "_Page":
        path = Path(page.parent.filehandle.path)
        return cls(path, np.array(offsets, np.int64), np.array(sizes, np.int64))

    def is_one_run(self) -> bool:
        ends = self.offsets + self.sizes
        return bool(self.sizes.all()) and np.array_equal(self.offsets[1:], ends[:-1])


class _Series:
    """A series as a row of planes, each of height x width x interleaved samples."""

    def __init__(self, series: TiffPageSeries, axes: str) -> None:
        first = series.keyframe
        self.shape, self.dtype = series.shape, series.dtype
        separate, self.depth, self.height, self.width, self.samples = first.shaped
        plane = self.height * self.width * self.samples
        self.row_axis = max(n for n in range(len(axes) - 1) if math.prod(self.shape[n:]) >= plane)
        if self.shape[self.row_axis :][:2] != (self.height, self.width):
            raise ValueError("its pages are not planes along y and x")
        self.stored_dtype = self.dtype.newbyteorder(first.parent.byteorder)
        self.decode, self.missing = first.decode, first.nodata
        self.jpeg = {"jpegtables": first.jpegtables, "jpegheader": first.jpegheader}
        self.pages: list[_Page | None]
        if series.dataoffset is not None:  # also ImageJ's stacks past 4 GB, which have one page
            self.pages = [_Page.at(first, [series.dataoffset], [series.nbytes])]
            self.plain, self.planes_per_page = True, math.prod(self.shape[: self.row_axis])
        else:
            self.pages = [p and _Page.at(p, p.dataoffsets, p.databytecounts) for p in series]
            self.plain = first.is_final and all(p and p.is_one_run() for p in self.pages)
            self.planes_per_page = separate * self.depth
        strip = (min(first.rowsperstrip or self.height, self.height), self.width)
        self.segment = (1, *(first.tile or strip))[-3:]
        chunks = {"X": 512} if self.plain else dict(zip("ZYX", self.segment, strict=True))
        stored = axes if axes.index("Y") == self.row_axis else "YX".rjust(len(axes))
        self.chunks = tuple(chunks.get(axis, 1) for axis in stored)

    def held_bytes(self) -> list[int]:
        """The bytes of each page, without holes in the file and segments that are shared."""
        pages = [page for page in self.pages if page is not None]
        if len(pages) == 1 and self.plain:
            status = pages[0].path.stat()
            return [512 * getattr(status, "st_blocks", 0) or status.st_size]
        return [int(p.sizes[np.unique(p.offsets, return_index=True)[1]].sum()) for p in pages]

    def __getitem__(self, window: Slices) -> np.ndarray:
        outer, (rows, columns, *inner) = window[: self.row_axis], window[self.row_axis :]
        sides = [part.stop - part.start for part in (*outer, rows, columns)]
        block = np.empty((*sides, *self.shape[len(sides) :]), self.dtype)
        planes = block.reshape(-1, *sides[-2:], self.samples)
        places = product(*(range(part.start, part.stop) for part in outer))
        # A tile that is several planes deep is decoded once for all of them.
        segment = lru_cache(None if self.segment[0] > 1 else 0)(self._segment)
        for place, plane in zip(places, planes, strict=True):
            index = int(np.ravel_multi_index(place, self.shape[: self.row_axis])) if place else 0
            number, within = divmod(index, self.planes_per_page)
            if self.plain:
                self._copy(number, within, rows, columns, plane)
            else:
                self._assemble(segment, number, within, rows, columns, plane)
        return block[(slice(None),) * len(sides) + tuple(inner)]

    def _copy(self, number: int, plane: int, rows: slice, columns: slice, out: np.ndarray) -> None:
        page = self.pages[number]
        assert page is not None
        row_bytes = self.width * self.samples * self.dtype.itemsize
        step = max(_MAPPED_BYTES // row_bytes, 1)
        for row in range(0, len(out), step):
            band = out[row : row + step]
            offset = int(page.offsets[0]) + (plane * self.height + rows.start + row) * row_bytes
            shape = (len(band), self.width, self.samples)
            band[:] = np.memmap(page.path, self.stored_dtype, "r", offset, shape)[:, columns]

    def _assemble(
        self,
        segment: Callable[[int, int], np.ndarray | None],
        number: int,
        plane: int,
        rows: slice,
        columns: slice,
        out: np.ndarray,
    ) -> None:
        (deep, tall, wide), (sample, z) = self.segment, divmod(plane, self.depth)
        layer = sample * -(-self.depth // deep) + z // deep
        down, across = -(-self.height // tall), -(-self.width // wide)
        for top, left in product(
            range(rows.start - rows.start % tall, rows.stop, tall),
            range(columns.start - columns.start % wide, columns.stop, wide),
        ):
            y, x = max(top, rows.start), max(left, columns.start)
            part = out[y - rows.start : top + tall - rows.start]
            part = part[:, x - columns.start : left + wide - columns.start]
            values = segment(number, (layer * down + top // tall) * across + left // wide)
            if values is None:
                part[:] = self.missing
            else:
                part[:] = values[z % deep, y - top :, x - left :][: part.shape[0], : part.shape[1]]

    def _segment(self, number: int, index: int) -> np.ndarray | None:
        """One tile or strip of a page, or None if the file leaves it out."""
        page = self.pages[number]
        if page is None or not (page.offsets[index] and page.sizes[index]):
            return None
        with page.path.open("rb") as file:
            file.seek(page.offsets[index])
            return self.decode(file.read(page.sizes[index]), index, **self.jpeg)[0]
