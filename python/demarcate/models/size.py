"""Find how wide an image's cells are.

The network looks at the image at each halving of its size. Wherever it sees cells it says how wide
they are, also where they are far too small or too large to outline. So the views agree on the true
size, while a colony or a nucleolus looks like a cell in one view only.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from demarcate.models.confidence import (
    LEAST_CONFIDENCE,
    SURE,
    describe,
    logistic,
    object_features,
    predict,
)
from demarcate.models.flows import cells_of
from demarcate.models.intensity import Levels, Prompts, network_inputs
from demarcate.models.model import Model
from demarcate.models.network import DIAMETER, SIZES, SMALLEST_VIEW
from demarcate.models.resizing import halved, resized

_PATCH = 128
_PATCHES = 3
_SMALLEST = 2.5
"""In pixels. Narrower things are single photons or hot pixels."""

_USUAL = (DIAMETER / 3, _PATCH)
"""Below these widths noise may pass for doubtful cells, and above them a cloud of light."""

_LEAST_COVER = 0.08
"""Cells as wide as a patch cover at least this much of the busiest ones in the two finest views,
of which noise may hide one. A vignette does not."""

_FEW = 0.12
"""Where cells cover less of the busiest patches, the size that was voted for is tried out."""

_OTHER_SIZES = (DIAMETER / 2, 2 * DIAMETER, 4 * DIAMETER)

_LIKELY, _UNUSUAL = 0.5, 0.7
"""The confidence that one cell needs to set a size that was not voted for, and an unusual size."""

_GUESS_CELLS = 3
"""The network's guess at the size counts as much as this many outlined cells."""

_OCTAVES = np.log2(SIZES / DIAMETER)


class Guess(NamedTuple):
    diameter: float
    """In pixels."""
    cover: float
    """The share of the busiest patches that cells cover."""
    nuclei: float
    """The chance that they are nuclei."""


