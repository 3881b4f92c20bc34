"""Fit a model on a bounded sample of one image or several."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import scipy

from demarcate.core.errors import InputError
from demarcate.core.kmeans import kmeans
from demarcate.tissue.adapting import (
    TILES,
    FittedModel,
    digest_of,
    learnt,
    lessons_of_clusters,
    taught,
)
from demarcate.tissue.clustering import ClusterRule, suggest_classes
from demarcate.tissue.ekm import KernelMap, KernelRule
from demarcate.tissue.legend import TissueClass
from demarcate.tissue.lighting import equally_exposed, evenly_lit
from demarcate.tissue.model import ClassRule, TissueModel
from demarcate.tissue.nuclei import class_of_nuclei, stained_nuclei
from demarcate.tissue.options import DEFAULT_CLASSES, MAX_CLASSES, ClassifyOptions
from demarcate.tissue.sample import Sample, draw_sample, scribbled_sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.scribbles import Surroundings
from demarcate.tissue.source import Bands

_PIXELS_OF_AN_UNMARKED_CLASS, _PIXELS_OF_A_FOUND_CLASS = 200, 500
_SAME = 0.75
"""The Dice from which two sets of pixels are taken for the same tissue."""
_SUGGESTION = (
    "The colours suggest {} classes, and {} were made. To try that, set the number of classes."
)
_NUCLEI = "The picture looks like a stained section, so class 1 is its nuclei."


def fit_model(sources: Sequence[Bands], options: ClassifyOptions) -> FittedModel:
    """One model for all `sources`, from their scribbles if they have any.

    The first images, which between them mark every class, are pooled. Each further one is matched
    to those, as it may have another stain.
    """
    scribbled = [source for source in sources if source.scribbles is not None]
    if len(scribbled) < 2 or options.method != "auto":
        return _pooled(sources, options)
    marked, marks = scribbled_sample(scribbled, options.seed)
    drawn = [(source, {*marks[own]}) for source in scribbled if (own := marked.of(source)).any()]
    count = 1 + max(next(i for i, (_, some) in enumerate(drawn) if n in some) for n in {*marks})
    fit = _pooled([source for source, _ in drawn[:count]], options)
    return fit._replace(model=reduce(taught, (source for source, _ in drawn[count:]), fit.model))


def _pooled(sources: Sequence[Bands], options: ClassifyOptions) -> FittedModel:
    if options.flat_field:
        sources = [evenly_lit(source) for source in sources]
    sources = equally_exposed(sources, options.seed)
    sample = draw_sample(sources, options.seed)
    values, few = sample.gather(), sample.from_few_tiles(TILES)
    wanted, marked, lessons = options.classes or DEFAULT_CLASSES, None, None
    if any(source.scribbles is not None for source in sources):
        marked, marks = scribbled_sample(sources, options.seed)
        wanted = _classes_with_scribbles(np.unique(marks), options.classes)
        values = np.hstack([values, marked.gather()])
    scaling = Scaling.fit(values, wanted)
    kernel = KernelMap.fit(scaling(values).astype(float), options)

    rule: ClassRule
    notes, found = tuple[str, ...](), None
    if marked is None:
        if not options.classes and (hint := suggest_classes(sample, scaling, options)) != wanted:
            notes = (_SUGGESTION.format(hint, wanted),)
        if options.method == "auto" and wanted > 1 and (found := stained_nuclei(few)) is not None:
            notes = (_NUCLEI, *notes)
            if not _is_a_cluster(found, few, scaling, wanted, options):
                marked, marks = _with_nuclei(found, few, scaling, wanted, options)
    elif wanted > len(np.unique(marks)):
        marked, marks = _add_unmarked(sample, marked, marks, scaling, wanted, options.seed)
    if marked is None:
        rule, members = _discover(sample, values, scaling, kernel, wanted, options)
        numbers = _dark_to_bright(values, members, scaling)
        lessons = lessons_of_clusters(rule, few, scaling) if isinstance(rule, ClusterRule) else None
    else:
        numbers, members = np.unique(marks, return_inverse=True)
        if options.method == "auto":
            around = Surroundings.fit(values, scaling, options.smoothing)
            rule, lessons = learnt(marked, members, few, scaling, around, options.seed)
            nuclei = class_of_nuclei(marked, members, few.gather()) if found is None else 0
            lessons = lessons.model_copy(update={"nuclei": nuclei})
        else:
            colours = scaling(marked.gather()).astype(float)
            rule = KernelRule.of_known_classes(kernel, colours, members)

    if lessons and len(sources) == 1:
        seen = draw_sample(sources, seed=0).gather() if options.seed else values[:, : len(sample)]
        lessons = lessons.model_copy(update={"digest": digest_of(seen)})
    model = TissueModel(
        version=3 if lessons else 2,
        classes=tuple(TissueClass.numbered(int(numbers[c]), int(c)) for c in np.argsort(numbers)),
        pixel_type=sources[0].pixel_type,
        flat_field=options.flat_field,
        scaling=scaling,
        kernel=kernel,
        rule=rule,
        lessons=lessons,
    )
    notes = _shortfall(len(numbers), wanted, values, options) or notes
    quality = lessons.quality if lessons else None
    return FittedModel(model, notes, sources[0].shading, quality=quality)


def _dark_to_bright(values: np.ndarray, members: np.ndarray, scaling: Scaling) -> np.ndarray:
    """The class number of each cluster."""
    brightness = values.T.clip(scaling.low, scaling.high).sum(axis=1)
    means = np.bincount(members, brightness) / np.bincount(members)
    return np.argsort(np.argsort(means, kind="stable")) + 1


def _is_a_cluster(
    nuclei: np.ndarray, sample: Sample, scaling: Scaling, classes: int, options: ClassifyOptions
) -> bool:
    """Whether the darkest cluster is the nuclei already. Its edges are then the more exact."""
    members = ClusterRule.fit(sample, scaling, classes, options)[1]
    darkest = _dark_to_bright(sample.gather(), members, scaling)[members] == 1
    return bool(2 * np.sum(darkest & nuclei) > _SAME * (darkest.sum() + nuclei.sum()))


def _with_nuclei(
    nuclei: np.ndarray, sample: Sample, scaling: Scaling, classes: int, options: ClassifyOptions
) -> tuple[Sample, np.ndarray]:
    """Marks for a stained section: its nuclei, and the clusters of the rest.

    Clusters alone part what covers most, and leave the nuclei with the darker tissue.
    """
    rest, marks = sample.subset(~nuclei), np.ones(len(sample), int)
    members = ClusterRule.fit(rest, scaling, classes - 1, options)[1]
    marks[~nuclei] += _dark_to_bright(rest.gather(), members, scaling)[members]
    return sample.marked(marks, _PIXELS_OF_A_FOUND_CLASS, seed=0)


def _discover(
    sample: Sample,
    values: np.ndarray,
    scaling: Scaling,
    kernel: KernelMap,
    classes: int,
    options: ClassifyOptions,
) -> tuple[ClassRule, np.ndarray]:
    if options.method == "auto":
        return ClusterRule.fit(sample, scaling, classes, options)
    colours = scaling(values).astype(float)
    distinct = len(kmeans(colours, classes, options.seed).centres)
    return KernelRule.fit(kernel, colours, distinct, options)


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
    colours, drawn = scaling(sample.gather()), scaling(marked.gather())
    centres, members = kmeans(colours, classes, seed, starts=8)
    numbers = np.unique(marks)
    means = np.array([drawn[:, marks == number].mean(axis=1) for number in numbers])
    claimed = scipy.optimize.linear_sum_assignment(((means[:, None] - centres) ** 2).sum(axis=2))[1]
    free = [k for k in np.argsort(np.linalg.norm(centres, axis=1)) if k not in claimed]
    spare = np.zeros(len(centres), np.uint8)
    spare[free] = np.setdiff1d(np.arange(1, classes + 1), numbers)[: len(free)]
    extra, given = sample.marked(spare[members], _PIXELS_OF_AN_UNMARKED_CLASS, seed)
    return marked + extra, np.r_[marks, given]


def _shortfall(
    found: int, wanted: int, values: np.ndarray, options: ClassifyOptions
) -> tuple[str, ...]:
    if found >= wanted:
        return ()
    colours = np.unique(values, axis=1).shape[1]
    if colours == 1:
        return ("The image is constant: all the pixels sampled have one colour, and one class.",)
    if colours < wanted:
        return (f"The pixels sampled have only {colours} colours: {found} classes, not {wanted}.",)
    return (f"Method {options.method} told only {found} of the {wanted} classes apart.",)
