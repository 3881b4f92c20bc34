"""Carry a model over to another image: match its colours, learn its classes anew, judge the fit."""

import hashlib
from typing import NamedTuple

import numpy as np

from demarcate.core.errors import InputError
from demarcate.tissue.clustering import ClusterRule
from demarcate.tissue.lighting import blurred_colours, divided, evenly_lit, exposure_of
from demarcate.tissue.model import Lessons, TissueModel
from demarcate.tissue.nuclei import nucleus_odds
from demarcate.tissue.palette import Match, Palette
from demarcate.tissue.planes import softmax, thinned
from demarcate.tissue.sample import Sample, draw_sample, scribbled_sample, some_of_each
from demarcate.tissue.scaling import Scaling, peak_of
from demarcate.tissue.scribbles import ScribbleRule, Surroundings
from demarcate.tissue.source import Bands, Shading

TILES = 24
"""Of a sample: those in which the pixels' surroundings are worked out."""
_OTHER_SCALE, _OTHER_EXPOSURE = 4.0, 1.25
POOR_QUALITY = 0.84
_TRACE = 0.005
"""A class with less of the pixels counts little for the quality, as it may be absent."""
_MATCHED, _ANCHORS, _EXAMPLES = 1000, 50, 200
"""The pixels that a palette is matched with; and of each class, scribbled ones among them and
those that are kept or learnt from."""
_LEAD, _ROUNDS = 4.0, 2
"""A class is learnt anew from pixels where its score has this lead, so many times."""
_DWINDLING, _NUCLEI = 0.7, 12.0
"""How much a class's fall in share, and the cell model's nuclei, count in choosing those pixels."""
_DRIFT = 0.06
"""The power with which a change of relief lowers the quality."""


class FittedModel(NamedTuple):
    model: TissueModel
    notes: tuple[str, ...]
    shading: Shading | None = None
    """What the image is to be divided by, for the model to apply."""
    local: TissueModel | None = None
    """What the model has become for this image, if it was adapted."""
    quality: float | None = None

    @property
    def is_poor(self) -> bool:
        """Whether it was made for another image, and does not fit this one."""
        return self.local is not None and (self.quality or 0) < POOR_QUALITY


def adapted(model: TissueModel, source: Bands, name: str, free: bool) -> FittedModel:
    """`model` for `source`; unless `free`, only for its exposure. Refuses other kinds of image."""
    if model.channels != source.channels:
        raise InputError(
            f"{name} was fitted on {model.channels} channels, but the image has "
            f"{source.channels}. Classify images with these channels by themselves."
        )
    source, scaling = evenly_lit(source) if model.flat_field else source, model.scaling
    values = (sample := draw_sample([source], seed=0)).gather()
    peak, pixel_type = peak_of(values[scaling.projection.any(axis=0)]), source.pixel_type
    other_scale = not scaling.peak / _OTHER_SCALE < peak < scaling.peak * _OTHER_SCALE
    difference = (
        f"{name} was fitted on {model.pixel_type} values up to {scaling.peak:.4g}, but the image "
        f"has {pixel_type} values up to {peak:.4g}."
    )
    if other_scale and pixel_type != model.pixel_type:
        raise InputError(f"{difference} Convert the image, or fit a model on one of its kind.")
    local, quality, gain = None, None, 1.0
    if (lessons := model.lessons) is None:
        source = divided(source, gain := _exposure(model, values))
    elif lessons.digest == digest_of(values):
        quality = lessons.quality
    else:
        match, scaling = _matched(model, lessons, sample, free)
        rule, chances, fit = model.rule, match.chances, 1 / (1 + match.excess)
        if isinstance(rule, ScribbleRule):
            unmarked = _described(few := sample.from_few_tiles(TILES), scaling, rule.surroundings)
            if free:
                rule = _relearnt(rule, lessons, unmarked, _hints(match, lessons, few, values))
            chances = softmax(rule.scores(unmarked))
            # Among the colours as taught, another layout is a finding and no fault.
            reliefs = lessons.reliefs if match.is_moved else None
            drift = 0 if reliefs is None else _drift(reliefs, unmarked, chances.argmax(axis=0))
            fit = (1 + 10 * drift) ** -_DRIFT / (1 + match.excess**2)
        local = model.model_copy(update={"scaling": scaling, "rule": rule, "lessons": None})
        quality = _quality(chances, match.is_moved, fit)
        own, known = (np.linalg.norm(s(values).mean(1)) for s in (_own(model, values), scaling))
        if max(own, known) > _OTHER_EXPOSURE * min(own, known) > 0:
            gain = float(own / known)
    notes = (f"{difference} Check that the exposure is the same.",) * other_scale
    if gain != 1:
        notes = (f"Its exposure is {gain:.2f} times the model's, and the classes allow for that.",)
    return FittedModel(model, notes, source.shading, local, quality)


