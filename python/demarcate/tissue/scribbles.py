"""The default method with scribbles: ridge regression on kernel maps of two views of a pixel.

One view is the pixel's colour alone, which keeps edges sharp. The other adds its surroundings
and their texture, which tell apart tissues of one colour. A discriminant analysis of the colour is
the third score. Each is fitted apart and they are added: a few strokes are too little to learn how
far to trust any.
"""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from demarcate.core.kmeans import kmeans
from demarcate.tissue.clustering import Potts
from demarcate.tissue.ekm import KernelMap
from demarcate.tissue.planes import floats, mix, winners
from demarcate.tissue.record import Matrix, StoredPart, Vector
from demarcate.tissue.surroundings import Surroundings

_BASIS = 64
_KERNEL_WIDTH = 2.5
"""σ², as a multiple of the variance of the scribbled pixels."""
_PENALTY = 1e-4
"""For each scribbled pixel."""
_GAINS = (2.2, 4.2)
"""From each view's regression to the logarithm of the scores."""
_JITTERS = (0.0, 0.5)
"""Each view also learns its pixels brighter and darker, by this share of their spread. A tissue
varies more in brightness across an image than along a stroke."""
_DEGREES = 3.0
_LEAST_VARIANCE = 0.003
"""In any direction, as a share of that of all the scribbled pixels."""
_DISCRIMINANT, _PRIOR, _AGREEMENT = 0.4, 0.5, 3.0
"""How much the likelihood of the pixel's colour, a class's share and the neighbours count."""
_RAREST = 0.01
"""No class is held to be rarer than this."""


class View(StoredPart):
    """A projection of the description, its kernel map, and the regression on that."""

    projection: Matrix
    kernel: KernelMap
    weights: Matrix

    @classmethod
    def fit(
        cls,
        described: np.ndarray,
        emphasis: np.ndarray,
        members: np.ndarray,
        gain: float,
        jitter: float,
        seed: int,
    ) -> Self:
        projection = np.diag(emphasis)[emphasis > 0]
        points = projection @ described
        damping = _damping(points, members)
        damping /= np.sqrt((damping @ points).var(axis=1).sum()) or 1
        count = max(_BASIS, 4 * (members.max() + 1))
        basis = kmeans(damping @ points, count, seed).centres
        mapped = KernelMap(basis=basis, sigma2=_KERNEL_WIDTH)
        if jitter:
            mean = points.mean(axis=1, keepdims=True)
            shift = jitter * (mean.T @ points).std() * mean / ((mean**2).sum() or 1)
            points = np.hstack([points - shift, points, points + shift])
            members = np.tile(members, 3)
        weights = _ridge(mapped(damping @ points, relative=True), members)
        return cls(projection=damping @ projection, kernel=mapped, weights=weights * gain)

    def __call__(self, described: np.ndarray) -> np.ndarray:
        return self.kernel.mix(self.weights, mix(self.projection, described))


def _ridge(mapped: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The (classes, D) weights whose product with `mapped` best tells the classes apart."""
    sizes = np.bincount(members)
    weighted = mapped * (sizes.mean() / sizes)[members]
    targets = np.eye(len(sizes))[members] - 1 / len(sizes)
    gram = weighted @ mapped.T + _PENALTY * len(members) * np.eye(len(mapped))
    return np.linalg.solve(gram, weighted @ targets).T


def _damping(points: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Shrink the directions in which the scribbles vary within their classes: half a whitening."""
    means = np.array([points[:, members == k].mean(axis=1) for k in range(members.max() + 1)])
    residuals = points - means[members].T
    variances, axes = np.linalg.eigh(residuals @ residuals.T)
    return (axes * (variances / (variances[-1] or 1) + 0.03) ** -0.25).T


class Discriminant(StoredPart):
    """Each class is a Student's t distribution, with one covariance that `whitening` takes out.

    A regression's scores level off at 1. These grow with the separation of the classes, so a pixel
    whose colour leaves no doubt keeps its class whatever its surroundings say.
    """

    whitening: Matrix
    centres: Matrix
    """(classes, features), whitened."""
    gain: float = Field(ge=0)

    @classmethod
    def fit(cls, colours: np.ndarray, members: np.ndarray) -> Self:
        """From (features, pixels)."""
        sizes, d = np.bincount(members), len(colours)
        means = np.array([np.bincount(members, row) / sizes for row in colours])
        residuals = colours - means[:, members]
        covariance = residuals / (sizes[members] * len(sizes)) @ residuals.T
        covariance += (_LEAST_VARIANCE * colours.var(axis=1).mean() + 1e-12) * np.eye(d)
        whitening = np.linalg.inv(np.linalg.cholesky(_DEGREES * covariance))
        gain = _DISCRIMINANT * (_DEGREES + d) / 2
        return cls(whitening=whitening, centres=(whitening @ means).T, gain=gain)

    def __call__(self, colours: np.ndarray) -> np.ndarray:
        whitened = mix(self.whitening, colours)
        squares = np.ones((len(self.centres), *colours.shape[1:]), np.float32)
        for total, centre in zip(squares, floats(self.centres), strict=True):
            for plane, value in zip(whitened, centre, strict=True):
                total += np.square(plane - value)
        return np.float32(-self.gain) * np.log(squares)


class ScribbleRule(StoredPart):
    """Scores learnt from scribbles."""

    kind: Literal["scribbles"] = "scribbles"
    surroundings: Surroundings
    views: tuple[View, View]
    discriminant: Discriminant | None = None
    """A model of version 1 has none."""
    prior: Vector
    potts: Potts

    @classmethod
    def fit(
        cls,
        surroundings: Surroundings,
        described: np.ndarray,
        members: np.ndarray,
        unmarked: np.ndarray,
        seed: int = 0,
    ) -> Self:
        """Learn the classes `members`, numbered from 0, of the pixels `described`.

        Strokes say nothing of how common a class is, so that is counted in `unmarked`.
        """
        views = zip(surroundings.emphasis(described), _GAINS, _JITTERS, strict=True)
        pixel, context = (
            View.fit(described, e, members, g, jitter, seed) for e, g, jitter in views
        )
        start, neighbourhood = 2 / 3 * surroundings.smoothing, 8 / 3 * surroundings.smoothing
        rule = cls(
            surroundings=surroundings,
            views=(pixel, context),
            discriminant=Discriminant.fit(described[: len(pixel.projection)], members),
            prior=np.zeros(len(pixel.weights)),
            potts=Potts(start=start, neighbourhood=neighbourhood, agreement=_AGREEMENT),
        )
        found = np.bincount(winners(rule.evidence(unmarked)), None, len(rule.prior))
        prior = _PRIOR * np.log(found / found.sum() + _RAREST)
        return rule.model_copy(update={"prior": prior})

    @property
    def halo(self) -> int:
        return self.surroundings.halo + self.potts.halo

    def evidence(self, described: np.ndarray) -> np.ndarray:
        """Each class's score from what `surroundings` gives, before the prior and the smoothing."""
        scores = self.views[0](described) + self.views[1](described)
        if self.discriminant is not None:
            scores += self.discriminant(described[: len(self.discriminant.whitening)])
        return scores

    def scores(self, described: np.ndarray) -> np.ndarray:
        """Their logarithms before the smoothing, for (planes, pixels)."""
        return self.evidence(described) + self.prior[:, None]

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        evidence = self.evidence(self.surroundings(colours, usable))
        return self.potts(evidence + self.prior.astype(np.float32)[:, None, None], usable)