class Sizer:
    """Takes scaled planes with axes channel, y, x."""

    def __init__(self, model: Model, planes: Sequence[np.ndarray], levels: Levels) -> None:
        self.model, self.views, self.levels = model, _pyramid(planes), levels
        self._fallback = model.description.diameter or DIAMETER
        """The diameter where the image shows none."""
        self.find = 0
        """As in `Prompts`."""
        self._outlines: dict[tuple[int, float], np.ndarray] = {}

    def guess(self, diameter: float | None) -> Guess:
        """What the network says without outlining a cell. A given `diameter` is kept."""
        found = diameter or self._vote()
        sizes, nuclei = self._look(_resized_patches(self.views, found))
        near = sizes * (np.abs(_OCTAVES) <= 1) + 1e-4 * (_OCTAVES == 0)
        refined = found * 2 ** np.average(_OCTAVES, weights=near)
        return Guess(diameter or float(refined), float(near.sum() * bool(self.levels.peak)), nuclei)

    def measured(self, guess: Guess) -> float:
        """The typical width of the cells that are outlined. A few move the guess little."""
        diameter = self._refined(tried := self.tried(guess))
        if self.is_doubtful(tried):
            # The parts of large cells pass for doubtful small ones.
            larger = max((2 * diameter, 4 * diameter, 8 * diameter), key=self.merit)
            if not self.is_doubtful(larger):
                return self._refined(larger)
            # A wide cell still shows at twice the magnification. A cloud of light does not.
            is_suspect = tried > 2 * DIAMETER and self._surest(tried) < SURE
            if is_suspect and self._surest(tried / 2) < LEAST_CONFIDENCE:
                return self._fallback
        return float(diameter) if diameter >= _SMALLEST else self._fallback

    def _refined(self, diameter: float) -> float:
        widths, sure = self._outlined(diameter)
        if not (weights := sure * widths * (sure >= LEAST_CONFIDENCE)).any():
            return diameter
        typical = np.quantile(widths, 0.5, weights=weights, method="inverted_cdf")
        share = self.model.description.refinement * sure.sum() / (sure.sum() + _GUESS_CELLS)
        return float(diameter * (typical / DIAMETER) ** share)

    def merit(self, diameter: float) -> float:
        """The cells' confidence by area. A false cell is added, so that a lone one says little."""
        widths, sure = self._outlined(diameter)
        return float(sure @ widths**2 / (widths @ widths + DIAMETER**2))

    def is_doubtful(self, diameter: float) -> bool:
        return self.merit(diameter) < self.model.description.doubtful_size

    def _vote(self) -> float:
        """The diameter that the views point to.

        Each view that shows cells has one vote, and one of few pixels has less. So has the size
        that a user taught, which holds unless the magnification has plainly changed.
        """
        octaves = np.arange(_OCTAVES[0], len(self.views) + 1, 0.25)
        totals = 0.01 * np.exp(-0.5 * octaves**2)  # an image without cells is left at its own size
        if (taught := self.model.description.diameter) is not None:
            totals += 2 * np.exp(-0.5 * ((octaves - np.log2(taught / DIAMETER)) / 0.4) ** 2)
        covers = []
        for level, view in enumerate(self.views):
            patches = _patches(view, _PATCH)
            cover = self._look(patches)[0]
            covers.append(cover.sum())
            weight = np.sqrt(len(patches) * patches[0][0].size) / _PATCH / (cover.sum() + 0.01)
            # The smallest size stands for any below it too, so from a shrunk view it says nothing.
            votes = weight * cover * ((SIZES[0] < SIZES) | (level == 0))
            near = np.exp(-0.5 * ((octaves[:, None] - level - _OCTAVES) / 0.4) ** 2)
            totals += near @ (votes * np.exp(-0.5 * (_OCTAVES / 3) ** 2))
        winner = float(DIAMETER * 2 ** octaves[totals.argmax()])
        return self._fallback if winner > _PATCH and np.mean(covers[:2]) < _LEAST_COVER else winner

    def _look(self, patches: Sequence[np.ndarray]) -> tuple[np.ndarray, float]:
        """The share of the patches that cells of each of `SIZES` cover; the chance of nuclei."""
        height, width = patches[0].shape[1:]
        pads = ((0, 0), (0, max(64 - height, 0)), (0, max(64 - width, 0)))
        inputs = [
            network_inputs(np.pad(patch, pads, "symmetric")[None], self.levels, Prompts(self.find))
            for patch in patches
        ]
        blocks = self.model.runtime.blocks(np.stack(inputs))
        cover = expit(blocks[:, :1])
        sizes = (cover * softmax(blocks[:, 2:], axis=1)).mean(axis=(0, 2, 3))
        return sizes, float((cover * expit(blocks[:, 1:2])).sum() / (cover.sum() + 1e-9))

    def tried(self, guess: Guess) -> float:
        """A lone cell has no others to tell its size. So if the guess finds nothing, try others."""
        voted, is_usual = guess.diameter, _USUAL[0] <= guess.diameter <= _USUAL[1]
        enough = LEAST_CONFIDENCE if is_usual else _UNUSUAL
        if (is_usual and guess.cover >= _FEW) or self._surest(voted) >= enough:
            return voted
        sure, best = max((self._surest(size), size) for size in _OTHER_SIZES)
        return best if sure > _LIKELY else voted if is_usual else self._fallback

    def _surest(self, diameter: float) -> float:
        return float(self._outlined(diameter)[1].max(initial=0))

    def _outlined(self, diameter: float) -> np.ndarray:
        """The resized width and the confidence of each cell in the busiest patches, as two rows."""
        if (key := (self.find, diameter)) in self._outlines:
            return self._outlines[key]
        found, fitted = [], self.model.description
        for patch in _resized_patches(self.views, diameter):
            outputs = predict(self.model, patch[None], self.levels, Prompts(self.find))
            described = describe(cells_of(outputs, 0.0, fitted.merge_weights), outputs)
            sure = logistic(fitted.confidence, object_features(described))
            widths = 2 * np.sqrt(described["area"] / np.pi)
            found.append(np.stack([widths, sure])[:, widths > 0])
        return self._outlines.setdefault(key, np.hstack(found))


def _resized_patches(views: Sequence[Sequence[np.ndarray]], diameter: float) -> list[np.ndarray]:
    """The busiest patches, at the size that the network wants for cells of this diameter."""
    level = int(np.clip(np.log2(diameter / DIAMETER), 0, len(views) - 1))
    scale = DIAMETER / diameter * 2**level
    return [
        resized(patch, tuple(max(round(side * scale), 1) for side in patch.shape[1:]))
        for patch in _patches(views[level], max(round(_PATCH / scale), 1))
    ]


def _pyramid(planes: Sequence[np.ndarray]) -> list[list[np.ndarray]]:
    views = [list(planes)]
    while min(views[-1][0].shape[1:]) >= 2 * SMALLEST_VIEW and len(views) < 6:
        views.append([halved(plane) for plane in views[-1]])
    return views


def _patches(planes: Sequence[np.ndarray], side: int) -> list[np.ndarray]:
    """The squares with most detail."""
    patches = [patch for plane in planes for patch in _squares(plane, side)]
    every = max(side // 32, 1)

    def detail(patch: np.ndarray) -> float:
        steps = np.diff(patch[:, ::every, ::every], append=patch[:, ::every, -1:])
        return float(np.mean(np.minimum(np.abs(steps), 0.5) ** 1.5))

    return sorted(patches, key=detail, reverse=True)[:_PATCHES]


def _squares(plane: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """Squares that cover the plane, overlapping as little as they can."""
    rows, columns = (
        np.linspace(0, max(length - side, 0), -(-length // side)).astype(int)
        for length in plane.shape[1:]
    )
    return (plane[:, y : y + side, x : x + side] for y in rows for x in columns)
