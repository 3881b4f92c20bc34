"""The views of tissue classes."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from roifile import ImagejRoi

from demarcate.core.fields import Field
from demarcate.core.grid import whole_box
from demarcate.inputs.calibration import lacks_z_step
from demarcate.io.outlines import area_roi, outlines, roi_fields
from demarcate.io.pyramid import channel_attributes, label_attributes
from demarcate.io.rois import Place, position_fields
from demarcate.measuring.tables import presented
from demarcate.objects.labels import Labels
from demarcate.tissue.legend import TissueClass, colour_table
from demarcate.tissue.result import ClassifyJob, Tissue
from demarcate.views.objects import TooManyRois
from demarcate.views.outcome import Outcome, Raster, block_of

_PRIMARIES = [("red", "FF0000"), ("green", "00FF00"), ("blue", "0000FF")]


def tissue_outcome(tissue: Tissue, first: int = 1) -> Outcome:
    """In chunks, the scores run from 0 to 255. The table's frames count from `first`."""
    job, classes, in_chunks = tissue.executor.job, tissue.model.classes, bool(tissue.workers)
    lut = np.ascontiguousarray(colour_table(classes).T)
    legend = [(entry.id, entry.name, lut[:, entry.id].tolist()) for entry in classes]
    blocks = {field: block_of(labels) for field, labels in tissue.labels.items()}
    labels = Raster(job.image, blocks, np.dtype(np.uint8), lut=lut, zarr=label_attributes(legend))
    stained = Raster(
        job.image,
        {field: partial(_stained, each, lut) for field, each in tissue.labels.items()},
        np.dtype(np.uint8),
        channels=3,
        rgb=True,
        zarr=channel_attributes(_PRIMARIES),
    )
    scores = Raster(
        job.image,
        {field: partial(_scores, field, in_chunks) for field in tissue.labels},
        np.dtype(np.uint8 if in_chunks else np.float32),
        channels=len(classes),
        zarr=channel_attributes([(entry.name, "FFFFFF") for entry in classes]),
    )

    def rois() -> Iterator[ImagejRoi]:
        if in_chunks:
            raise TooManyRois
        styles = {n: roi_fields(name, tuple(rgb), id=n, **{"class": n}) for n, name, rgb in legend}
        for field, plane in tissue.labels.items():
            place = Place(field.t, None if job.tissue.in_slices else field.z)
            position = position_fields(place, job.tissue.image)
            for number, loops in outlines(plane(whole_box(job.image, field))).items():
                yield area_roi(loops, **styles[number], **position)

    def shares() -> dict[str, float]:
        """As means over the frames: by the classes' names, which the plots prefer, and numbers."""
        means = tissue.table.groupby("id")["fraction"].mean()
        named = means.groupby({entry.id: _column(entry) for entry in classes}, sort=False).sum()
        return {f"fraction_{key}": float(share) for key, share in [*named.items(), *means.items()]}

    no_depth = lacks_z_step(job.image.calibration, tissue.ndim)
    return Outcome(
        tissue,
        tissue.executor,
        {"labels": lambda: labels, "stained": lambda: stained, "scores": lambda: scores},
        lambda: presented(tissue.table, no_depth, first),
        rois,
        job.stored,
        pictures={"spectra": lambda: tissue.spectra.plot()},
        files={"models.json": lambda path: path.write_bytes(tissue.model.text().encode())},
        notes=tissue.notes,
        facts={} if tissue.quality is None else {"quality": tissue.quality},
        totals=shares,
        flags=lambda: ["poor fit"] * job.fit.is_poor,
    )


def _column(entry: TissueClass) -> str:
    """Its name, unless that could be taken for another class's number."""
    name = entry.name.strip()
    return str(entry.id) if name.removeprefix("Class ").isdigit() or not name else name


def _stained(labels: Labels, lut: np.ndarray, job: ClassifyJob, box: np.ndarray) -> np.ndarray:
    return lut[:, labels(box)]


def _scores(field: Field, rounded: bool, job: ClassifyJob, box: np.ndarray) -> np.ndarray:
    scores = job.scores(field, box)
    return np.rint(255 * scores) if rounded else scores
