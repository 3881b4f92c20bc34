"""The default method with scribbles: ridge regression on kernel maps of two views of a pixel.

One view is the pixel's colour alone, which keeps edges sharp. The other adds its surroundings
and their texture, which tell apart tissues of one colour. A discriminant analysis of the colour is
the third score. Each is fitted apart and they are added: a few strokes are too little to learn how
far to trust any.
"""

from typing import Literal, Self

import numpy as np

from demarcate.core.kmeans import kmeans
from demarcate.tissue.discriminant import Discriminant
from demarcate.tissue.ekm import KernelMap
from demarcate.tissue.planes import mix, winners
from demarcate.tissue.potts import Potts
from demarcate.tissue.record import Matrix, StoredPart, Vector
from demarcate.tissue.sample import Sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.settings import TissueSettings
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
_COUNTED_TILES = 48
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
        settings: TissueSettings,
    ) -> Self:
        projection = np.diag(emphasis)[emphasis > 0]
        points = projection @ described
        damping = _damping(points, members)
        damping /= np.sqrt((damping @ points).var(axis=1).sum()) or 1
        count = max(_BASIS, 4 * (members.max() + 1))
        basis = kmeans(damping @ points, count, settings.seed).centres
        kernel = KernelMap(basis=basis, sigma2=_KERNEL_WIDTH)
        if jitter:
            mean = points.mean(axis=1, keepdims=True)
            shift = jitter * (mean.T @ points).std() * mean / ((mean**2).sum() or 1)
            points, members = (
                np.hstack([points - shift, points, points + shift]),
                np.tile(members, 3),
            )
        weights = _ridge(kernel(damping @ points, relative=True), members)
        projection = damping @ projection
        return cls(projection=projection, kernel=kernel, weights=weights * gain)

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
        marked: Sample,
        members: np.ndarray,
        sample: Sample,
        scaling: Scaling,
        settings: TissueSettings,
    ) -> Self:
        """Learn the classes `members`, numbered from 0, of the places `marked`.

        Strokes say nothing of how common a class is, so that is counted in `sample`.
        """
        tuning, smoothing = settings.tuning, settings.smoothing
        surroundings = Surroundings.fit((marked + sample).gather(), scaling, settings)
        described, unmarked = (
            places.gather(lambda v, usable: surroundings(scaling(v), usable), surroundings.halo)
            for places in (marked, sample.from_few_tiles(_COUNTED_TILES))
        )
        pixel, context = (
            View.fit(described, emphasis, members, gain, jitter, settings)
            for emphasis, gain, jitter in zip(
                surroundings.emphasis(described, tuning), _GAINS, _JITTERS, strict=True
            )
        )
        colours = described[: len(scaling.projection)]
        rule = cls(
            surroundings=surroundings,
            views=(pixel, context),
            discriminant=Discriminant.fit(colours, members, tuning.discriminant),
            prior=np.zeros(len(pixel.weights)),
            potts=Potts(
                start=2 / 3 * smoothing,
                neighbourhood=8 / 3 * smoothing,
                agreement=tuning.scribble_agreement,
            ),
        )
        found = np.bincount(winners(rule.evidence(unmarked)), None, len(rule.prior))
        prior = tuning.prior * np.log(found / found.sum() + _RAREST)
        return rule.model_copy(update={"prior": prior})

    @property
    def halo(self) -> int:
        return self.surroundings.halo + self.potts.halo

    def suits(self, features: int, components: int) -> bool:
        planes = self.surroundings.size(features)
        return (
            len(self.prior) == components
            and (self.discriminant is None or self.discriminant.suits(features, components))
            and all(
                view.projection.shape == (view.kernel.basis.shape[1], planes)
                and view.weights.shape == (components, len(view.kernel.basis))
                for view in self.views
            )
        )

    def evidence(self, described: np.ndarray) -> np.ndarray:
        """Each class's score from what `surroundings` gives, before the prior and the smoothing."""
        scores = self.views[0](described) + self.views[1](described)
        if self.discriminant is not None:
            scores += self.discriminant(described[: len(self.discriminant.whitening)])
        return scores

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        evidence = self.evidence(self.surroundings(colours, usable))
        return self.potts(evidence + self.prior.astype(np.float32)[:, None, None], usable)
