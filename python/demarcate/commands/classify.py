"""The classify command: fit or load a model, apply it, and present the classes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from roifile import ImagejRoi

from demarcate.commands.contract import Outcome, Request
from demarcate.commands.scribbles import scribbled_classes
from demarcate.commands.tissue_source import (
    Layout,
    choose_layout,
    layout_notes,
    scribble_rois,
    tissue_source,
)
from demarcate.core.errors import InputError
from demarcate.core.image import Image
from demarcate.io.outlines import Style, label_roi, outlines
from demarcate.io.rois import Place, position_fields
from demarcate.options.base import Decision
from demarcate.options.classify import ClassifyOptions
from demarcate.tissue.applying import label_image, nan_notes
from demarcate.tissue.fitting import Fit, adopt_model, fit_model
from demarcate.tissue.legend import colour_table
from demarcate.tissue.measure import class_table
from demarcate.tissue.model import Model
from demarcate.tissue.result import Tissue
from demarcate.tissue.settings import Settings
from demarcate.tissue.source import Bands

if TYPE_CHECKING:
    import pandas as pd

_POOLED_BYTES = 2**30


def run(request: Request, options: ClassifyOptions) -> Outcome:
    """Classify the tissue of `request.image`."""
    job = ClassifyJob.of(request, options)
    labels = label_image(job.model, job.source)
    notes = (*job.notes, *nan_notes(job.source, labels))
    tissue = Tissue(labels, job.model, job.source, job.spacing, notes)
    return tissue_outcome(tissue, job.layout, request.image)


def decide(requests: Iterable[Request], options: ClassifyOptions) -> Decision:
    """The one model that all inputs get."""
    if options.model is not None and options.save_model is not None:
        fit = Fit(Model.load(options.model), ())
    elif options.model is None and options.same_classes and (pool := _pool(requests, options)):
        fit = _fit(pool, options)
    else:
        return Decision()
    spent = dict.fromkeys(("scribbles", "classes", "merge", "names", "colours"))
    return Decision(spent | {"model": fit.model.styled(*options.style()).text()}, fit.notes)


def _pool(requests: Iterable[Request], options: ClassifyOptions) -> list[Request]:
    """The inputs of the commonest kind. The run reports the faulty ones."""
    pool: list[tuple[Request, tuple[int, str]]] = []
    held = 0
    for request in requests:
        with suppress(InputError):
            pixels = choose_layout(request, options.stack, None).pixels
            pool.append((request, (pixels.shape[2], pixels.dtype.name)))
            held += pixels.nbytes if isinstance(pixels, np.ndarray) else 0
        if held > _POOLED_BYTES:
            break
    kinds = Counter(kind for _, kind in pool)
    return [request for request, kind in pool if kind == kinds.most_common(1)[0][0]]


def _fit(requests: Sequence[Request], options: ClassifyOptions) -> Fit:
    """A new model. ROIs of one name are one class in all the requests."""
    drawn = [scribble_rois(request) for request in requests]
    scribbled = scribbled_classes([roi for rois in drawn for roi in rois]) if any(drawn) else None
    numbers = iter(scribbled.numbers if scribbled else ())
    sources = [
        tissue_source(r, choose_layout(r, options.stack, None), list(islice(numbers, len(rois))))
        for r, rois in zip(requests, drawn, strict=True)
    ]
    fit = fit_model(sources, Settings.of(options))
    if scribbled is None:
        return fit
    notes = (scribbled.describe(), *fit.notes)
    return fit._replace(model=fit.model.styled(names=scribbled.names), notes=notes)


@dataclass(frozen=True, eq=False)
class ClassifyJob:
    """A request with its model. Making one reads only a bounded sample of the pixels."""

    layout: Layout
    source: Bands
    """Axes T, Z, C, Y, X, ready for `label_window` and `score_window`."""
    model: Model
    notes: Sequence[str]

    @classmethod
    def of(cls, request: Request, options: ClassifyOptions) -> "ClassifyJob":
        saved = None if options.model is None else Model.load(options.model)
        layout = choose_layout(request, options.stack, saved.channels if saved else None)
        source = tissue_source(request, layout, None)
        if saved is None:
            model, notes, shading = _fit([request], options)
        else:
            model, notes, shading = adopt_model(saved, source, options.classes, options.model)
        model = model.styled(*options.style())
        told = [*layout_notes(layout, options.stack), *notes]
        return cls(layout, replace(source, shading=shading), model, told)

    @property
    def lut(self) -> np.ndarray:
        """The (3, 256) colours of the class map."""
        return np.ascontiguousarray(colour_table(self.model.classes).T)

    @property
    def spacing(self) -> tuple[float, ...]:
        return self.layout.image.calibration.spacing(3 if self.layout.shape[1] > 1 else 2)

    def table(self, totals: np.ndarray) -> "pd.DataFrame":
        """One row for each class in each frame, from one `tally` for each frame."""
        import pandas as pd

        tables = [class_table(self.model.classes, frame, self.spacing) for frame in totals]
        for frame, table in enumerate(tables, 1):
            table.insert(1, "frame", frame)
        return pd.concat(tables, ignore_index=True).assign(unit=self.layout.image.calibration.unit)


def tissue_outcome(tissue: Tissue, layout: Layout, backdrop: Image) -> Outcome:
    """`tissue` may lack the leading axes of `layout` that have length 1."""
    job, image = ClassifyJob(layout, tissue.source, tissue.model, ()), layout.image
    classes, (frames, slices, *plane) = tissue.labels.reshape(layout.shape), layout.shape

    def as_image(channels_last: np.ndarray, **more: Any) -> Image:
        pixels = np.moveaxis(channels_last.reshape(frames, slices, *plane, -1), -1, 2)
        return Image(pixels, image.name, image.calibration, **more)

    def rois() -> Iterator[ImagejRoi]:
        styles = {
            entry.id: Style(entry.name, tuple(job.lut[:, entry.id].tolist()), {"class": entry.id})
            for entry in job.model.classes
        }
        for t, z in np.ndindex(frames, slices):
            position = position_fields(Place(t, None if layout.bands else z), image)
            for number, loops in outlines(classes[t, z]).items():
                yield label_roi(number, loops, styles[number], position)

    return Outcome(
        as_image(classes, lut=job.lut),
        lambda: job.table(tissue.tallies.reshape(frames, -1, *tissue.tallies.shape[1:]).sum(1)),
        rois,
        backdrop,
        images={
            "stained": lambda: as_image(tissue.stained, rgb=True),
            "scores": lambda: as_image(tissue.scores),
        },
        pictures={"spectra": lambda: tissue.spectra.plot()},
        files={"models.json": job.model.save},
        notes=tissue.notes,
    )
