"""Write an OME-Zarr image (NGFF 0.4) tile by tile, with smaller copies for viewers."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from demarcate import __version__
from demarcate.core.executor import Executor, Job
from demarcate.core.fields import Field
from demarcate.core.grid import Grid, Sides, Tile, box_over, boxes_in, extent, shrunk, window
from demarcate.core.image import Image
from demarcate.io.calibration import LENGTHS, TIMES
from demarcate.io.zarr import ORIGIN

_CHUNK_PIXELS = 2**21
_SMALLEST_SIDE = 1024
"""No smaller copy is made of a level whose planes fit within this."""

_CODEC: dict[str, Any] = {"id": "blosc", "cname": "zstd", "clevel": 1, "shuffle": 0}
_TYPES = {"t": "time", "c": "channel", "z": "space", "y": "space", "x": "space"}


@dataclass(frozen=True)
class Pyramid:
    """An image on disk. Each of its chunks lies in one tile, so that tasks never share a file."""

    path: Path
    shape: Sides
    """T, C, Z, Y, X. Of the first three, those of length 1 are not stored."""
    steps: tuple[Sides, ...]
    """For each level, the distance between its pixels along z, y and x."""

    @classmethod
    def create(
        cls,
        path: Path,
        like: Image,
        grid: Grid,
        channels: int,
        dtype: Any,
        attributes: Mapping[str, Any],
    ) -> "Pyramid":
        """An image of zeros with the frames, calibration and position of `like`."""
        import zarr

        t, z, _, y, x = like.pixels.shape
        steps = _steps((z, y, x), like.calibration.spacing(3))
        pyramid = cls(path, (t, channels, z, y, x), steps)
        chunk = tuple(map(min, shrunk(grid.sides, grid.shape, _CHUNK_PIXELS), grid.shape))
        group = zarr.open_group(path, mode="w", zarr_format=2)
        for level in range(len(pyramid.steps)):
            sides = pyramid.sides(level)
            group.create_array(
                str(level),
                shape=pyramid.stored((t, channels, *sides)),
                chunks=pyramid.stored((1, 1, *map(min, chunk, sides))),
                dtype=dtype,
                fill_value=0,
                compressors=_CODEC,
                chunk_key_encoding={"name": "v2", "separator": "/"},
            )
        group.attrs.update({"multiscales": [pyramid._describe(like)], **attributes})
        return pyramid

    def stored(self, values: tuple[Any, ...]) -> tuple[Any, ...]:
        """Of one value for each of T, C, Z, Y and X, those of the axes that are stored."""
        kept = [length > 1 for length in self.shape[:3]] + [True, True]
        return tuple(value for value, keep in zip(values, kept, strict=True) if keep)

    def sides(self, level: int) -> Sides:
        return tuple(
            -(-n // step) for n, step in zip(self.shape[2:], self.steps[level], strict=True)
        )

    def level(self, level: int = 0) -> Any:
        import zarr

        return zarr.open_array(self.path / str(level), mode="r+", zarr_format=2)

    def write(self, field: Field, box: np.ndarray, channel: int, block: np.ndarray) -> None:
        """Store one channel of a tile. Zeros are there already."""
        if block.any():
            array, index = self.level(), self._index(field, box, channel)
            sides = [part.stop - part.start for part in index]
            array[index] = block.astype(array.dtype, copy=False).reshape(sides)

    def read(self, field: Field, box: np.ndarray, channel: int) -> np.ndarray:
        """One channel of a box, with axes Z, Y, X."""
        return self.level()[self._index(field, box, channel)].reshape(extent(box))

    def finish(self, workers: Executor[Any]) -> None:
        """Fill each level with every second pixel of the one before."""
        for level in range(1, len(self.steps)):
            chunk = self.level(level).chunks[-2:]
            depth = self.level(level).chunks[-3] if self.shape[2] > 1 else 1
            items = [
                (self, level, Tile(0, Field(t, None, c), box))
                for t, c in np.ndindex(self.shape[:2])
                for box in boxes_in(box_over(self.sides(level)), (depth, *chunk))
            ]
            workers.each(_reduce, items, "Writing smaller copies")
        for unfinished in self.path.rglob("*.partial"):  # left by a worker that was killed
            unfinished.unlink()

    def _index(self, field: Field, box: np.ndarray, channel: int) -> tuple[slice, ...]:
        t, z, c, y, x = window(field, box, slice(channel, channel + 1))
        return self.stored((t, c, z, y, x))

    def _describe(self, like: Image) -> dict[str, Any]:
        calibration, timed = like.calibration, like.calibration.interval > 0
        time, length = TIMES.get(calibration.time_unit), LENGTHS.get(calibration.unit)
        units = (timed and time, None, not calibration.guessed_z and length, length, length)
        axes = [
            {"name": name, "type": kind} | ({"unit": unit.name} if unit else {})
            for (name, kind), unit in zip(_TYPES.items(), units, strict=True)
        ]
        voxel = np.array(calibration.spacing(3), float)
        origin = voxel * json.loads(like.properties.get(ORIGIN, "0"))
        datasets = []
        for level, steps in enumerate(self.steps):
            scale = (calibration.interval if timed else 1.0, 1.0, *(voxel * steps).tolist())
            moves = [{"type": "scale", "scale": self.stored(scale)}]
            if origin.any():
                shift = self.stored((0.0, 0.0, *origin.tolist()))
                moves.append({"type": "translation", "translation": shift})
            datasets.append({"path": str(level), "coordinateTransformations": moves})
        return {
            "version": "0.4",
            "name": like.name,
            "axes": self.stored(tuple(axes)),
            "datasets": datasets,
            "type": "nearest",
            "metadata": {"method": "demarcate", "version": __version__},
        }


def label_attributes(legend: Sequence[tuple[int, str, list[int]]] = ()) -> dict[str, Any]:
    """With these, viewers show labels as such. `legend` has each class's value, name and RGB."""
    about: dict[str, Any] = {"version": "0.4"}
    if legend:
        about["colors"] = [{"label-value": n, "rgba": [*rgb, 255]} for n, _, rgb in legend]
        about["properties"] = [{"label-value": n, "name": name} for n, name, _ in legend]
    return {"image-label": about}


