"""The measure command: take the objects that are there, and change none of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
from roifile import ImagejRoi
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, Executor, Workers, executor_for
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid, Tile, affordable, check_fields, enclosing, whole_box
from demarcate.core.image import Image
from demarcate.core.progress import steps
from demarcate.inputs.outlines import Outlines, in_every_frame
from demarcate.inputs.request import Request
from demarcate.inputs.stacks import depth_notes
from demarcate.io.outlines import is_area, is_object, roi_properties
from demarcate.measuring.options import MeasureOptions
from demarcate.measuring.overlaps import Layered, layered
from demarcate.objects.assembly import Assembly, KeptPartition, Partition, kept
from demarcate.objects.edits import with_rows
from demarcate.objects.index import clumps_of, index_clumps
from demarcate.objects.joining import united
from demarcate.objects.labels import DenseLabels, Kept, joined, keep, numbered_from_one
from demarcate.objects.overlay import has_objects, read_objects, stored_edits, without_objects
from demarcate.objects.rois import RoiLabels
from demarcate.objects.store import Cell, Objects, Part, Specimen, SpecimenJob


def run(request: Request, options: MeasureOptions, chunks: Chunks | None = None) -> Objects:
    """Measure the objects of the option `objects`, else of the overlay, else of the labels."""
    executor = executor_for(partial(MeasureJob, options=options), request, chunks)
    job, workers = executor.job, executor if isinstance(executor, Workers) else None
    if job.known is not None and workers is None:
        return job.known
    mask = None if job.known else job.outlines.mask
    images = [mask.image, job.specimen.image] if mask else [job.specimen.image]
    grids = executor.grids(images[0], job.fields, affordable(*images))
    find = _of_clumps if mask and not mask.is_numbered else _of_labels
    parts = [part for grid in steps(grids, "Reading", len(grids)) for part in find(executor, grid)]
    if job.known is not None:
        for n, part in enumerate(parts):
            rows = np.searchsorted((whole := job.known.part(part.field)).ids, part.ids)
            parts[n] = replace(part, known={name: v[rows] for name, v in whole.known.items()})
        return replace(job.known, parts=job.uncut(parts), workers=workers)
    notes = [*depth_notes(job.image, job.fields), *(mask.notes if mask else ())]
    return Objects(job.specimen, job.uncut(parts), notes=notes, workers=workers)


class MeasureJob(SpecimenJob):
    """Objects that are `known` already, with what was found out about them, or else `outlines`."""

    def __init__(self, request: Request, options: MeasureOptions) -> None:
        check_fields(request.image, options.stack)
        if "objects" in request.marks:
            rois = in_every_frame(request.marks["objects"], request.image)
            request = replace(request, marks={**request.marks, "objects": rois})
        self.image, self.known = request.image, _known_objects(request, options)
        if self.known is not None:
            self.specimen, self.fields = self.known.specimen, list(self.known.by_field)
            return
        named = Outlines.named(request, "objects", options.stack)
        self.outlines = named or _own_outlines(request, options.stack)
        self.fields = self.outlines.fields
        is_labels = not named and self.outlines.painted is not None
        self.specimen = Specimen.of(request, None if is_labels else True, options.measures())

    def labels(self, field: Field, box: np.ndarray) -> np.ndarray:
        return self.known.part(field).labels(box) if self.known else self.outlines.read(field, box)

    def mask(self, field: Field, box: np.ndarray) -> np.ndarray:
        return self.labels(field, box) > 0

    def uncut(self, parts: Sequence[Part]) -> list[Part]:
        """A field whose ROIs overlap is one part, in which each keeps all its pixels."""
        whole = {}
        for field in self.fields:
            if self.known and isinstance(self.known.part(field).labels, Layered):
                whole[field] = self.known.part(field)
            elif not self.known and (
                labels := layered(self.outlines.sections(field), self.image, field)
            ):
                ids = np.array(sorted(labels.sections))
                whole[field] = Part(field, whole_box(self.image, field), {"id": ids}, labels)
        return list(dict.fromkeys(whole.get(part.field, part) for part in parts))


def _known_objects(request: Request, options: MeasureOptions) -> Objects | None:
    """An earlier result: in Python, in the input's overlay, or among the ROIs of `objects`."""
    image, rois = request.image, request.marks.get("objects")
    is_named = rois is not None or "objects" in request.images
    if rois is not None and any(map(is_object, rois)):
        if _encoded_objects(rois) != _encoded_objects(image.overlay):
            image = replace(without_objects(image), overlay=rois)
        objects = read_objects(replace(request, image=image), options.stack)
        objects = _with_added(objects, [r for r in rois if is_area(r) and not roi_properties(r)])
    elif "objects" in request.values:
        objects = request.values["objects"]
    elif not is_named and (has_objects(image) or stored_edits(image)):
        objects = read_objects(request, options.stack)
    else:
        return None
    if objects.image.time_as_slices and not image.time_as_slices:
        request = request.with_slices_as_time()
    specimen = Specimen.of(request, objects.specimen.grey, options.measures())
    if specimen.image.calibration != objects.image.calibration:  # the ellipses were fitted in that
        objects = replace(objects, parts=[replace(p, known=p.columns) for p in objects.parts])
    parts = [_uncut(part, image) for part in objects.parts]
    notes = depth_notes(image, [*objects.by_field])
    return replace(objects, specimen=specimen, parts=parts, notes=notes)


