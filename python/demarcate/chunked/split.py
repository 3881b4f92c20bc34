"""The split command in chunks."""

import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial

import numpy as np

from demarcate.chunked.census import Batch, Census, Parts, gather, take_census
from demarcate.chunked.dividing import Guidance, divide_all, in_field
from demarcate.chunked.fusing import weights_of
from demarcate.chunked.objects import write_objects
from demarcate.chunked.scan import Marked
from demarcate.chunked.tiles import Grid, Tile, affordable, check_fields, read, slices
from demarcate.chunked.work import Crew, Target, Work, crew_for
from demarcate.commands.contract import Request
from demarcate.commands.marks import marks_image, seed_points
from demarcate.commands.results import Summary
from demarcate.commands.split import SplitJob
from demarcate.core.engine import Engine
from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.objects.clumps import Clumps
from demarcate.objects.masks import NotAMask
from demarcate.options.split import SplitOptions
from demarcate.segmentation.model import as_model
from demarcate.splitting.guide import Guide
from demarcate.splitting.settings import Settings
from demarcate.splitting.split import INVERTED, looks_inverted

_TILE_PIXELS = 2**24


def write(
    open_request: Callable[[], Request], options: SplitOptions, target: Target, engine: Engine
) -> Summary:
    """Split the touching objects of an image that stays on disk."""
    with crew_for(partial(_Source, open_request, options), target.folder.parent, engine) as crew:
        source = crew.work.source
        pixels = affordable(
            _TILE_PIXELS // (4 if source.image.rgb else 1), source.image, source.backdrop
        )
        grid = Grid.over(source.image, source.job.fields, pixels, target.chunk_size)
        if options.counts is not None and len(grid.fields()) > 1:
            raise InputError("'counts' numbers the clumps of one plane or volume. Use 'seeds'.")
        notes = source.job.notes()
        census = take_census(crew, grid, _Source.mask, "mask")
        _check_masks(census, source, options.invert and not source.job.drawn)
        divided = divide_all(crew, census, options.given_count(), _seeds(crew, grid), _Source.guide)
        notes += [
            field.describe(source.image) + INVERTED
            for number, field in enumerate(grid.fields())
            if _looks_inverted(census, number)
        ]
        return write_objects(crew, census, divided, target, notes)


class _Source:
    """The request, read one box at a time."""

    def __init__(self, open_request: Callable[[], Request], options: SplitOptions) -> None:
        self.request, self.options = open_request(), options
        check_fields(self.request.image, options.stack)
        self.job = SplitJob(self.request, options)
        self.image = self.job.source
        self.backdrop = self.request.images.get("image", self.image)

    def settings(self, field: Field) -> Settings:
        keywords = self.job.keywords(field)
        return Settings(**{entry.name: keywords[entry.name] for entry in fields(Settings)})

    def mask(self, tile: Tile) -> Marked:
        _, field, box = tile
        colour = self.image.rgb and self.options.channel is None
        stored = read(self.image, field, box, None if colour else field.c)
        channels = np.broadcast_to(stored, (self.image.channels, *stored.shape[1:]))
        mask = self.job.mask(channels, field, slices(box, ndim=field.ndim))
        if not self.job.drawn and self.job.threshold is None:
            return Marked(mask.pixels, mask.invert, stored)
        colours = self._stored_marks("clumps", tile) if "clumps" in self.request.images else None
        raw = int(np.count_nonzero(stored)) * (1 if mask.from_grey else -1)
        return Marked(mask.pixels, mask.invert, colours, raw)

    def dots(self, tile: Tile) -> Marked:
        box = slices(tile.box, ndim=tile.field.ndim)
        dots = marks_image(self.request, "seeds", tile.field, box)
        return Marked(dots, colours=self._stored_marks("seeds", tile))

    def guidance(self, grid: Grid, batch: Batch, clumps: Clumps, raw: bool) -> Guidance:
        field, options = batch.field, self.options
        measured = self._intensities(field, batch.box, raw)[1]
        fuse, weights = partial(weights_of, grid, batch.box, clumps, self.settings(field)), None
        if options.fusion == "channels":
            weights = fuse("none", masks=partial(self._other_masks, field))
        elif options.fusion != "none":
            weights = fuse(options.fusion, image=lambda box: self._intensities(field, box, raw)[0])
        return Guidance(measured, weights)

    def guide(self, field: Field, raw: bool) -> Guide | None:
        """The same channels as the first of `SplitJob.intensities`, still on disk."""
        given = "image" in self.request.images
        if self.options.shape_only or not (given or raw):
            return None
        channel = None if given or self.image.rgb else field.c
        model = as_model(self.options.model)
        return Guide(self.backdrop, field, channel, model, self.settings(field))

    def _intensities(
        self, field: Field, box: np.ndarray, raw: bool
    ) -> tuple[np.ndarray | None, np.ndarray | None]:
        chosen = self.options.channel is not None and self.image.channels > 1
        own = (raw or chosen) and "image" not in self.request.images
        channels = read(self.image, field, box) if own else np.empty(self.image.channels)
        return self.job.intensities(channels, field, raw, slices(box, ndim=field.ndim))

    def _other_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray] | None:
        return self.job.other_masks(read(self.image, field, box), field)

    def _stored_marks(self, option: str, tile: Tile) -> np.ndarray:
        marks = self.request.images[option]
        channel = tile.field.c if marks.channels == self.image.channels else 0
        return read(marks, tile.field, tile.box, channel)


