"""Fit a model on a bounded sample of one image or several."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.kmeans import kmeans
from demarcate.tissue.applying import adapted
from demarcate.tissue.clustering import ClusterRule, suggest_classes
from demarcate.tissue.ekm import KernelMap, KernelRule
from demarcate.tissue.exposure import equally_exposed
from demarcate.tissue.flat_field import evenly_lit
from demarcate.tissue.legend import TissueClass
from demarcate.tissue.model import Rule, TissueModel
from demarcate.tissue.options import MAX_CLASSES
from demarcate.tissue.sample import Sample, draw_sample, scribbled_sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.scribbles import ScribbleRule
from demarcate.tissue.settings import DEFAULT_CLASSES, TissueSettings
from demarcate.tissue.source import Bands, Shading

_PIXELS_OF_AN_UNMARKED_CLASS = 200
_JOINED = (
    "The colours suggest more than 2 classes. Class 2 joins the brighter two of three, which are "
    "the most alike. To part those, ask for 3."
)


class FittedModel(NamedTuple):
    model: TissueModel
    notes: tuple[str, ...]
    shading: Shading | None = None
    """What the first image is to be divided by, for the model to apply."""


def adopt_model(
    model: TissueModel,
    source: Bands,
    classes: int | None,
    path: str | os.PathLike[str] | None = None,
) -> FittedModel:
    """`model`, once it is known to suit `source`. Messages call it by its file's name."""
    name = "The model" if path is None else f"The model '{Path(path).name}'"
    source, notes = adapted(model, source, name)
    if classes not in (None, len(model.classes)):
        notes += (f"{name} has {len(model.classes)} classes, whatever number is asked for.",)
    return FittedModel(model, notes, source.shading)


def fit_model(sources: Sequence[Bands], settings: TissueSettings) -> FittedModel:
    """One model for all `sources`, from their scribbles if they have any."""
    if settings.flat_field:
        sources = [evenly_lit(source) for source in sources]
    sources = equally_exposed(sources, settings.seed)
    sample = draw_sample(sources, settings.seed)
    values = sample.gather()
    wanted = settings.classes or DEFAULT_CLASSES
    scribbled = any(source.scribbles is not None for source in sources)
    if scribbled:
        marked, marks = scribbled_sample(sources, settings.seed)
        wanted = _classes_with_scribbles(np.unique(marks), settings.classes)
        values = np.hstack([values, marked.gather()])
    scaling = Scaling.fit(values, wanted)
    kernel = KernelMap.fit(scaling(values).astype(float), settings)

    rule: Rule
    notes: tuple[str, ...] = ()
    if scribbled:
        if wanted > len(np.unique(marks)):
            marked, marks = _add_unmarked(sample, marked, marks, scaling, wanted, settings.seed)
        numbers, members = np.unique(marks, return_inverse=True)
        if settings.method == "auto":
            rule = ScribbleRule.fit(marked, members, sample, scaling, settings)
        else:
            colours = scaling(marked.gather()).astype(float)
            rule = KernelRule.of_known_classes(kernel, colours, members)
    else:
        rule, members = _discover(sample, values, scaling, kernel, wanted, settings)
        numbers = _dark_to_bright(_means(values, members, scaling))
        if settings.classes is None:
            notes = _suggestion(suggest_classes(sample, scaling, settings), len(numbers))
        elif wanted == 2 and (apart := _darkest_apart(sample, values, scaling, settings)):
            (rule, numbers), notes = apart, (_JOINED,)

    model = TissueModel(
        classes=tuple(
            TissueClass.numbered(number, *np.flatnonzero(numbers == number).tolist())
            for number in np.unique(numbers).tolist()
        ),
        pixel_type=np.dtype(sources[0].pixels.dtype).name,
        flat_field=settings.flat_field,
        scaling=scaling,
        kernel=kernel,
        rule=rule,
    )
    notes = _shortfall(len(numbers), wanted, values, settings) or notes
    return FittedModel(model, notes, sources[0].shading)


def _means(values: np.ndarray, members: np.ndarray, scaling: Scaling) -> np.ndarray:
    """(classes, channels)"""
    clipped = values.T.clip(scaling.low, scaling.high).T
    return np.array([np.bincount(members, row) / np.bincount(members) for row in clipped]).T


