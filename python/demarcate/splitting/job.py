"""What `split` and `segment` share: a mask and what lies behind it, from a request to objects."""

from collections.abc import Callable, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, Executor, Workers, executor_for
from demarcate.core.fields import Field
from demarcate.core.grid import Batch, Grid, affordable, check_fields, in_field
from demarcate.core.progress import steps
from demarcate.inputs.calibration import lacks_z_step
from demarcate.inputs.marks import seeds_of, selected_area
from demarcate.inputs.request import Count, Request
from demarcate.inputs.stacks import depth_notes
from demarcate.objects.assembly import Assembly, KeptPartition, Partition, kept
from demarcate.objects.index import ClumpIndex
from demarcate.objects.labels import on_border
from demarcate.objects.overlay import stored_edits
from demarcate.objects.store import Facts, Objects, SpecimenJob
from demarcate.splitting.guide import Guide
from demarcate.splitting.options import ObjectOptions, Settings


class Divided(NamedTuple):
    """The end of a job's work on one grid."""

    clumps: ClumpIndex
    partitions: list[KeptPartition]
    """For each batch."""
    qualities: dict[Field, float]


class MaskJob(SpecimenJob):
    """A request's mask and what lies behind it, read one box at a time."""

    fields: Sequence[Field]

    def __init__(self, request: Request, options: ObjectOptions) -> None:
        check_fields(request.image, options.stack)
        self.request, self.image, self.options = request, request.image, options
        self.count: Count = request.values.get("count", options.given_count())
        self.seeds, self.area = seeds_of(request), selected_area(request)

    def check(self) -> None:
        """Refuse, before the work, what can be seen to be wrong."""
        if isinstance(self.count, Sized) and len(self.fields) > 1:
            raise InputError(
                "'counts' numbers the clumps of one plane or volume. Use 'seeds' here."
            )
        if self.options.min_size and lacks_z_step(self.image.calibration, self.fields[0].ndim):
            raise InputError(
                "'min_size' is a volume, but nobody gave the step between the slices. Give it in "
                "'voxel_size' ('spacing' in Python), or in Image > Properties."
            )

    def divide(self, executor: Executor[Any], grid: Grid) -> Divided:
        raise NotImplementedError

    def about(self, qualities: Sequence[float | None]) -> tuple[Facts, list[str]]:
        """The image's facts and notes, given the quality of each field."""
        raise NotImplementedError

    def settings(self, field: Field) -> Settings:
        return Settings.of(self.options, self.image.calibration.spacing(field.ndim))

    def mask(self, field: Field, box: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def guide(self, field: Field) -> Guide:
        """Here, the cell model sees only outlines."""
        return Guide(self.image, field, self.settings(field))

    def fused_image(self, field: Field, box: np.ndarray) -> np.ndarray | None:
        """The channels whose edges or circles are fused."""
        raise NotImplementedError

    @property
    def fuses_masks(self) -> bool:
        return self.options.fusion == "channels"

    def fused_masks(self, field: Field, box: np.ndarray) -> list[np.ndarray]:
        """The masks whose distance maps are added, if it `fuses_masks`."""
        raise NotImplementedError

    def partition(self, field: Field) -> tuple[Partition, Divided]:
        """The objects of one field, which is worked on in memory."""
        divided = self.divide(Executor(self), Grid.single(self.image, field))
        labels, known = divided.partitions[0]
        assert isinstance(labels, np.ndarray)
        return Partition(labels, known), divided


def find_objects(
    open_job: Callable[[Request], MaskJob], request: Request, chunks: Chunks | None
) -> Objects:
    """Those of every field of the request."""
    if stored_edits(request.image):
        raise InputError(
            f"This would discard the corrections that were made in {request.image.name}. Use "
            "measure on it, or start from the original image. To bring its results folder up to "
            "date, run that folder's command again."
        )
    executor = executor_for(open_job, request, chunks)
    job, assembly = executor.job, Assembly(executor.job)
    job.check()
    grids = executor.grids(job.image, job.fields, affordable(job.image, job.specimen.image))
    qualities = dict[Field, float]()
    for grid in steps(grids, "Planes and volumes", len(grids)) if len(grids) > 1 else grids:
        with in_field(grid.fields()[0], job.image, len(grids) > 1):
            divided = job.divide(executor, grid)
        assembly.add(divided.clumps, divided.partitions)
        qualities |= divided.qualities
    facts, notes = job.about([qualities.get(field) for field in job.fields])
    return Objects(
        job.specimen,
        assembly.parts,
        notes=[*depth_notes(job.image, job.fields), *notes],
        facts=facts,
        shown=shown_by(job.options),
        workers=executor if isinstance(executor, Workers) else None,
    )


def shown_by(options: object) -> dict[str, Any]:
    """The further views that any command's options ask for."""
    return {n: getattr(options, n) for n in ("ellipses", "cut_mask", "plot") if hasattr(options, n)}


def finished(job: MaskJob, grid: Grid, batch: Batch, partition: Partition) -> KeptPartition:
    """The last step of a batch's task: keep the objects that pass the filters."""
    options, (labels, known) = job.options, partition
    if options.min_size or options.exclude_border:
        pixels = np.bincount(labels.ravel(), minlength=partition.size + 1)
        voxel = np.prod(job.image.calibration.spacing(grid.ndim))
        passed = pixels * voxel >= options.min_size * (1 - 1e-9)
        if options.exclude_border:
            passed &= ~on_border(labels, partition.size, batch.box, grid.whole)
        passed[0] = False
        labels = (np.cumsum(passed, dtype=np.int32) * passed)[labels]
        known = {name: values[passed[1:]] for name, values in known.items()}
    return kept(job, batch, Partition(labels, known))