def _check_masks(census: Census, source: _Source, invert: bool) -> None:
    """Refuse what no single tile has shown to be wrong."""
    for field, tally in zip(census.grid.fields(), census.tallies, strict=True):
        with in_field(field, source.image):
            if tally.grey:
                raise NotAMask(
                    "This is a grey or colour image, not a mask or a label image. "
                    "Set a threshold, or use segment, which finds one."
                )
            if invert and not tally.binary:
                raise InputError("A label image cannot be inverted. Leave 'invert' out.")


def _looks_inverted(census: Census, number: int) -> bool:
    tally, shape = census.tallies[number], census.grid.shape
    pixels = math.prod(shape)
    border = sum(2 * pixels // side for side in shape if side > 1) or 1
    largest = int(census.sizes[census.of_field(number)].max(initial=0))
    return tally.binary and looks_inverted(largest, pixels, tally.border / border)


def _seeds(crew: Crew[_Source], grid: Grid) -> list[np.ndarray]:
    """Rows of z, y and x for each field: its point ROIs, or the centres of its dots."""
    request = crew.work.source.request
    if "seeds" not in request.images:
        drawn = [seed_points(request, field) for field in grid.fields()]
        points = [np.zeros((0, grid.ndim), int) if p is None else p for p in drawn]
        return [np.pad(p, ((0, 0), (3 - grid.ndim, 0))) for p in points]
    dots = take_census(crew, grid, _Source.dots, "dots")
    items = list(zip(dots.batches, dots.parts, strict=True))
    centres = np.zeros((len(dots.sizes), 3), np.int64)
    found = crew.each(partial(_centres, grid=grid), items, "Finding seeds")
    for batch, own in zip(dots.batches, found, strict=True):
        centres[batch.clumps] = own
    return [centres[dots.of_field(number)] for number in range(len(grid.fields()))]


def _centres(work: Work[_Source], item: tuple[Batch, Parts], grid: Grid) -> np.ndarray:
    batch, parts = item
    dots = gather(work, parts, grid, batch)
    z, y, start, stop = dots.runs.T
    middles = np.column_stack([z, y, (start + stop - 1) / 2]) + batch.box[:, 0]
    sums = np.add.reduceat(middles * (stop - start)[:, None], dots.first[:-1])
    return (sums / dots.sizes[:, None]).round()
