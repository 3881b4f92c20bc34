"""One input's results as files: TIFF for an image in memory, and OME-Zarr for one in chunks."""

import math
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.core.executor import Workers
from demarcate.core.grid import Tile, boxes_in, extent, read, slices
from demarcate.core.image import Image
from demarcate.experiment.contact_sheet import thumbnail
from demarcate.experiment.summary import Summary
from demarcate.io.guard import fingerprint
from demarcate.io.preview import CHANNEL_COLOURS, LONGEST_SIDE, encode_picture, preview
from demarcate.io.pyramid import Pyramid
from demarcate.io.rois import write_rois
from demarcate.io.tables import write_table
from demarcate.io.write import write_image
from demarcate.views.objects import TooManyRois
from demarcate.views.outcome import Block, Outcome, Raster

FOLDERS = {"labels": "tif", "rois": "zip", "tables": "csv", "overlays": "tif", "previews": "png"}
"""Those that every command fills, with the suffix of their files."""

_Filled = list[tuple[Tile, np.ndarray]]
"""Each tile, with its pixels that are not 0 in each slice."""


@dataclass(frozen=True)
class Draft:
    """An input's finished files, not yet moved to their places."""

    folder: Path
    summary: Summary
    files: dict[str, str]
    """Fingerprints by path within `folder`."""
    digests: list[str] = field(default_factory=list)
    """Of what was read for it."""


def write_results(outcome: Outcome, root: Path, name: str) -> Draft:
    """Write everything that `outcome` offers to `root/KIND/name.SUFFIX`."""
    files = []

    def path(kind: str, suffix: str) -> Path:
        (root / kind).mkdir(parents=True, exist_ok=True)
        files.append(f"{kind}/{name}{suffix}")
        return root / files[-1]

    table = outcome.table()
    write_table(path("tables", ".csv"), table)
    for kind, make_table in outcome.tables.items():
        write_table(path(kind, ".csv"), make_table())
    drawn, left_out = {}, ["overlay file"]
    for kind, draw in {"rois": outcome.rois, **outcome.drawings}.items():
        try:
            drawn[kind] = list(draw())
        except TooManyRois:
            left_out.append("ROIs" if kind == "rois" else kind)
        else:
            write_rois(path(kind, ".zip"), drawn[kind])
    pictures, storage = dict(outcome.pictures), ""
    if isinstance(workers := outcome.executor, Workers):
        for kind, make in outcome.rasters.items():
            written = _write_zarr(workers, raster := make(), path(kind, ".ome.zarr"), kind)
            searched = "percent_searched" in outcome.facts
            pictures.setdefault("previews", partial(_preview, workers, raster, *written, searched))
        storage = (
            "It was worked through in chunks: the images are OME-Zarr, with no "
            f"{' and no '.join(left_out)}."
        )
    else:
        for kind in outcome.rasters:
            write_image(
                path(kind, ".tif"), outcome.labels if kind == "labels" else outcome.image(kind)
            )
        write_image(
            path("overlays", ".tif"), outcome.overlaid([r for d in drawn.values() for r in d])
        )
        pictures["previews"] = partial(preview, outcome.labels, outcome.backdrop, drawn["rois"])
    made = {kind: make_picture() for kind, make_picture in pictures.items()}
    for kind, picture in made.items():
        path(kind, ".png").write_bytes(encode_picture(picture))
    for key, write in outcome.files.items():
        write(path(Path(key).stem, Path(key).suffix))
    summary = Summary.of(outcome, table)
    summary.storage, summary.thumbnail = storage, thumbnail(made["previews"])
    return Draft(root, summary, {file: fingerprint(root / file) for file in sorted(files)})


def _write_zarr(
    workers: Workers[Any], raster: Raster, path: Path, kind: str
) -> tuple[Pyramid, _Filled]:
    grid = workers.grid
    pyramid = Pyramid.create(path, raster.like, grid, raster.channels, raster.dtype, raster.zarr)
    boxes = list(boxes_in(grid.whole, grid.coarser().sides))
    items = [(Tile(0, f, box), block) for f, block in raster.blocks.items() for box in boxes]
    filled = workers.each(partial(_write_tile, pyramid=pyramid), items, f"Writing the {kind}")
    pyramid.finish(workers)
    return pyramid, [(tile, pixels) for (tile, _), pixels in zip(items, filled, strict=True)]