def _uncut(part: Part, image: Image) -> Part:
    if not isinstance(part.labels, RoiLabels):
        return part
    return replace(part, labels=layered(part.labels.sections, image, part.field) or part.labels)


def _encoded_objects(rois: Sequence[ImagejRoi]) -> list[bytes]:
    return [roi.tobytes() for roi in rois if is_object(roi)]


def _with_added(objects: Objects, areas: Sequence[ImagejRoi]) -> Objects:
    """Areas that the user added to our ROIs are further objects."""
    drawn = Outlines(objects.image, "volume" if objects.ndim == 3 else "slices", areas)
    parts, numbers = [], count(objects.highest_id + 1)
    for part in objects.parts:
        first = part.field.c == objects.channels[0]
        added = {next(numbers): each for each in drawn.sections(part.field).values() if first}
        assert isinstance(part.labels, RoiLabels)
        labels = replace(part.labels, sections={**part.labels.sections, **added})
        cells = [Cell.at(part.field, {"id": n, "parent": 0}, labels.voxels(n)) for n in added]
        known = with_rows(part.known, [cell for cell in cells if len(cell.voxels)])
        parts.append(replace(part, labels=labels, known=known))
    return replace(objects, parts=parts)


def _own_outlines(request: Request, stack: str) -> Outlines:
    """The input itself if it is labels or a mask, or else the areas in its overlay."""
    image = request.image
    if (labels := Outlines(image, stack, painted=image)).channels:
        return labels
    drawn = [roi for roi in image.overlay if is_area(roi) and not roi_properties(roi)]
    if not drawn:
        raise InputError(
            "There are no objects to measure: the image is no label image, and its overlay has no "
            "outlines. Name ROIs or labels in 'objects', or find them with segment first."
        )
    return Outlines(image, stack, in_every_frame(drawn, image))


def _of_clumps(executor: Executor[MeasureJob], grid: Grid) -> Iterator[Part]:
    """Each connected piece of a mask is an object."""
    index, assembly = index_clumps(executor, grid), Assembly(executor.job, restart=True)
    assembly.add(index, executor.each(_clumps_as_objects, index.all_batches(), "Numbering"))
    return (replace(part, known={"id": part.ids}) for part in assembly.parts)


def _clumps_as_objects(job: MeasureJob, batch: Batch) -> KeptPartition:
    numbers = np.arange(1, len(batch.clumps) + 1)
    return kept(job, batch, Partition(clumps_of(job, batch).paint(numbers), {"clump": numbers}))


def _of_labels(executor: Executor[MeasureJob], grid: Grid) -> Iterator[Part]:
    """In chunks, each object goes with the first tile that shows it."""
    job, tiles = executor.job, grid.tiles()
    if not isinstance(executor, Workers):
        labels = job.labels(tiles[0].field, grid.whole)
        ids = numbered_from_one(labels)[0]
        yield Part(tiles[0].field, grid.whole, {"id": ids}, DenseLabels(labels))
        return
    scans = executor.each(_scan, tiles, "Reading labels")
    for start in range(0, len(tiles), grid.per_field):
        here, found = tiles[start : start + grid.per_field], scans[start : start + grid.per_field]
        pieces = [(name, tile.box, ids) for tile, (name, ids, _) in zip(here, found, strict=True)]
        stored, field = joined(job, pieces, grid.ndim), here[0].field
        _, sights, bounds = zip(*found, strict=True)
        ids, first, _, boxes = united(np.concatenate(sights), np.concatenate(bounds))
        homes = np.repeat(range(len(here)), [*map(len, sights)])[first]
        order = np.argsort(homes, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(homes[order])) + 1):
            box = enclosing(boxes[rows]) if len(rows) else np.array([(0, 1)] * 3)
            yield Part(field, box, {"id": ids[rows]}, stored)


def _scan(job: MeasureJob, tile: Tile) -> tuple[Kept, np.ndarray, np.ndarray]:
    """The tile's labels, their IDs, and the box of each."""
    ids, numbers = numbered_from_one(job.labels(tile.field, tile.box))
    found = ndimage.find_objects(numbers.reshape(-1, *numbers.shape[-2:]))
    boxes = np.array([[(side.start, side.stop) for side in box] for box in found], np.int64)
    name = keep(job, f"objects-{tile.number}", numbers, tile.box)
    return name, ids, boxes.reshape(-1, 3, 2) + tile.box[:, :1]
