"""The default method without scribbles: Gaussian classes in a colour space chosen per image."""

from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from demarcate.core.kmeans import kmeans
from demarcate.core.parallel import thread_map
from demarcate.tissue.options import MAX_SMOOTHING, ClassifyOptions
from demarcate.tissue.planes import Blur, mix, reach, softmax
from demarcate.tissue.record import Matrix, StoredPart, Vector
from demarcate.tissue.sample import Sample
from demarcate.tissue.scaling import KNEE, Scaling, compress

_STARTS = 8
_BRIGHTNESS_WEIGHTS = (1.0, 0.6, 0.3, 0.1)
"""How much brightness counts beside hue. Each is tried."""
_AGREEMENT = 24.0
"""What neighbours that all agree add to a class's log-likelihood."""
_CLASS_COST = 0.5
"""By how much a further class must lower the log-volume of the scatter, to be suggested."""
_DIRECTIONS = 3
"""The scatter within classes is taken to fill this many directions, as it does in RGB."""
_FLOOR = 0.01
"""The share of the total variance below which a direction's spread earns no more credit."""
_MOST_SUGGESTED = 7
_SUGGESTION_STRIDE = 4
_ROUNDS = 4
"""Of the Potts model's mean field."""
_WORST = 4.0
"""How far one pixel may count against a class in the first blur. Without this limit, the edge
between two classes would go to any third one whose colour lies between theirs."""
_BOLDNESS = 5.0
"""A mean over many pixels is surer than one pixel."""


class Potts(StoredPart):
    """Start from blurred evidence, then weigh each pixel's own against its neighbours' classes.

    Unlike a blur, this keeps a thin structure or a corner where the evidence for it is strong.
    """

    start: float = Field(ge=0, le=4 * MAX_SMOOTHING)
    """The width in pixels of the first blur."""
    neighbourhood: float = Field(ge=0, le=4 * MAX_SMOOTHING)
    agreement: float

    @property
    def halo(self) -> int:
        return reach(self.start) + _ROUNDS * reach(self.neighbourhood)

    def __call__(self, evidence: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """The logarithms of the class scores, but for a constant in each pixel."""
        if not self.halo:
            return evidence
        neighbours = Blur(self.neighbourhood, usable)
        belief = evidence - evidence.max(axis=0)
        np.maximum(belief, np.float32(-_WORST), out=belief)
        belief = Blur(self.start, usable)(belief)
        belief *= np.float32(_BOLDNESS)
        for _ in range(_ROUNDS):
            belief = neighbours(softmax(belief))
            belief *= np.float32(self.agreement)
            belief += evidence
        return belief


class _Candidate(NamedTuple):
    """One way to cluster the sample."""

    spread: float
    """The log-volume of the scatter within classes, relative to the sample's variance."""
    members: np.ndarray
    weights: np.ndarray
    offset: np.ndarray


def _cluster(
    points: np.ndarray, brightness: float, sharp: np.ndarray, classes: int, seed: int
) -> _Candidate:
    """k-means after scaling the direction of the mean colour by `brightness`.

    `points` may be blurred. The likelihoods are for single pixels, whose noise `sharp` shows.
    """
    mean = points.mean(axis=1)
    grey = mean / (np.linalg.norm(mean) or 1)
    metric = np.eye(len(mean)) + (brightness - 1) * np.outer(grey, grey)
    centred = metric @ (points - mean[:, None])
    centres, members = kmeans(centred, classes, seed, _STARTS)
    residuals = centred - centres[members].T
    scatter = residuals @ residuals.T / len(members)

    total = points.var(axis=1).sum() + 1e-20
    undo = np.linalg.inv(metric)
    spread = np.linalg.slogdet(undo @ scatter @ undo / total + _FLOOR * np.eye(len(mean)))[1]
    noise = metric @ (sharp - mean[:, None]) - centres[members].T
    variance = (noise**2).sum(axis=0).mean() / _DIRECTIONS + 1e-8 * total
    weights = centres @ metric / variance
    offset = -0.5 * (centres**2).sum(axis=1) / variance - weights @ mean
    return _Candidate(spread, members, weights, offset)


def _colours(sample: Sample, scaling: Scaling, options: ClassifyOptions) -> list[np.ndarray]:
    """The sample's compressed colours, sharp and blurred."""
    knee, sigma = scaling.of_peak(KNEE), options.smoothing

    def describe(values: np.ndarray, usable: np.ndarray) -> np.ndarray:
        colours = compress(scaling(values), knee)
        return np.concatenate([colours, Blur(sigma, usable)(colours)])

    return np.split(sample.gather(describe, reach(sigma)), 2)


def suggest_classes(sample: Sample, scaling: Scaling, options: ClassifyOptions) -> int:
    """The number of classes beyond which another tightens them too little to be worth it."""
    sharp, blurred = (c[:, ::_SUGGESTION_STRIDE] for c in _colours(sample, scaling, options))
    costs = {}
    for classes in range(2, _MOST_SUGGESTED + 1):
        # Blurring makes mixtures at edges, which are no classes.
        if len(kmeans(sharp, classes, options.seed).centres) < classes:
            break
        spread = _cluster(blurred, 1.0, sharp, classes, options.seed).spread
        costs[classes] = spread + _CLASS_COST * classes
    return min(costs, key=costs.__getitem__, default=1)


class ClusterRule(StoredPart):
    """Log-likelihoods that are linear in the compressed colour."""

    kind: Literal["clusters"] = "clusters"
    knee: float = Field(gt=0)
    weights: Matrix
    offset: Vector
    potts: Potts

    @classmethod
    def fit(
        cls, sample: Sample, scaling: Scaling, classes: int, options: ClassifyOptions
    ) -> tuple[Self, np.ndarray]:
        """The rule, and the class of each sampled pixel.

        Blurring helps where noise hides the classes and harms where structures are fine; a low
        weight on brightness helps under shading and harms where classes differ in nothing else.
        So each combination is clustered, and the one with the tightest classes is kept.
        """
        knee, sigma = scaling.of_peak(KNEE), options.smoothing
        sharp, blurred = _colours(sample, scaling, options)
        weights = _BRIGHTNESS_WEIGHTS if len(sharp) > 1 else (1.0,)
        tries = [(points, weight) for points in (sharp, blurred) for weight in weights]
        candidates = thread_map(
            lambda pair: _cluster(*pair, sharp, classes, options.seed),
            tries,
            "Finding the classes",
        )
        # Blurring makes mixtures at edges. They are no classes where the image has no more colours.
        colours = len(candidates[0].offset)
        best = min((c for c in candidates if len(c.offset) <= colours), key=lambda c: c.spread)
        potts = Potts(start=sigma, neighbourhood=sigma, agreement=_AGREEMENT)
        rule = cls(knee=knee, weights=best.weights, offset=best.offset, potts=potts)
        return rule, best.members

    @property
    def halo(self) -> int:
        return self.potts.halo

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        return self.potts(mix(self.weights, compress(colours, self.knee), self.offset), usable)
