"""The segment command in chunks: workers look at the tiles, and the cells are kept on disk."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import zarr

from demarcate.chunked.census import Batch, Parts, gather, take_census
from demarcate.chunked.dividing import Divided, Guidance, divide_all, save_objects
from demarcate.chunked.fusing import weights_of
from demarcate.chunked.objects import write_objects
from demarcate.chunked.scan import Marked
from demarcate.chunked.tiles import Grid, Tile, affordable, check_fields, read, slices
from demarcate.chunked.work import Crew, Target, Work, crew_for
from demarcate.commands.contract import Request
from demarcate.commands.results import Summary
from demarcate.commands.segment import segmenter_for, shown_fields
from demarcate.core.engine import Engine
from demarcate.core.fields import Field
from demarcate.objects.clumps import Clumps
from demarcate.options.segment import SegmentOptions
from demarcate.segmentation import tiles
from demarcate.segmentation.numbering import numbered
from demarcate.splitting.settings import Settings

_TILE_PIXELS = 2**24
_TILES_AT_ONCE = 256


def write(
    open_request: Callable[[], Request], options: SegmentOptions, target: Target, engine: Engine
) -> Summary:
    """Find the cells of an image that stays on disk."""
    with crew_for(partial(_Source, open_request, options), target.folder.parent, engine) as crew:
        segmenter = crew.work.source.segmenter
        fields, pixels = shown_fields(segmenter), affordable(_TILE_PIXELS, segmenter.image)
        grid = Grid.over(segmenter.image, fields, pixels, target.chunk_size)
        qualities = [_find_cells(crew, grid, field) for field in fields]
        facts, notes = segmenter.verdict(qualities)
        opener = partial(_Source, open_request, options, crew.work.scratch)
        with crew_for(opener, target.folder.parent, engine) as crew:
            census = take_census(crew, grid, _Source.mask, "mask")
            if segmenter.redraws:
                divided = divide_all(crew, census)
            else:
                batches = list(zip(census.batches, census.parts, strict=True))
                divided = crew.each(partial(_measure, grid=grid), batches, "Measuring cells")
            return write_objects(crew, census, divided, target, notes, facts)


class _Source:
    """The request and, once they are in the folder `found`, its cells."""

    def __init__(
        self, open_request: Callable[[], Request], options: SegmentOptions, found: Path = Path()
    ) -> None:
        request = open_request()
        check_fields(request.image, options.stack)
        self.request, self.options, self.found = request, options, found
        self.segmenter = segmenter_for(request, options)
        self.image = self.backdrop = request.image

    def settings(self, field: Field) -> Settings:
        return self.segmenter.settings()

    def mask(self, tile: Tile) -> Marked:
        return Marked(np.any(self._masks(tile.field, tile.box), axis=0))

    def guidance(self, grid: Grid, batch: Batch, clumps: Clumps, raw: bool) -> Guidance:
        field, fusion = batch.field, self.options.fusion
        measured = read(self.image, field, batch.box)
        if fusion == "none":
            return Guidance(measured=measured)
        fuse = partial(weights_of, grid, batch.box, clumps, self.settings(field))
        if fusion == "channels":
            return Guidance(
                measured=measured, weights=fuse("none", masks=partial(self._masks, field))
            )

        def grey(box: np.ndarray) -> np.ndarray:
            return self.segmenter.grey(read(self.image, field, box))[None]

        return Guidance(measured=measured, weights=fuse(fusion, image=grey))

    def labels(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        """What each of the segmenter's finders has painted in `box`."""
        paths = sorted(_folder(self.found, field).glob("*.zarr"))
        volumes = [np.asarray(zarr.open_array(path, mode="r")[slices(box)]) for path in paths]
        return [volume if field.ndim == 3 else volume[0] for volume in volumes]

    def _masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        masks = [labels > 0 for labels in self.labels(field, box)]
        if self.segmenter.threshold is None:
            return masks
        channels = read(self.image, field, box)
        return self.segmenter.above_threshold(channels, slices(box, ndim=field.ndim)) + masks


def _folder(scratch: Path, field: Field) -> Path:
    return scratch / f"cells-{field.t}-{field.z}"


def _find_cells(crew: Crew[_Source], grid: Grid, field: Field) -> float | None:
    """Paint what each finder finds into a scratch array. Returns the field's quality."""
    segmenter, folder = crew.work.source.segmenter, _folder(crew.work.scratch, field)
    chunks, quality = (1, 1024, 1024) if field.ndim == 2 else (16, 256, 256), None
    for index, finder in enumerate(segmenter.finders(field)):

        def find(due: Sequence[tiles.Tile], finder: tiles.Finder = finder) -> list[tiles.Found]:
            return crew.each(partial(_find, finder=finder), due, "Finding cells")

        path = folder / f"{index:03}.zarr"
        labels = zarr.create_array(path, shape=grid.shape, chunks=chunks, dtype=np.int32)
        confidence, missed = tiles.paint_tiles(finder.tiles(), find, labels, _TILES_AT_ONCE)
        if index == 0 and segmenter.threshold is None:
            np.save(folder / "confidence.npy", confidence)
            quality = segmenter.quality(confidence, missed)
    return quality


def _find(work: Work[_Source], tile: tiles.Tile, finder: tiles.Finder) -> tiles.Found:
    segmenter = work.source.segmenter
    return finder.find(segmenter.image, segmenter.model, segmenter.area, tile)


def _measure(work: Work[_Source], item: tuple[Batch, Parts], grid: Grid) -> Divided:
    (batch, parts), source = item, work.source
    clumps = gather(work, parts, grid, batch)
    labels = source.labels(batch.field, batch.box)[0] * clumps.paint(np.ones(len(clumps)))
    confidence = np.load(_folder(source.found, batch.field) / "confidence.npy", mmap_mode="r")
    objects = numbered(labels, confidence, source.segmenter.spacing)
    measured = read(source.image, batch.field, batch.box)
    return save_objects(work, batch, replace(objects, image=measured), grid)