def _write_tile(job: Any, item: tuple[Tile, Block], pyramid: Pyramid) -> np.ndarray:
    (_, field, box), block = item
    channels = block(job, box).reshape(-1, *extent(box))
    for channel, volume in enumerate(channels, field.c):
        pyramid.write(field, box, channel, volume)
    return np.array([np.count_nonzero(plane) for plane in channels[0]])


def _preview(
    workers: Workers[Any], raster: Raster, labels: Pyramid, tiles: _Filled, searched: bool
) -> np.ndarray:
    """The fullest slice, thinned out, and a detail at full size. `labels` holds `raster`.

    Where only a part of a slide was `searched`, the rest stays unread.
    """
    sides, places = workers.grid.shape, list(dict.fromkeys((f.t, f.c) for f in raster.blocks))
    large = max(sides[1:]) > LONGEST_SIDE
    chosen = np.linspace(0, len(places) - 1, min(len(places), 2 if large else 4)).round()
    thinning = math.ceil(max(sides[1:]) * 2 * len(chosen) / LONGEST_SIDE) if large else 1
    shape = np.array([1, *(-(-side // thinning) for side in sides[1:])])

    def panel(parts: list[Tile], step: int) -> np.ndarray:
        task = partial(_thinned, step=step, labels=labels, channels=raster.channels)
        samples, corner = workers.each(task, parts, "Preview"), parts[0].box[:, :1]
        picture = np.zeros((len(samples[0]), *shape[1:]), np.float32)
        for tile, sample in zip(parts, samples, strict=True):
            picture[:, *slices(-((corner - tile.box) // step), ndim=2)] = sample
        return picture

    panels = []
    for place in (places[int(index)] for index in chosen):
        plane = _fullest_slice([(t, n) for t, n in tiles if (t.field.t, t.field.c) == place])
        shown = [t for t, pixels in plane if pixels or not (searched and t.box[1:, 0].any())]
        panels.append(panel(shown, thinning))
        if large:
            fullest, _ = max(plane, key=lambda pair: pair[1])
            low = np.clip((fullest.box.sum(axis=1) - shape) // 2, 0, sides - shape)
            panels.append(panel([fullest._replace(box=np.column_stack([low, low + shape]))], 1))
    stack = np.stack(panels)[:, None]
    backdrop = Image(stack[:, :, 1:], rgb=workers.job.backdrop.rgb)
    return preview(Image(stack[:, :, :1], lut=raster.lut), backdrop)


def _fullest_slice(tiles: _Filled) -> list[tuple[Tile, int]]:
    """The tiles of the slice with most labelled pixels, cut to that slice, each with its own."""
    by_slice: dict[int, list[tuple[int, Tile, int]]] = {}
    for tile, counts in tiles:
        for z, pixels in enumerate(counts.tolist(), tile.box[0, 0]):
            by_slice.setdefault(z + (tile.field.z or 0), []).append((pixels, tile, z))
    best = max(by_slice.values(), key=lambda parts: sum(pixels for pixels, _, _ in parts))
    return [(tile._replace(box=np.vstack([(z, z + 1), tile.box[1:]])), n) for n, tile, z in best]


def _thinned(job: Any, tile: Tile, step: int, labels: Pyramid, channels: int) -> np.ndarray:
    """The labels and then the backdrop's channels, at every `step`th pixel of the field."""
    _, field, box = tile
    channel = field.c if 1 < channels == job.backdrop.channels else None
    picked = (slice(None), *(slice(-start % step, None, step) for start in box[1:, 0].tolist()))
    under = read(job.backdrop, field, box, channel).reshape(-1, *extent(box)[1:])[picked]
    under = under.mean(axis=0, keepdims=True) if len(under) > len(CHANNEL_COLOURS) else under
    return np.concatenate([labels.read(field, box, field.c)[picked], under], dtype=np.float32)
