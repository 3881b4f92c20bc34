"""The classify command: fit or load a model, apply it, tile by tile."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Chunks, executor_for
from demarcate.core.options import Decision
from demarcate.inputs.request import Request
from demarcate.tissue.fitting import FittedModel, adopt_model, fit_model
from demarcate.tissue.layout import choose_layout, layout_notes, scribble_rois, tissue_source
from demarcate.tissue.model import TissueModel
from demarcate.tissue.options import ClassifyOptions
from demarcate.tissue.result import ClassifyJob, Tissue
from demarcate.tissue.scribble_names import scribbled_classes
from demarcate.tissue.settings import TissueSettings

_POOLED_BYTES = 2**30


def run(request: Request, options: ClassifyOptions, chunks: Chunks | None = None) -> Tissue:
    """Classify the tissue of `request.image`. The fit reads only a bounded sample of it."""
    saved = request.values.get("model") or (options.model and TissueModel.load(options.model))
    layout = choose_layout(request, options.stack, saved.channels if saved else None)
    if not saved:
        model, notes, shading = _fit([request], options)
    else:
        source = tissue_source(request, layout, None)
        model, notes, shading = adopt_model(saved, source, options.classes, options.model)
    model = model.styled(*request.values.get("style", options.style()))
    open_job = partial(ClassifyJob, bands=layout.bands, model=model, shading=shading)
    executor = executor_for(open_job, request, chunks)
    return Tissue.of(executor, [*layout_notes(layout, options.stack), *notes])


def decide(requests: Iterable[Request], options: ClassifyOptions) -> Decision:
    """The one model that all inputs get."""
    if options.model is not None and options.save_model is not None:
        fit = FittedModel(TissueModel.load(options.model), ())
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


def _fit(requests: Sequence[Request], options: ClassifyOptions) -> FittedModel:
    """A new model. ROIs of one name are one class in all the requests."""
    drawn = [scribble_rois(request) for request in requests]
    scribbled = scribbled_classes([roi for rois in drawn for roi in rois]) if any(drawn) else None
    numbers = iter(scribbled.numbers if scribbled else ())
    sources = [
        tissue_source(r, choose_layout(r, options.stack, None), list(islice(numbers, len(rois))))
        for r, rois in zip(requests, drawn, strict=True)
    ]
    fit = fit_model(sources, TissueSettings.of(options))
    if scribbled is None:
        return fit
    notes = (scribbled.describe(), *fit.notes)
    return fit._replace(model=fit.model.styled(names=scribbled.names), notes=notes)
