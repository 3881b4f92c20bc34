"""The classify command: fit or load a model, apply it, tile by tile."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, executor_for
from demarcate.core.options import Decision
from demarcate.inputs.request import Request
from demarcate.tissue.adapting import FittedModel, adapted, taught
from demarcate.tissue.fitting import fit_model
from demarcate.tissue.layout import scribble_rois, tissue_source
from demarcate.tissue.legend import button_of, find_class, scribbled_classes, stem_of
from demarcate.tissue.model import TissueModel
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.result import ClassifyJob, Tissue

_POOLED_BYTES = 2**30


def run(request: Request, options: ClassifyOptions, chunks: Chunks | None = None) -> Tissue:
    """Classify the tissue of `request.image`. The fit reads only a bounded sample of it."""
    saved = request.values.get("model") or (options.model and TissueModel.load(options.model))
    channels = saved.channels if saved else None
    if not saved:
        fit = _fit([request], options)
    else:
        name = "The model" if options.model is None else f"The model '{Path(options.model).name}'"
        fit = adapted(saved, tissue_source(request, options.stack, channels), name, options.adapt)
        if options.classes not in (None, count := len(saved.classes)):
            told = f"{name} has {count} classes, whatever number is asked for."
            fit = fit._replace(notes=(*fit.notes, told))
    fit = fit._replace(model=fit.model.styled(*request.values.get("style", options.style())))
    job = partial(ClassifyJob, stack=options.stack, channels=channels, fit=fit)
    executor = executor_for(job, request, chunks)
    notes = [*executor.job.tissue.notes, *fit.notes]
    if fit.is_poor:
        notes.append(f"The model fits poorly (quality {fit.quality:.2f}). Scribble on this image.")
    return Tissue.of(executor, notes)


def decide(requests: Iterable[Request], options: ClassifyOptions) -> Decision:
    """The one model that all inputs get."""
    if options.model is not None and options.save_model is not None:
        fit = FittedModel(TissueModel.load(options.model), ())
    elif options.model is None and options.same_classes and (pool := _pool(requests, options)):
        fit = _fit(pool, options)
    else:
        return Decision()
    return Decision(in_place_of_options(fit.model.styled(*options.style())), fit.notes)


def in_place_of_options(model: TissueModel) -> dict[str, str | None]:
    spent = ("scribbles", "classes", "merge", "names", "colours")
    return dict.fromkeys(spent) | {"model": model.text()}


def with_strokes(model: TissueModel, request: Request, options: ClassifyOptions) -> TissueModel:
    """`model`, taught by the request's scribbles too. Each has a class's group, name or number."""
    keys = (
        button_of(roi) or roi.group or stem_of(roi.name).removeprefix("Class ")
        for roi in scribble_rois(request)
    )
    numbers = [find_class(model.classes, key).id for key in keys]
    return taught(model, tissue_source(request, options.stack, model.channels, numbers))


def imitated(
    model: TissueModel, labelled: Sequence[Request], options: ClassifyOptions
) -> TissueModel:
    """A model that can be taught, fitted on some results of one that has no scribbles."""
    kept = {"stack", "smoothing", "seed"}
    plain = ClassifyOptions(flat_field=model.flat_field, **options.model_dump(include=kept))
    new = _fit(labelled, plain).model
    entries = [find_class(model.classes, entry.id) for entry in new.classes]
    return new.styled((), [entry.name for entry in entries], [entry.colour for entry in entries])


def _pool(requests: Iterable[Request], options: ClassifyOptions) -> list[Request]:
    """The inputs of the commonest kind. The run reports the faulty ones."""
    pool: list[tuple[Request, tuple[int, str]]] = []
    held = 0
    for request in requests:
        with suppress(InputError):
            source, pixels = tissue_source(request, options.stack, None), request.image.pixels
            pool.append((request, (source.channels, source.pixel_type)))
            held += pixels.nbytes if isinstance(pixels, np.ndarray) else 0
        if held > _POOLED_BYTES:
            break
    kinds = Counter(kind for _, kind in pool)
    return [request for request, kind in pool if kind == kinds.most_common(1)[0][0]]


def _fit(requests: Sequence[Request], options: ClassifyOptions) -> FittedModel:
    """A new model. ROIs of one name are one class in all the requests."""
    drawn = [scribble_rois(request) for request in requests]
    scribbled = scribbled_classes([roi for rois in drawn for roi in rois]) if any(drawn) else None
    numbers = iter(scribbled.numbers if scribbled else ())
    sources = [
        tissue_source(r, options.stack, None, list(islice(numbers, len(rois))))
        for r, rois in zip(requests, drawn, strict=True)
    ]
    fit = fit_model(sources, options)
    if scribbled is None:
        return fit
    notes = (scribbled.describe(), *fit.notes)
    return fit._replace(model=fit.model.styled(names=scribbled.names), notes=notes)
