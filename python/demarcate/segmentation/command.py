"""The segment command: the model paints cells, which are kept as they are or split as a mask."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain, islice
from typing import Any

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, Executor
from demarcate.core.fields import Field, check_channel, list_fields
from demarcate.core.grid import Batch, Grid, read, slices
from demarcate.core.options import Decision
from demarcate.inputs.masks import threshold_range
from demarcate.inputs.request import Request
from demarcate.models.appearance import Appearance
from demarcate.models.model import as_model, on_device
from demarcate.models.tiles import Found, PaddedTile, TilePredictor, paint_tiles
from demarcate.objects.assembly import KeptPartition, numbered
from demarcate.objects.index import clumps_of, index_clumps
from demarcate.objects.store import Facts, Objects, Specimen
from demarcate.segmentation.options import SegmentOptions
from demarcate.segmentation.segmenter import Segmenter, channel_note
from demarcate.splitting.given import find_seeds
from demarcate.splitting.job import Divided, MaskJob, find_objects, finished
from demarcate.splitting.steps import divide_fields

_MOST_LOOKED_AT = 8


def run(request: Request, options: SegmentOptions, chunks: Chunks | None = None) -> Objects:
    """Find the cells of `request.image`."""
    return find_objects(partial(SegmentJob, options=options), request, chunks)


def decide(requests: Iterable[Request], options: SegmentOptions) -> Decision:
    """One channel for all the files of a run: the one that most of them would take.

    Images of one format also share what is found, and its size if they are of one acquisition.
    """
    sample = islice(requests, _MOST_LOOKED_AT)
    if options.threshold is not None or not (first := list(islice(sample, 2))):
        return Decision()
    taught, several = as_model(options.model).description, len(first) > 1
    by_size = several and options.diameter is None and first[0].values.get("one_acquisition")
    by_find = several and options.find == "auto" and taught.takes_prompts and not taught.find
    seen, formats, votes = list[tuple[int | None, Appearance]](), set(), Counter[tuple[int, int]]()
    for request in chain(first, sample):
        image = request.image
        formats.add((image.pixels.shape[-2:], image.pixels.dtype))
        by_channel = options.channel is None and not taught.channels
        by_channel = by_channel and image.channels > 1 and not image.rgb
        if by_channel or ((by_size or by_find) and len(formats) == 1):
            with suppress(InputError):  # that file fails with this message when its turn comes
                segmenter = SegmentJob(request, options.resolved(request)).segmenter
                seen.append((segmenter.shown, segmenter.appearance))
                if by_channel and segmenter.shown is not None:
                    votes[segmenter.shown, image.channels] += 1
    values, notes = dict[str, Any](), []
    if votes:
        channel, channels = votes.most_common(1)[0][0]
        values["channel"], notes = channel + 1, [channel_note(channel, channels)]
    looks = [look for shown, look in seen if look.cover and (not votes or shown == channel)]
    looks = looks if len(formats) == 1 else []
    if looks and by_find:
        nuclei = sum(look.cover * look.find for look in looks) >= 0
        values["find"] = "nuclei" if nuclei else "cells"
        looks = [look for look in looks if look.found == values["find"]]
    if looks and by_size:
        sizes, covers = zip(*((look.diameter, look.cover) for look in looks), strict=True)
        values["diameter"] = float(np.quantile(sizes, 0.5, weights=covers, method="inverted_cdf"))
    return Decision(values, notes)


class SegmentJob(MaskJob):
    """A raw image. Its mask is what a threshold marks and what the model has painted.

    In ImageJ the channel that is shown counts as named, and a threshold set on it as given.
    """

    def __init__(
        self, request: Request, options: SegmentOptions, fields: Sequence[Field] | None = None
    ) -> None:
        super().__init__(request, options)
        image, threshold = self.image, None
        channel = None if image.rgb or options.kind == "stained" else request.channel
        if options.channel is not None:
            channel = check_channel(options.channel, image)
        if (given := request.values.get("threshold", options.threshold)) is not None:
            threshold = threshold_range(given, options.kind == "dark")
        elif image.rgb or (channel or 0) == (request.channel or 0):
            threshold = request.threshold
        fields = fields or list_fields(image, options.stack, [0])
        named = request.values.get("model", options.model)
        if options.device != "cpu":
            named = on_device(as_model(named), options.device)
        model = as_model(named)
        self.segmenter = Segmenter(image, fields, model, self.area, channel, threshold, options)
        self.specimen = replace(Specimen.of(request, True, options.measures()), model=named)

    @cached_property
    def fields(self) -> list[Field]:  # type: ignore[override]
        """In the channel that is segmented."""
        return [field._replace(c=self.segmenter.shown or 0) for field in self.segmenter.fields]

    def divide(self, executor: Executor[Any], grid: Grid) -> Divided:
        segmenter, seeds, qualities = self.segmenter, find_seeds(executor, grid), {}
        for field in grid.fields():
            for number, predictor in enumerate(segmenter.predictors(field)):
                if field.ndim == 2 and field in seeds:
                    predictor = replace(predictor, clicks=seeds[field])
                find = partial(_find_cells, predictor=predictor)
                each = partial(executor.each, find, title="Finding cells")
                labels = self.store.volume(_name(field, number), grid.shape)
                sure, missed = paint_tiles(predictor.tiles(), each, labels, executor.at_once)
                if number == 0 and segmenter.threshold is None:
                    self.store.save(_name(field, "confidence"), confidence=sure)
                    qualities[field] = segmenter.quality(sure, missed)
        index = index_clumps(executor, grid)
        redraws = (
            segmenter.threshold is not None
            or self.count is not None
            or (self.options.fusion, self.options.method) != ("none", "auto")
        )
        kept = divide_fields(executor, index, grid.fields() if redraws else list(seeds), seeds)
        rest = [batch for batch in index.all_batches() if batch.number not in kept]
        taken = executor.each(partial(_take, grid=grid), rest, "Numbering cells")
        kept |= {batch.number: cells for batch, cells in zip(rest, taken, strict=True)}
        return Divided(index, [kept[number] for number in sorted(kept)], qualities)

    def about(self, qualities: Sequence[float | None]) -> tuple[Facts, list[str]]:
        facts, notes = self.segmenter.verdict(qualities)
        if self.area is not None and 0 < (share := self.area.share(self.fields)) < 1:
            facts["percent_searched"] = 100 * share
        if self.request.threshold is not None and self.segmenter.threshold is None:
            notes.insert(0, "The threshold belongs to another channel, and was not used.")
        return facts, notes

    def mask(self, field: Field, box: np.ndarray) -> np.ndarray:
        return reduce(np.logical_or, self.fused_masks(field, box))

    def fused_image(self, field: Field, box: np.ndarray) -> np.ndarray:
        return self.segmenter.grey(read(self.image, field, box))[None]

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        masks = self.segmenter.above_threshold(field, box)
        painted = (self.image.channels if self.fuses_masks else 1) - len(masks)
        return masks + [self.painted(field, box, number) > 0 for number in range(painted)]

    def painted(self, field: Field, box: np.ndarray, predictor: int = 0) -> np.ndarray:
        volume = np.asarray(self.store.volume(_name(field, predictor))[slices(box)])
        return volume if field.ndim == 3 else volume[0]


def _name(field: Field, part: int | str) -> str:
    return f"cells-{field.t}-{field.z}-{part}"


def _find_cells(job: SegmentJob, tile: PaddedTile, predictor: TilePredictor) -> Found:
    area = partial(job.area, predictor.field) if job.area else None
    if area and not area(tile.window).any():
        return Found(np.zeros((0, 4), np.int32), np.zeros(0, np.int32), np.zeros(0), 0.0)
    pixels = partial(read, job.image, predictor.field)
    return predictor.find(pixels, job.segmenter.model, area, tile)


def _take(job: SegmentJob, batch: Batch, grid: Grid) -> KeptPartition:
    """The model's cells in the batch's clumps, as they are."""
    clumps, labels = clumps_of(job, batch), job.painted(batch.field, batch.box)
    (confidence,) = job.store.load(_name(batch.field, "confidence"), "confidence")
    if grid.per_field > 1:  # the box may hold cells of other batches, which must keep their labels
        labels = labels * clumps.paint(np.ones(len(clumps)))
    return finished(job, grid, batch, numbered(labels, clumps, confidence))
