"""Outline the cell under a click with the cell model."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage

from demarcate.core.errors import InputError
from demarcate.core.fields import Field
from demarcate.core.grid import read, widened
from demarcate.core.progress import listening
from demarcate.correction.outlines import labels_at, put_in
from demarcate.geometry.moments import as_volume
from demarcate.models.confidence import LEAST_CONFIDENCE
from demarcate.models.model import Model, as_model, is_fast
from demarcate.models.tiles import TilePredictor
from demarcate.objects.store import Objects, Part
from demarcate.segmentation.options import SegmentOptions
from demarcate.segmentation.segmenter import Segmenter

_SIZES = (1, 0.5, 2, 0.35, 4)
"""In typical diameters, in the order in which they are tried."""
_REACH = 3.0
"""In diameters: how far around the click the model looks."""
_SAME = 0.75
"""With this IoU, an outline is the one that the user has just called wrong."""
_TAKEN = 0.1
"""The share of a new cell that may be its neighbours', of whom the user has said nothing."""


def clicked(objects: Objects, field: Field, point: np.ndarray) -> Objects:
    """With the cell at this z, y and x, whether it was missed, merged or badly drawn."""
    if not objects.specimen.has_intensities:
        raise InputError("A click needs the image in which the cell shows. Draw its outline.")
    named = objects.specimen.model
    model = as_model(named or ("fast" if is_fast(objects.facts.get("model")) else None))
    model = model if model.description.takes_prompts else as_model(None)
    part = objects.part(field)
    with listening(None):
        predictor = _predictor(objects, part, model)
        voxels = _outline(objects, part, model, predictor, point)
    return put_in(objects, part, voxels, labels_at(part, point[None])[0])


def _predictor(objects: Objects, part: Part, model: Model) -> TilePredictor:
    """It looks as the model did that found the objects, or else at the size of those that are."""
    facts, image, nuclei = objects.facts, objects.image, objects.specimen.measures.nuclei
    diameter = facts.get("diameter")
    if diameter is None and len(part.ids):
        areas = np.concatenate([np.bincount(p[p > 0]) for p in as_volume(part.labels(part.box))])
        pixel = np.prod(image.calibration.spacing(2))
        diameter = 2 * np.sqrt(np.median(areas[areas > 0]) * pixel / np.pi)
    told = {"diameter": diameter, "find": facts.get("find", "auto")}
    options = SegmentOptions.parse(told | {"nuclei": None if nuclei is None else nuclei + 1})
    number = int(facts.get("channel", 0))
    channel = number - 1 if 0 < number <= image.channels else None
    segmenter = Segmenter(image, [part.field], model, channel=channel, options=options)
    return segmenter.predictors(part.field)[0]


def _outline(
    objects: Objects, part: Part, model: Model, predictor: TilePredictor, point: np.ndarray
) -> np.ndarray:
    """The first sure cell that is new and spares its neighbours, or else the nearest to that."""
    (label,) = labels_at(part, point[None])
    there = part.cell(label).voxels if label else np.zeros((0, 3), int)
    # Beside a nucleus, the user may mean its whole cell, and the model would make up a nucleus.
    # So one counts only if it is likelier than not.
    is_cytoplasm, others = objects.specimen.measures.cells is not None and not label, []
    for factor in _SIZES:
        appearance = replace(predictor.appearance, diameter=factor * predictor.appearance.diameter)
        sized = replace(predictor, appearance=appearance)
        if (found := _cell_at(objects, part, model, sized, point)) is None:
            continue
        (voxels, confidence), owners = found, labels_at(part, found[0])
        if is_cytoplasm and (confidence < 0.5 or np.median(owners)):
            continue
        shared = np.count_nonzero(owners == label) * bool(label)
        same = shared / (len(voxels) + len(there) - shared)
        taken = (np.count_nonzero(owners) - shared) / len(voxels)
        if confidence >= LEAST_CONFIDENCE and same < _SAME and taken < _TAKEN:
            return voxels
        others.append((confidence - same - taken, voxels))
    if others:
        return max(others, key=lambda other: other[0])[1]
    if is_cytoplasm:
        raise InputError(
            "The model sees no nucleus there, and cells follow their nuclei. Draw one."
        )
    raise InputError("The model sees no cell there. Draw its outline.")


def _cell_at(
    objects: Objects, part: Part, model: Model, predictor: TilePredictor, point: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """The voxels and the confidence. The model takes a click in a plane only."""
    z, reach = int(point[0]), np.ceil(_REACH * predictor.widths).astype(int)
    window = widened(np.column_stack([point, point + 1]), reach.tolist(), part.box)
    stored = predictor.stored(partial(read, objects.image, part.field), window)
    top = int(window[0, 0])
    y, x = point[1:] - window[1:, 0]
    asked = replace(predictor, clicks=point[None, 1:])
    (labels,), confidence, *_ = asked.outlined(model, stored[z - top][None], window)
    if not (label := labels[y, x]):
        return None
    pieces = ndimage.label(labels == label, np.ones((3, 3)))[0]
    cell = np.zeros((len(stored), *labels.shape), bool)
    cell[z - top] = pieces == pieces[y, x]
    if len(stored) > 1:  # its other sections are those of the model's cell in the stack
        volume = predictor.outlined(model, stored, window).labels
        votes = np.bincount(volume[cell])
        if votes.argmax():
            cell |= volume == votes.argmax()
    return np.argwhere(cell) + window[:, 0], float(confidence[label])
