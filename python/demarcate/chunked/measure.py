"""The measure command in chunks: the labels are copied tile by tile, and then measured."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy import ndimage

from demarcate.chunked.measuring import measure_batches
from demarcate.chunked.numbering import Numbered
from demarcate.chunked.objects import write_measured
from demarcate.chunked.overview import write_preview
from demarcate.chunked.pyramid import Pyramid, create_labels
from demarcate.chunked.workers import Target, workers_for
from demarcate.commands.contract import Request
from demarcate.commands.results import Summary
from demarcate.core.engine import Engine
from demarcate.core.errors import InputError
from demarcate.core.fields import image_notes, list_fields, with_calibration_of
from demarcate.measuring.pipeline import numbered_from_one
from demarcate.objects.masks import is_mask
from demarcate.options.measure import MeasureOptions
from demarcate.pipeline.executor import Job
from demarcate.pipeline.tiles import Batch, Grid, Tile, affordable, check_fields, enclosing, read

_TILE_PIXELS = 2**24
_NOTE = "It was worked through in chunks: the labels are OME-Zarr, with no ROIs or overlay file."
_NEEDS_LABELS = (
    "In chunks, the objects must be one channel of labels with a number for each. Give them as "
    "the input or in 'objects'. To number the objects of a mask, use split."
)


def write(
    open_request: Callable[[], Request], options: MeasureOptions, target: Target, engine: Engine
) -> Summary:
    """Measure the labels of an image that stays on disk."""
    opener = partial(_MeasureJob, open_request, options)
    with workers_for(opener, target, engine) as workers:
        job = workers.job
        fields = list_fields(job.image, options.stack, [0])
        pixels = affordable(_TILE_PIXELS, job.labels, job.backdrop)
        grid = Grid.over(job.labels, fields, pixels, target.chunk_size)
        labels = create_labels(target.path("labels", ".ome.zarr"), job.image, grid, 1, np.uint32)
        tiles = grid.tiles()
        found = workers.each(partial(_copy, labels=labels), tiles, "Reading labels")
        labels.finish(workers)
        parts = _batches(grid, tiles, [boxes for boxes, _ in found])
        if np.unique(np.concatenate([part.ids for part in parts])).tolist() in ([1], [255]):
            raise InputError(_NEEDS_LABELS)
        filled = {tile.number: counts for tile, (_, counts) in zip(tiles, found, strict=True)}
        write_preview(workers, target.path("previews", ".png"), labels, grid, filled)
        measured = measure_batches(workers, grid, labels, parts, job.backdrop is not job.labels)
        notes = [*image_notes(job.image, fields), *measured.notes, _NOTE]
        return write_measured(measured, options.positive, target, notes, {})


class _MeasureJob(Job):
    def __init__(self, open_request: Callable[[], Request], options: MeasureOptions) -> None:
        request = open_request()
        self.request, self.options = request, options
        check_fields(request.image, options.stack)
        self.labels = request.images.get("objects", request.image)
        self.backdrop = request.images.get("image", request.image)
        self.image = with_calibration_of(request.image, self.backdrop)
        self.image = with_calibration_of(self.image, self.labels, "objects")
        if "objects" in request.marks or self.labels.channels > 1:
            raise InputError(_NEEDS_LABELS)


def _copy(job: _MeasureJob, tile: Tile, labels: Pyramid) -> tuple[np.ndarray, np.ndarray]:
    """Returns rows of ID and bounds along z, y and x, and the labelled pixels in each slice."""
    block = read(job.labels, tile.field, tile.box)[0]
    if not is_mask(block):
        raise InputError(_NEEDS_LABELS)
    volume = block.reshape(-1, *block.shape[-2:]).astype(np.uint32)
    labels.write(tile.field, tile.box, 0, volume)
    ids, numbers = numbered_from_one(volume)
    boxes = [[(side.start, side.stop) for side in box] for box in ndimage.find_objects(numbers)]
    bounds = np.array(boxes, np.int64).reshape(-1, 3, 2) + tile.box[:, :1]
    return np.column_stack([ids, bounds.reshape(-1, 6)]), np.count_nonzero(volume, axis=(1, 2))


def _batches(grid: Grid, tiles: list[Tile], found: list[np.ndarray]) -> list[Numbered]:
    """Each object goes with the first tile that shows it."""
    parts = []
    for start in range(0, len(tiles), grid.per_field):
        own = found[start : start + grid.per_field]
        rows = pd.DataFrame(np.vstack(own)).assign(
            tile=np.repeat(range(len(own)), [*map(len, own)])
        )
        ends: dict[int | str, str] = dict(zip(range(1, 7), ("min", "max") * 3, strict=True))
        objects = rows.groupby(0).agg({**ends, "tile": "min"})
        groups = [
            (enclosing(group.to_numpy()[:, :6].reshape(-1, 3, 2)), group.index.to_numpy())
            for _, group in objects.groupby("tile")
        ]
        for box, ids in groups or [(np.array([(0, 1)] * 3), np.empty(0, np.int64))]:
            parts.append(Numbered(Batch(-1, tiles[start].field, box, ids), ids, np.empty(0)))
    return parts
