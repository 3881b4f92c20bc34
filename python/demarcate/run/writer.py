"""One input's results as files: TIFF for an image in memory, and OME-Zarr for one in chunks."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from demarcate.core.executor import Workers
from demarcate.core.grid import Tile, boxes_in, extent
from demarcate.experiment.contact_sheet import thumbnail
from demarcate.experiment.summary import Summary
from demarcate.io.guard import fingerprint
from demarcate.io.preview import encode_picture, preview
from demarcate.io.pyramid import Pyramid
from demarcate.io.rois import write_rois
from demarcate.io.tables import write_table
from demarcate.io.write import write_image
from demarcate.run.mosaic import mosaic
from demarcate.views.objects import TooManyRois
from demarcate.views.outcome import Block, Outcome, Raster

FOLDERS = ("labels", "rois", "tables", "overlays", "previews")
"""Those that every command fills."""


def write_results(outcome: Outcome, root: Path, name: str) -> Summary:
    """Write everything that `outcome` offers to `root/KIND/name.SUFFIX`."""

    def path(kind: str, suffix: str) -> Path:
        (root / kind).mkdir(parents=True, exist_ok=True)
        return root / kind / f"{name}{suffix}"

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
            raster, pyramid, tiles = _write_zarr(workers, make(), path(kind, ".ome.zarr"), kind)
            if "percent_searched" in outcome.facts:  # the rest of the slide stays unread
                tiles = [(tile, n) for tile, n in tiles if n.any() or not tile.box[1:, 0].any()]
            pictures.setdefault("previews", partial(mosaic, workers, raster, pyramid, tiles))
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
    summary = Summary.of(
        table, outcome.backdrop, outcome.notes, {**outcome.facts, **outcome.totals()}
    )
    more = {
        "storage": storage,
        "flags": [*outcome.flags()],
        "phenotypes": outcome.tables["phenotypes"]().to_dict("records")
        if "phenotypes" in outcome.tables
        else [],
        "thumbnail": thumbnail(made["previews"]),
    }
    return summary.model_copy(update=more)


def _write_zarr(
    workers: Workers[Any], raster: Raster, path: Path, kind: str
) -> tuple[Raster, Pyramid, list[tuple[Tile, np.ndarray]]]:
    """Also returns each tile, with its pixels that are not 0 in each slice."""
    grid = workers.grid
    pyramid = Pyramid.create(path, raster.like, grid, raster.channels, raster.dtype, raster.zarr)
    boxes = list(boxes_in(grid.whole, grid.coarser().sides))
    items = [(Tile(0, f, box), block) for f, block in raster.blocks.items() for box in boxes]
    filled = workers.each(partial(_write_tile, pyramid=pyramid), items, f"Writing the {kind}")
    pyramid.finish(workers)
    return (
        raster,
        pyramid,
        [(tile, pixels) for (tile, _), pixels in zip(items, filled, strict=True)],
    )


def _write_tile(job: Any, item: tuple[Tile, Block], pyramid: Pyramid) -> np.ndarray:
    (_, field, box), block = item
    channels = block(job, box).reshape(-1, *extent(box))
    for channel, volume in enumerate(channels, field.c):
        pyramid.write(field, box, channel, volume)
    return np.array([np.count_nonzero(plane) for plane in channels[0]])


def fingerprints(folder: Path) -> dict[str, str]:
    """Of each result in a folder of drafts, by its path there."""
    paths = sorted(folder.glob("*/*"))
    return {p.relative_to(folder).as_posix(): fingerprint(p) for p in paths if p.name[:2] != "._"}