def _dark_to_bright(means: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(means.sum(axis=1), kind="stable")) + 1


def _darkest_apart(
    sample: Sample, values: np.ndarray, scaling: Scaling, settings: TissueSettings
) -> tuple[ClusterRule, np.ndarray] | None:
    """Three clusters as two classes, if the two brightest are the most alike.

    A stained section has nuclei, paler tissue and glass. Two clusters part the two that cover
    most, and leave the nuclei with the tissue, however distinct their colour.
    """
    if settings.method != "auto" or suggest_classes(sample, scaling, settings) < 3:
        return None
    rule, members = ClusterRule.fit(sample, scaling, 3, settings)
    if len(means := _means(values, members, scaling)) < 3:
        return None
    numbers = _dark_to_bright(means)
    dark, middle, bright = means[np.argsort(numbers)]
    alike = np.linalg.norm(bright - middle) < np.linalg.norm([middle - dark, bright - dark], axis=1)
    return (rule, np.minimum(numbers, 2)) if alike.all() else None


def _suggestion(suggested: int, made: int) -> tuple[str, ...]:
    told = f"The colours suggest {suggested} classes, and {made} were made. To try that, set "
    return (f"{told}the number of classes.",) * (suggested != made)


def _discover(
    sample: Sample,
    values: np.ndarray,
    scaling: Scaling,
    kernel: KernelMap,
    classes: int,
    settings: TissueSettings,
) -> tuple[Rule, np.ndarray]:
    if settings.method == "auto":
        return ClusterRule.fit(sample, scaling, classes, settings)
    colours = scaling(values).astype(float)
    distinct = len(kmeans(colours, classes, settings.seed).centres)
    return KernelRule.fit(kernel, colours, distinct, settings)


def _classes_with_scribbles(numbers: np.ndarray, classes: int | None) -> int:
    if len(numbers) > MAX_CLASSES:
        raise InputError(
            f"The scribbles mark {len(numbers)} classes, and the limit is {MAX_CLASSES}. "
            "Give all the scribbles of one tissue the same number, name or group."
        )
    if classes is None and len(numbers) == 1:
        raise InputError(
            "The scribbles mark only one class. Draw on another tissue too, under another name, "
            "group or number, or give the number of classes."
        )
    if classes is not None and classes < len(numbers):
        raise InputError(
            f"The scribbles mark {len(numbers)} classes, but only {classes} were asked for. "
            "Leave the number of classes out, or merge classes."
        )
    return classes or len(numbers)


def _add_unmarked(
    sample: Sample, marked: Sample, marks: np.ndarray, scaling: Scaling, classes: int, seed: int
) -> tuple[Sample, np.ndarray]:
    """Stand in for missing scribbles with pixels of the clusters that no scribbles claim."""
    from scipy.optimize import linear_sum_assignment

    colours, drawn = scaling(sample.gather()), scaling(marked.gather())
    centres, members = kmeans(colours, classes, seed, starts=8)
    numbers = np.unique(marks)
    means = np.array([drawn[:, marks == number].mean(axis=1) for number in numbers])
    claimed = linear_sum_assignment(((means[:, None] - centres) ** 2).sum(axis=2))[1]
    free = [k for k in np.argsort(np.linalg.norm(centres, axis=1)) if k not in claimed]
    spare = np.setdiff1d(np.arange(1, classes + 1), numbers)
    extra, random = np.zeros(len(members), np.uint8), np.random.default_rng(seed)
    for number, cluster in zip(spare, free, strict=False):
        shuffled = random.permutation(np.flatnonzero(members == cluster))
        extra[shuffled[:_PIXELS_OF_AN_UNMARKED_CLASS]] = number
    return marked + sample.subset(extra > 0), np.r_[marks, extra[extra > 0]]


def _shortfall(
    found: int, wanted: int, values: np.ndarray, settings: TissueSettings
) -> tuple[str, ...]:
    if found >= wanted:
        return ()
    colours = np.unique(values, axis=1).shape[1]
    if colours == 1:
        return ("The image is constant: all the pixels sampled have one colour, and one class.",)
    if colours < wanted:
        return (f"The pixels sampled have only {colours} colours: {found} classes, not {wanted}.",)
    return (f"Method {settings.method} told only {found} of the {wanted} classes apart.",)