def _exposure(model: TissueModel, values: np.ndarray) -> float:
    return exposure_of(model.scaling.projection @ values / model.scaling.white, model.kernel.basis)


def digest_of(values: np.ndarray) -> str:
    return hashlib.sha256(values.astype("<f4").tobytes()).hexdigest()[:16]


def _own(model: TissueModel, values: np.ndarray) -> Scaling:
    """The model's scaling, with the range of another image."""
    features = len(model.scaling.projection)
    return model.scaling.moved(values, np.eye(features, features + 1))


def _described(places: Sample, scaling: Scaling, surroundings: Surroundings) -> np.ndarray:
    return places.gather(lambda v, usable: surroundings(scaling(v), usable), surroundings.halo)


def _matched(
    model: TissueModel,
    lessons: Lessons,
    sample: Sample,
    free: bool,
    anchors: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[Match, Scaling]:
    """The best match of any palette. `anchors` are colours and the components they may have."""
    values = sample.gather()
    colours = thinned(blurred_colours(sample, _own(model, values)), _MATCHED).T
    allowed = np.ones((len(colours), sum(len(entry.components) for entry in model.classes)))
    if anchors is not None:
        colours, allowed = np.vstack([anchors[0], colours]), np.vstack([anchors[1], allowed])
    exposure = _exposure(model, values)
    matches = (m for p in lessons.palettes for m in p.matches(colours, allowed, exposure, free))
    best = max(matches, key=lambda match: match.score)
    return best, model.scaling.moved(values, best.mapping)


def _hints(match: Match, lessons: Lessons, few: Sample, values: np.ndarray) -> np.ndarray:
    """What the palette and the cell model add to the scores, for the choice of new examples.

    A rule that learnt only from itself would take its mistakes for a class that is absent.
    """
    hints = np.outer(_DWINDLING * match.dwindling, np.ones(len(few)))
    if lessons.nuclei is not None:
        hints[lessons.nuclei] += _NUCLEI * np.tanh(nucleus_odds(few, values)[0] / 2)
    return hints


def _relearnt(
    rule: ScribbleRule, lessons: Lessons, unmarked: np.ndarray, hints: np.ndarray
) -> ScribbleRule:
    """Fitted again on its examples and on the pixels of each class that it is sure of."""
    for _ in range(_ROUNDS):
        scores = rule.scores(unmarked) + hints
        found, lead = scores.argmax(axis=0), np.ptp(np.sort(scores, axis=0)[-2:], axis=0)
        if lessons.examples is None or not len(sure := np.flatnonzero(lead >= _LEAD)):
            break
        sure = sure[some_of_each(found[sure], _EXAMPLES)]
        examples = np.hstack([lessons.examples, unmarked[:, sure]])
        members = np.r_[lessons.components, found[sure]]
        rule = ScribbleRule.fit(rule.surroundings, examples, members, unmarked)
    if (nuclei := lessons.nuclei) is None:
        return rule
    # Cytoplasm may have the colour of another section's nuclei, so the hints set their share.
    # What the rule is sure of stays, since the cell model misses very large nuclei.
    scores, prior = rule.scores(unmarked), rule.prior.copy()
    share = np.mean((scores + hints).argmax(axis=0) == nuclei)
    leads = scores[nuclei] - np.delete(scores, nuclei, axis=0).max(axis=0)
    prior[nuclei] -= np.clip(np.quantile(leads, 1 - share), -_LEAD, _LEAD)
    return rule.model_copy(update={"prior": prior})


def reliefs_of(described: np.ndarray, found: np.ndarray) -> np.ndarray:
    """A row for each component that is found: its number, its relief's variance, and the mean."""
    relief = Surroundings.relief(described)
    parts = {k: relief[:, found == k] for k in np.unique(found)}
    return np.array([[k, part.var(axis=1).sum(), *part.mean(axis=1)] for k, part in parts.items()])


def _drift(known: np.ndarray, described: np.ndarray, found: np.ndarray) -> float:
    """The most by which a class's relief differs from all its `known` ones, in variances.

    A tissue that the model has never seen can pass for a class by its colour, but it seldom lies
    among the same neighbours.
    """
    drifts = [0.0]
    for component, variance, *mean in reliefs_of(described, found):
        if len(own := known[known[:, 0] == component]) and np.mean(found == component) > _TRACE:
            squares = ((own[:, 2:] - mean) ** 2).sum(axis=1)
            drifts.append((squares / (own[:, 1] + variance + 1e-12)).min())
    return max(drifts)


def _quality(chances: np.ndarray, is_moved: bool = False, fit: float = 1) -> float:
    """The Dice between two draws from (components, pixels) `chances`, times `fit`.

    A class that is missing from the colours as taught is absent. After a move, it may be lost.
    """
    dice = (chances**2).sum(axis=1) / (chances.sum(axis=1) + 1e-9)
    shares = np.bincount(chances.argmax(axis=0), None, len(chances)) / chances.shape[1]
    weights = None if is_moved else shares / (shares + _TRACE)
    return round(float(np.average(dice, weights=weights) * fit), 3)


def lessons_of_clusters(rule: ClusterRule, few: Sample, scaling: Scaling) -> Lessons:
    scores = few.gather(lambda values, usable: rule(scaling(values), usable), rule.halo)
    palette = Palette.fit(colours := blurred_colours(few, scaling), scores.argmax(axis=0))
    pixels = thinned(colours, _MATCHED).T
    match = next(palette.matches(pixels, np.ones((1, len(scores))), 1, free=False))
    return Lessons(palettes=(palette,), quality=_quality(match.chances))


def learnt(
    marked: Sample,
    members: np.ndarray,
    few: Sample,
    scaling: Scaling,
    around: Surroundings,
    seed: int,
) -> tuple[ScribbleRule, Lessons]:
    """From the components of the places `marked`. `few` are from across the same images."""
    examples, unmarked = np.hsplit(_described(marked + few, scaling, around), [len(marked)])
    rule = ScribbleRule.fit(around, examples, members, unmarked, seed)
    scores = softmax(rule.scores(unmarked))
    kept, shown = some_of_each(members, _EXAMPLES), some_of_each(members, _ANCHORS)
    colours = np.hstack([blurred_colours(marked, scaling)[:, shown], blurred_colours(few, scaling)])
    return rule, Lessons(
        palettes=(Palette.fit(colours, np.r_[members[shown], scores.argmax(axis=0)]),),
        examples=examples[:, kept].round(6),
        components=tuple(members[kept].tolist()),
        reliefs=reliefs_of(unmarked, scores.argmax(axis=0)),
        quality=_quality(scores),
    )


def taught(model: TissueModel, source: Bands) -> TissueModel:
    """`model` once it has also learnt the scribbles of `source`, which may mark a single class."""
    rule, lessons = model.rule, model.lessons
    if not (isinstance(rule, ScribbleRule) and lessons and lessons.examples is not None):
        raise InputError("The model has no scribbles to add to. Fit a new one.")
    source = evenly_lit(source) if model.flat_field else source
    sample, (marked, marks) = draw_sample([source], seed=0), scribbled_sample([source], seed=0)
    owners = {c: entry.id for entry in model.classes for c in entry.components}
    allowed = marks[:, None] == [owners[c] for c in range(len(owners))]
    kept, own = some_of_each(marks, _EXAMPLES), _own(model, sample.gather())
    # A short stroke has as much say as a long one.
    picks = np.concatenate([np.resize(kept[marks[kept] == n], _ANCHORS) for n in np.unique(marks)])
    colours = blurred_colours(marked, own)
    match, scaling = _matched(model, lessons, sample, True, (colours.T[picks], allowed[picks]))
    few = sample.from_few_tiles(TILES)
    new, unmarked = (_described(places, scaling, rule.surroundings) for places in (marked, few))
    members = np.where(allowed.T, rule.evidence(new), -np.inf).argmax(axis=0)
    examples = np.hstack([lessons.examples, new[:, kept].round(6)])
    components = np.r_[lessons.components, members[kept]]
    kept = some_of_each(components, 3 * _EXAMPLES)
    examples, components = examples[:, kept], components[kept]
    fitted = ScribbleRule.fit(rule.surroundings, examples, components, unmarked)
    found, nuclei = fitted.scores(unmarked).argmax(axis=0), lessons.nuclei
    if nuclei is not None:
        # Strokes that contradict the cell model take away its say.
        agrees = (nucleus_odds(marked, sample.gather())[0] > 0) == (members == nuclei)
        nuclei = nuclei if agrees.mean() > 0.5 else None
    colours = np.hstack([colours[:, picks], blurred_colours(few, own)])
    palette = Palette.fit(colours, np.r_[members[picks], found], match.mapping)
    reliefs = reliefs_of(unmarked, found)
    lessons = Lessons(
        palettes=(*lessons.palettes, palette),
        examples=examples,
        components=tuple(components.tolist()),
        nuclei=nuclei,
        reliefs=reliefs if lessons.reliefs is None else np.vstack([lessons.reliefs, reliefs]),
    )
    rule = fitted.model_copy(update={"prior": rule.prior})
    return model.model_copy(update={"rule": rule, "lessons": lessons})
