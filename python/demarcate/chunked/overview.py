"""The preview of a chunked result: the fullest slice thinned out, and a detail at full size."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from demarcate.chunked.pyramid import Pyramid
from demarcate.chunked.workers import Workers
from demarcate.core.image import Image
from demarcate.io.preview import encode_picture, preview
from demarcate.pipeline.tiles import Grid, Tile, extent, read, slices

_WIDTH = 1400
_MOST_CHANNELS = 4
"""More are shown as their mean."""


class _Sample(NamedTuple):
    tile: Tile
    """A box of one slice."""
    step: int


def write_preview(
    workers: Workers[Any],
    path: Path,
    labels: Pyramid,
    grid: Grid,
    filled: Mapping[int, np.ndarray],
    lut: np.ndarray | None = None,
) -> None:
    """`filled` has the labelled pixels in each slice of a tile, for the tiles that have some."""
    places = list(product(grid.frames, grid.channels))
    large = max(grid.shape[1:]) > _WIDTH
    chosen = np.linspace(0, len(places) - 1, min(len(places), 2 if large else 4)).round()
    step = math.ceil(max(grid.shape[1:]) * 2 * len(chosen) / _WIDTH) if large else 1
    shape = tuple(-(-side // step) for side in grid.shape[1:])
    tiles = grid.tiles()
    panels = []
    for t, c in (places[int(index)] for index in chosen):
        own = [tile for tile in tiles if (tile.field.t, tile.field.c) == (t, c)]
        plane, fullest = _fullest_slice(own, filled)
        panels.append([_Sample(tile, step) for tile in plane])
        if large:
            panels.append([_Sample(_detail(fullest, shape, grid), 1)])
    task = partial(_sample, labels=labels, channels=grid.channels)
    samples = iter(workers.each(task, [sample for panel in panels for sample in panel], "Preview"))
    pictures = [_mosaic(panel, [next(samples) for _ in panel], shape) for panel in panels]
    stack = np.stack(pictures)[:, None]
    backdrop = Image(stack[:, :, 1:], rgb=workers.job.backdrop.rgb)
    path.write_bytes(encode_picture(preview(Image(stack[:, :, :1], lut=lut), backdrop)))


def _fullest_slice(tiles: list[Tile], filled: Mapping[int, np.ndarray]) -> tuple[list[Tile], Tile]:
    """The tiles of the slice with most labelled pixels, cut to that slice, and their fullest."""
    by_slice: dict[int, list[tuple[int, Tile, int]]] = {}
    for tile in tiles:
        counts = filled.get(tile.number, np.zeros(extent(tile.box)[0], int))
        for z, pixels in enumerate(counts.tolist(), tile.box[0, 0]):
            by_slice.setdefault(z + (tile.field.z or 0), []).append((pixels, tile, z))
    best = max(by_slice.values(), key=lambda parts: sum(pixels for pixels, _, _ in parts))
    cut = [tile._replace(box=np.vstack([(z, z + 1), tile.box[1:]])) for _, tile, z in best]
    return cut, cut[int(np.argmax([pixels for pixels, _, _ in best]))]


def _detail(tile: Tile, shape: tuple[int, ...], grid: Grid) -> Tile:
    """A box of `shape` around the middle of `tile`."""
    sides = np.array((1, *shape))
    low = np.clip((tile.box.sum(axis=1) - sides) // 2, 0, grid.shape - sides)
    return tile._replace(box=np.column_stack([low, low + sides]))


def _sample(job: Any, item: _Sample, labels: Pyramid, channels: Sequence[int]) -> np.ndarray:
    """The labels and then the backdrop's channels, at every `step`th pixel of the field."""
    (_, field, box), step = item
    backdrop = job.backdrop
    own = field.c if len(channels) > 1 and backdrop.channels == len(channels) else None
    picked = (slice(None), *(slice(-start % step, None, step) for start in box[1:, 0].tolist()))
    under = read(backdrop, field, box, own).reshape(-1, *extent(box)[1:])[picked]
    if len(under) > _MOST_CHANNELS:
        under = under.mean(axis=0, keepdims=True)
    over = labels.read(field, box, channels.index(field.c))[picked]
    return np.concatenate([over, under], dtype=np.float32)


def _mosaic(panel: list[_Sample], samples: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    picture = np.zeros((len(samples[0]), *shape), np.float32)
    corner = panel[0].tile.box[:, :1]
    for (tile, step), sample in zip(panel, samples, strict=True):
        picture[:, *slices(-((corner - tile.box) // step), ndim=2)] = sample
    return picture
