"""The preview of a chunked result: the fullest slice thinned out, and a detail at full size."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.executor import Workers
from demarcate.core.grid import Grid, Tile, extent, read, slices
from demarcate.core.image import Image
from demarcate.io.preview import preview
from demarcate.io.pyramid import Pyramid
from demarcate.views.outcome import Raster

_WIDTH = 1400
_MOST_CHANNELS = 4
"""More are shown as their mean."""


class _Sample(NamedTuple):
    tile: Tile
    """A box of one slice."""
    step: int


def mosaic(
    workers: Workers[Any], raster: Raster, labels: Pyramid, tiles: Sequence[tuple[Tile, np.ndarray]]
) -> np.ndarray:
    """`labels` holds `raster`. Each of `tiles` comes with its labelled pixels in each slice."""
    grid, places = workers.grid, list(dict.fromkeys((f.t, f.c) for f in raster.blocks))
    large = max(grid.shape[1:]) > _WIDTH
    chosen = np.linspace(0, len(places) - 1, min(len(places), 2 if large else 4)).round()
    step = math.ceil(max(grid.shape[1:]) * 2 * len(chosen) / _WIDTH) if large else 1
    shape = tuple(-(-side // step) for side in grid.shape[1:])
    panels = []
    for t, c in (places[int(index)] for index in chosen):
        here = [pair for pair in tiles if (pair[0].field.t, pair[0].field.c) == (t, c)]
        plane, fullest = _fullest_slice(here)
        panels.append([_Sample(tile, step) for tile in plane])
        if large:
            panels.append([_Sample(_detail(fullest, shape, grid), 1)])
    task = partial(_sample, labels=labels, channels=raster.channels)
    samples = iter(workers.each(task, [sample for panel in panels for sample in panel], "Preview"))
    pictures = [_joined(panel, [next(samples) for _ in panel], shape) for panel in panels]
    stack = np.stack(pictures)[:, None]
    backdrop = Image(stack[:, :, 1:], rgb=workers.job.backdrop.rgb)
    return preview(Image(stack[:, :, :1], lut=raster.lut), backdrop)


def _fullest_slice(tiles: Sequence[tuple[Tile, np.ndarray]]) -> tuple[list[Tile], Tile]:
    """The tiles of the slice with most labelled pixels, cut to that slice, and their fullest."""
    by_slice: dict[int, list[tuple[int, Tile, int]]] = {}
    for tile, counts in tiles:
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


def _sample(job: Any, item: _Sample, labels: Pyramid, channels: int) -> np.ndarray:
    """The labels and then the backdrop's channels, at every `step`th pixel of the field."""
    (_, field, box), step = item
    backdrop = job.backdrop
    channel = field.c if 1 < channels == backdrop.channels else None
    picked = (slice(None), *(slice(-start % step, None, step) for start in box[1:, 0].tolist()))
    under = read(backdrop, field, box, channel).reshape(-1, *extent(box)[1:])[picked]
    if len(under) > _MOST_CHANNELS:
        under = under.mean(axis=0, keepdims=True)
    over = labels.read(field, box, field.c)[picked]
    return np.concatenate([over, under], dtype=np.float32)


def _joined(panel: list[_Sample], samples: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    picture = np.zeros((len(samples[0]), *shape), np.float32)
    corner = panel[0].tile.box[:, :1]
    for (tile, step), sample in zip(panel, samples, strict=True):
        picture[:, *slices(-((corner - tile.box) // step), ndim=2)] = sample
    return picture