def channel_attributes(channels: Sequence[tuple[str, str]]) -> dict[str, Any]:
    """For 8-bit channels, each with a name and a hexadecimal colour."""
    shown = {"min": 0, "max": 255, "start": 0, "end": 255}
    listed = [{"label": name, "color": colour, "window": shown} for name, colour in channels]
    return {"omero": {"channels": listed}}


def _steps(sides: Sides, spacing: tuple[float, ...]) -> tuple[Sides, ...]:
    """Slices are thinned out only once they lie no further apart than the pixels in them."""
    steps = [(1, 1, 1)]
    for level in count(1):
        depth, _, step = steps[-1]
        if max(sides[1:]) <= _SMALLEST_SIDE * step:
            break
        thin = depth < sides[0] and depth * spacing[0] < 1.5 * step * spacing[2]
        steps.append((depth * 2 if thin else depth, 2**level, 2**level))
    return tuple(steps)


def _reduce(job: Job, item: tuple[Pyramid, int, Tile]) -> None:
    pyramid, level, (_, field, box) = item
    factors = np.array(pyramid.steps[level]) // pyramid.steps[level - 1]
    source = pyramid._index(field, box * factors[:, None], field.c)
    strides = pyramid.stored((1, 1, *factors.tolist()))
    index = tuple(slice(s.start, s.stop, n) for s, n in zip(source, strides, strict=True))
    block = pyramid.level(level - 1)[index]
    if block.any():
        pyramid.level(level)[pyramid._index(field, box, field.c)] = block
