"""Apply a model. This is a local operation: any window gets what the whole image would."""

import numpy as np

from demarcate.core.errors import InputError
from demarcate.tissue.exposure import divided, exposure_of
from demarcate.tissue.flat_field import evenly_lit
from demarcate.tissue.model import TissueModel
from demarcate.tissue.planes import softmax, winners
from demarcate.tissue.sample import draw_sample
from demarcate.tissue.scaling import peak_of
from demarcate.tissue.source import Bands, Rectangle

_OTHER_SCALE = 4.0


def adapted(model: TissueModel, source: Bands, name: str) -> tuple[Bands, tuple[str, ...]]:
    """`source` lit as `model` expects it, and notes. Refuses a model for another kind of image."""
    if model.channels != source.channels:
        raise InputError(
            f"{name} was fitted on {model.channels} channels, but the image has "
            f"{source.channels}. Classify images with these channels by themselves."
        )
    source, scaling = evenly_lit(source) if model.flat_field else source, model.scaling
    values = draw_sample([source], seed=0).gather()
    peak, pixel_type = (
        peak_of(values[scaling.projection.any(axis=0)]),
        np.dtype(source.pixels.dtype).name,
    )
    other_scale = not scaling.peak / _OTHER_SCALE < peak < scaling.peak * _OTHER_SCALE
    difference = (
        f"{name} was fitted on {model.pixel_type} values up to {scaling.peak:.4g}, but the image "
        f"has {pixel_type} values up to {peak:.4g}."
    )
    if other_scale and pixel_type != model.pixel_type:
        raise InputError(f"{difference} Convert the image, or fit a model on one of its kind.")
    gain = exposure_of(scaling.projection @ values / scaling.white, model.kernel.basis)
    if gain != 1:
        note = f"Its exposure is {gain:.2f} times the model's, and the classes allow for that."
        return divided(source, gain), (note,)
    return source, (f"{difference} Check that the exposure is the same.",) * other_scale


def _beliefs(model: TissueModel, source: Bands, window: Rectangle) -> tuple[np.ndarray, np.ndarray]:
    wide, inner = window.widened(model.halo, source.shape)
    values, usable = source.read(wide)
    return model.rule(model.scaling(values), usable)[inner], usable[inner]


def label_window(model: TissueModel, source: Bands, window: Rectangle) -> np.ndarray:
    """The uint8 class map of `window`. It reads `model.halo` pixels beyond it."""
    beliefs, usable = _beliefs(model, source, window)
    numbers = np.zeros(len(beliefs), np.uint8)
    for entry in model.classes:
        numbers[list(entry.components)] = entry.id
    return numbers.take(winners(beliefs)) * usable


def score_window(model: TissueModel, source: Bands, window: Rectangle) -> np.ndarray:
    """The (classes, y, x) scores of `window`: they sum to 1 where there is a class, else 0."""
    beliefs, usable = _beliefs(model, source, window)
    shares = softmax(beliefs) * usable
    return np.array([sum(shares[c] for c in entry.components) for entry in model.classes])
