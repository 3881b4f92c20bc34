"""The default method with scribbles: ridge regression on kernel maps of two views of a pixel.

One view is the pixel's colour alone, which keeps edges sharp. The other adds its surroundings
and their texture, which tell apart tissues of one colour. Each is fitted apart and the two are
added: a few strokes are too little to learn how far to trust either.
"""

from typing import Literal, Self

import numpy as np

from demarcate.core.kmeans import kmeans
from demarcate.tissue.ekm import KernelMap
from demarcate.tissue.planes import mix, winners
from demarcate.tissue.potts import Potts
from demarcate.tissue.record import Matrix, Record, Vector
from demarcate.tissue.sample import Sample
from demarcate.tissue.scaling import Scaling
from demarcate.tissue.settings import Settings
from demarcate.tissue.surroundings import Surroundings

_BASIS = 64
_KERNEL_WIDTH = 4.0
"""σ², as a multiple of the variance of the scribbled pixels."""
_PENALTY = 1e-4
"""For each scribbled pixel."""
_GAINS = (3.3, 4.7)
"""From each view's regression to the logarithm of the scores."""
_COUNTED_TILES = 48
_RAREST = 0.01
"""No class is held to be rarer than this."""


class View(Record):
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
        settings: Settings,
    ) -> Self:
        projection = np.diag(emphasis)[emphasis > 0]
        projection = _damping(projection @ described, members) @ projection
        points = projection @ described
        projection /= np.sqrt(points.var(axis=1).sum()) or 1
        points = projection @ described
        basis = kmeans(points, max(_BASIS, 4 * (members.max() + 1)), settings.seed).centres
        kernel = KernelMap(basis=basis, sigma2=_KERNEL_WIDTH)
        weights = _ridge(kernel(points, relative=True), members)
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


class ScribbleRule(Record):
    """Scores learnt from scribbles."""

    kind: Literal["scribbles"] = "scribbles"
    surroundings: Surroundings
    views: tuple[View, View]
    prior: Vector
    potts: Potts

    @classmethod
    def fit(
        cls,
        marked: Sample,
        members: np.ndarray,
        sample: Sample,
        scaling: Scaling,
        settings: Settings,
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
            View.fit(described, emphasis, members, gain, settings)
            for emphasis, gain in zip(surroundings.emphasis(described, tuning), _GAINS, strict=True)
        )
        found = np.bincount(winners(pixel(unmarked) + context(unmarked)), None, len(pixel.weights))
        prior = tuning.prior * np.log(found / found.sum() + _RAREST)
        potts = Potts(
            start=2 / 3 * smoothing,
            neighbourhood=8 / 3 * smoothing,
            agreement=tuning.scribble_agreement,
        )
        return cls(surroundings=surroundings, views=(pixel, context), prior=prior, potts=potts)

    @property
    def halo(self) -> int:
        return self.surroundings.halo + self.potts.halo

    def suits(self, features: int, components: int) -> bool:
        return len(self.prior) == components and all(
            view.projection.shape == (view.kernel.basis.shape[1], Surroundings.size(features))
            and view.weights.shape == (components, len(view.kernel.basis))
            for view in self.views
        )

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        described = self.surroundings(colours, usable)
        pixel, context = (view(described) for view in self.views)
        return self.potts(pixel + context + self.prior.astype(np.float32)[:, None, None], usable)
