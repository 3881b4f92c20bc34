"""Let the cell model divide a clump: with the image behind it, or by its outline alone."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import logit

from demarcate.core.fields import Field
from demarcate.core.grid import extent, read, slices, whole_box, widened
from demarcate.core.image import Image
from demarcate.geometry.ellipses import radius_of
from demarcate.geometry.moments import as_volume
from demarcate.models.appearance import Appearance, candidate_channels, find_appearance, levels_of
from demarcate.models.intensity import Levels
from demarcate.models.model import Model, as_model
from demarcate.models.sample import sample_planes
from demarcate.models.tiles import TilePredictor, paint_tiles
from demarcate.splitting import regions
from demarcate.splitting.counting.automatic import ClumpObjects
from demarcate.splitting.counting.population import Population
from demarcate.splitting.options import Settings

_DIAMETERS = (3, 999)
"""In pixels. The mask's objects may be of any size, but the model's cells may not."""
_IRREGULAR = 0.04
"""As in `Population.low_misfit`. Nuclei have 0.02 at most, and spread cells 0.05 at least."""
_MARGIN, _IMAGE_MARGIN = 0.5, 2.0
"""In diameters: what the model sees around a clump's outline, and of an image."""
_LOBES = 0.4
"""Taken off `splitting` with an image: a clump that shape doubts is often one lobed cell."""
_DOUBTED_AMONG_FEW, _DOUBTED_WITH_IMAGE = 0.8, 0.98
"""On the training images, the model hardly bettered clumps whose objects were surer by shape."""
_FEW = 4
"""With fewer clumps than this, even the most convex one may well be several convex cells."""
_LEAST_SINGLES = 3
"""So many lone objects tell the size."""
_LEAST_COVER = 0.5
"""Cells that cover less of a clump do not divide it."""
_DARK = Levels((0.0,), 1.0, 1.0, (1.0,))


@dataclass(frozen=True)
class FieldView:
    """How the model looks at one field. Lengths are in the pixel's shortest sides."""

    appearance: Appearance
    """Its diameter is 0 where each clump's objects by shape have to tell it."""
    levels: Levels
    irregular: bool
    """Not even the lone objects are convex, so that shape tells little."""
    doubted: float
    """The model is asked about a clump that has an object with less confidence by shape."""


@dataclass(frozen=True, eq=False)
class Guide:
    """One field of a mask, for the cell model."""

    image: Image
    field: Field
    settings: Settings
    model: Model | None = None
    """It looks at `image`. Without it, the fast model sees outlines alone."""
    channel: int | None = None
    """None to take the channel that shows cells best."""

    def view(self, population: Population) -> FieldView | None:
        """Decide on the channel, the cells' size and the scaling; None if the model is not asked.

        An outline tells it no more of convex cells, and nothing of a given size.
        """
        image, model, plane = self.image, self.model, self.settings.sides[-2:]
        radius = self.settings.radius or population.radius * (population.number >= _LEAST_SINGLES)
        diameter = radius and float(np.clip(2 * radius, *np.multiply(_DIAMETERS, min(plane))))
        irregular = population.low_misfit > _IRREGULAR
        if model is None:
            asked = irregular and self.field.ndim == 2 and not self.settings.diameter
            doubted = _DOUBTED_AMONG_FEW if population.clumps < _FEW else np.inf
            return FieldView(Appearance((0,), diameter), _DARK, True, doubted) if asked else None
        sample = sample_planes(image, [self.field], whole_box(image, self.field))
        candidates = candidate_channels(image, sample, model, self.channel, "auto")
        seen = find_appearance(plane, sample, model, candidates, "auto", diameter or None)
        if irregular:  # such a mask is not of nuclei, whatever the image shows
            seen = replace(seen, find=0)
        doubted = np.inf if irregular else _DOUBTED_WITH_IMAGE
        return FieldView(seen, levels_of(sample, seen.channels, model), irregular, doubted)

    def revised(
        self, view: FieldView, found: ClumpObjects, inside: np.ndarray, box: np.ndarray
    ) -> ClumpObjects:
        """The objects of the clump that fills `inside` of `box`, given those `found` by shape."""
        if found.confidence.min() >= view.doubted:
            return found
        divided = self._divided(inside, box, view, len(found.confidence)) or found
        return divided if view.irregular or _is_better(divided, found) else found

    def _divided(
        self, inside: np.ndarray, box: np.ndarray, view: FieldView, by_shape: int
    ) -> ClumpObjects | None:
        """None if the model sees no cells there."""
        ndim, sides, appearance = self.field.ndim, self.settings.sides, view.appearance
        model = self.model or as_model("fast")
        typical = 2 * radius_of(inside.sum() * np.prod(sides) / by_shape, ndim)
        diameter = appearance.diameter or float(np.clip(typical, *_DIAMETERS))
        margin = diameter * (_MARGIN if self.model is None else _IMAGE_MARGIN)
        margins = np.ceil(margin / np.array((np.inf, *sides)[-3:])).astype(int)
        window = widened(box, margins.tolist(), whole_box(self.image, self.field))
        area, here = np.zeros(extent(window), bool), slices(box, window)
        area[here] = as_volume(inside)
        predictor = TilePredictor(
            self.field,
            window - window[:, :1],
            sides,
            replace(appearance, diameter=diameter),
            view.levels,
            self.settings.splitting - _LOBES * (self.model is not None),
            divides=True,
        )
        pixels = partial(self._read, window[:, :1])
        find = partial(map, partial(predictor.find, pixels, model, lambda part: area[slices(part)]))
        labels = np.zeros(area.shape, np.int32)
        confidence, _ = paint_tiles(predictor.tiles(), find, labels, 1)
        claims = labels[here]
        if np.count_nonzero(claims) <= _LEAST_COVER * np.count_nonzero(inside):
            return None
        if len(confidence) == 1:
            return ClumpObjects(None, confidence)
        labels = regions.completed(claims.reshape(inside.shape), inside, len(confidence))
        return ClumpObjects(labels, confidence)

    def _read(self, origin: np.ndarray, box: np.ndarray) -> np.ndarray:
        if self.model is None:
            return np.zeros((1, *extent(box)), np.float32)
        return read(self.image, self.field, box + origin)


def _is_better(by_model: ClumpObjects, by_shape: ClumpObjects) -> bool:
    """A logistic regression, fitted to the training folders' true and thresholded masks."""
    model, shape = logit(np.clip([o.confidence.mean() for o in (by_model, by_shape)], 0.01, 0.999))
    more = np.sign(len(by_model.confidence) - len(by_shape.confidence))
    return bool(0.55 + 0.8 * model - 0.75 * shape + 1.05 * more > 0)
