"""The last step for a batch's objects: filter them, and hand them to whoever asked."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from demarcate.core.fields import Field
from demarcate.measuring.objects import Objects
from demarcate.objects.ellipses import Ellipses
from demarcate.pipeline.executor import Executor
from demarcate.pipeline.index import ClumpIndex
from demarcate.pipeline.job import MaskJob
from demarcate.pipeline.tiles import Batch, Grid

R = TypeVar("R")

Keep = Callable[[Any, Batch, Objects], R]
"""Takes the job, a batch and the objects in its box, within the batch's task."""


class Divided(NamedTuple, Generic[R]):
    """The end of `split` or `segment`."""

    clumps: ClumpIndex
    kept: list[R]
    """What `Keep` returned for each batch."""
    notes: dict[Field, tuple[str, ...]]
    qualities: dict[Field, float]


Steps = Callable[[Executor[Any], Grid, Keep[R]], Divided[R]]


def in_memory(steps: Steps[Objects], job: MaskJob, field: Field) -> Objects:
    """The objects of one field, which is worked on as one part."""
    done = steps(Executor(job), Grid.single(job.image, field), lambda job, batch, objects: objects)
    return replace(done.kept[0], notes=done.notes.get(field, ()), quality=done.qualities.get(field))


def finished(job: MaskJob, grid: Grid, batch: Batch, objects: Objects, grey: bool) -> Objects:
    """The objects that pass the filters, with the intensities to measure."""
    options = job.options
    if options.min_size or options.exclude_border:
        # A volume of one slice has no top or bottom.
        faces = (batch.box == grid.whole) & (grid.whole[:, 1:] > 1) & options.exclude_border
        objects = _filtered(objects, options.min_size, faces[-grid.ndim :])
    return replace(objects, image=job.measured(batch.field, batch.box, grey))


def _filtered(objects: Objects, min_size: float, faces: np.ndarray) -> Objects:
    """Drop small objects, and those on the array's `faces`, (d, 2) bool. Renumber the rest."""
    pixels = np.bincount(objects.labels.ravel(), minlength=len(objects) + 1)
    keep = pixels * np.prod(objects.spacing) >= min_size * (1 - 1e-9)
    for axis, side in np.argwhere(faces).tolist():
        keep[objects.labels.take(-side, axis)] = False
    keep[0] = False
    numbers, kept, fitted = np.cumsum(keep, dtype=np.int32) * keep, keep[1:], objects.fitted
    return replace(
        objects,
        labels=numbers[objects.labels],
        clump=objects.clump[kept],
        count=objects.count[kept],
        confidence=objects.confidence[kept],
        fitted=None if fitted is None else Ellipses(fitted.centres[kept], fitted.shapes[kept]),
    )
