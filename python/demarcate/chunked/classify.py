"""The classify command in chunks: fit on a sample, then apply the model tile by tile."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from demarcate.chunked.overview import write_preview
from demarcate.chunked.pyramid import Pyramid, create_labels
from demarcate.chunked.workers import Target, workers_for
from demarcate.commands.classify import ClassifyJob
from demarcate.commands.contract import Request
from demarcate.commands.results import Summary
from demarcate.commands.tissue_source import Layout, tissue_source
from demarcate.core.engine import Engine
from demarcate.core.fields import Field, list_fields
from demarcate.core.parallel import thread_map
from demarcate.core.progress import listening
from demarcate.io.preview import encode_picture
from demarcate.io.tables import write_table
from demarcate.options.classify import ClassifyOptions
from demarcate.pipeline.executor import Job
from demarcate.pipeline.tiles import Grid, Tile, boxes_in, check_fields, extent, read, slices
from demarcate.tissue.applying import label_window, score_window
from demarcate.tissue.measure import tally
from demarcate.tissue.model import Model
from demarcate.tissue.source import Bands, Shading, Window
from demarcate.tissue.spectra import Spectra

_TILE_VALUES = 2**25
"""A tile's pixels times its channels and classes."""

_WINDOW = (1, 256, 512)

_NOTE = (
    "It was worked through in chunks: the images are OME-Zarr, the scores run from 0 to 255, "
    "and there are no ROIs and no overlay file."
)


class _Results(NamedTuple):
    labels: Pyramid
    stained: Pyramid
    scores: Pyramid
    lut: np.ndarray


class _Counts(NamedTuple):
    totals: np.ndarray
    labelled: int
    unusable: int
    """Pixels that were to be looked at, and hold no number."""


def write(
    open_request: Callable[[], Request], options: ClassifyOptions, target: Target, engine: Engine
) -> Summary:
    """Classify the tissue of an image that stays on disk."""
    request = open_request()
    job = ClassifyJob.of(request, options)
    open_job = partial(_ClassifyJob, open_request, job.layout.bands, job.model, job.source.shading)
    with workers_for(open_job, target, engine) as workers:
        image = workers.job.backdrop
        check_fields(replace(image, pixels=image.pixels[:, :, :1]), "slices")
        pixels = _TILE_VALUES // (image.channels + len(job.model.classes))
        grid = Grid.over(image, list_fields(image, "slices", [0]), pixels, target.chunk_size)
        results, tiles = _create(target, job, grid), grid.tiles()
        totals = np.zeros((image.frames, 256, 1 + 2 * job.source.channels))
        filled, unusable = {}, 0
        task = partial(_classify, results=results, grid=grid)
        for number, counts in enumerate(workers.each(task, tiles, "Classifying")):
            totals[tiles[number].field.t, : len(counts.totals)] += counts.totals
            filled[number] = np.array([counts.labelled])
            unusable += counts.unusable
        for pyramid in results[:3]:
            pyramid.finish(workers)
        write_preview(
            workers, target.path("previews", ".png"), results.labels, grid, filled, job.lut
        )
    table = job.table(totals)
    write_table(target.path("tables", ".csv"), table)
    plot = Spectra.of(job.model, totals.sum(axis=0)).plot()
    target.path("spectra", ".png").write_bytes(encode_picture(plot))
    job.model.save(target.path("models", ".json"))
    missing = [f"{unusable} pixels are NaN or infinite, and have no class."] if unusable else []
    return Summary.of_table(table, [*job.notes, *missing, _NOTE], {})


def _create(target: Target, job: ClassifyJob, grid: Grid) -> _Results:
    like = replace(job.layout.image, pixels=job.layout.pixels)
    legend = [(entry.id, entry.name, job.lut[:, entry.id].tolist()) for entry in job.model.classes]
    colours = [(name, "FFFFFF") for _, name, _ in legend]
    primaries = [("red", "FF0000"), ("green", "00FF00"), ("blue", "0000FF")]

    def create(kind: str, channels: list[tuple[str, str]]) -> Pyramid:
        shown = {"min": 0, "max": 255, "start": 0, "end": 255}
        listed = [{"label": name, "color": colour, "window": shown} for name, colour in channels]
        path, attributes = target.path(kind, ".ome.zarr"), {"omero": {"channels": listed}}
        return Pyramid.create(path, like, grid, len(channels), np.uint8, attributes)

    return _Results(
        create_labels(target.path("labels", ".ome.zarr"), like, grid, 1, np.uint8, legend),
        create("stained", primaries),
        create("scores", colours),
        job.lut,
    )


class _ClassifyJob(Job):
    """The request, with the model that the parent fitted."""

    def __init__(
        self,
        open_request: Callable[[], Request],
        bands: bool,
        model: Model,
        shading: Shading | None,
    ) -> None:
        request = open_request()
        self.layout, self.model = Layout(request.image, bands), model
        self.tissue = replace(tissue_source(request, self.layout, None), shading=shading)
        self.backdrop = replace(request.image, pixels=self.layout.pixels)

    def holding(self, field: Field, box: np.ndarray) -> Bands:
        """The tissue, with one plane's box read into memory."""
        image, window = self.layout.image, Window((field.t, field.z or 0), *slices(box, ndim=2))
        if not self.layout.bands:
            return replace(self.tissue, held=(window, read(image, field, box)))
        bands = np.vstack([(0, image.slices), box[1:]])
        return replace(self.tissue, held=(window, read(image, field._replace(z=None), bands)[0]))


def _classify(job: _ClassifyJob, tile: Tile, results: _Results, grid: Grid) -> _Counts:
    (_, field, box), model = tile, job.model
    tissue = job.holding(field, grid.widened(box, model.halo))
    labels = np.zeros(extent(box)[1:], np.uint8)
    scores = np.zeros((len(model.classes), *labels.shape), np.uint8)

    def fill(part: np.ndarray) -> tuple[np.ndarray, int]:
        window, inner = Window((field.t, field.z or 0), *slices(part, ndim=2)), slices(part, box, 2)
        chosen = int(np.count_nonzero(tissue.chosen(window)))
        if chosen:
            labels[inner] = label_window(model, tissue, window)
            scores[:, *inner] = np.rint(255 * score_window(model, tissue, window))
        return tally(labels[inner], tissue.stored(window)[0]), chosen

    with listening(None):
        sums, chosen = zip(*thread_map(fill, list(boxes_in(box, _WINDOW)), ""), strict=True)
    results.labels.write(field, box, 0, labels)
    for channel, shades in enumerate(results.lut):
        results.stained.write(field, box, channel, shades[labels])
    for channel, score in enumerate(scores):
        results.scores.write(field, box, channel, score)
    labelled = int(np.count_nonzero(labels))
    unusable = sum(chosen) - labelled if tissue.pixels.dtype.kind == "f" else 0
    return _Counts(np.sum(sums, axis=0)[: int(labels.max()) + 1], labelled, unusable)
