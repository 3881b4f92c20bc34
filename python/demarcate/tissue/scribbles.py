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
from demarcate.core.parallel import kernel
from demarcate.tissue.clustering import Potts
from demarcate.tissue.ekm import KernelMap
from demarcate.tissue.options import MAX_SMOOTHING
from demarcate.tissue.planes import Blur, floats, mix, reach, winners
from demarcate.tissue.record import Matrix, StoredPart, Vector
from demarcate.tissue.scaling import KNEE, Scaling, compress

_FINE, _NEAR, _MIDDLE, _FAR, _WIDE = 2 / 3, 4 / 3, 8 / 3, 20 / 3, 8
"""Distances, as multiples of the smoothing."""
_CONTEXT, _TEXTURE = 0.7, 0.2
"""How much the wider surroundings and the local contrast count beside the pixel."""
_STEPS = 3
"""The mean of like pixels looks this many middle distances to each side."""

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


class Surroundings(StoredPart):
    """Filters of the compressed colour."""

    knee: float = Field(gt=0)
    smoothing: float = Field(ge=0, le=MAX_SMOOTHING)
    tolerance: float = Field(gt=0)
    """The squared distance beyond which two colours are unlike."""
    wide: int | None = Field(None, ge=0, le=_WIDE * MAX_SMOOTHING)
    """The radius of the wide opening and closing. A model of version 1 has neither."""

    @classmethod
    def fit(cls, values: np.ndarray, scaling: Scaling, smoothing: float) -> Self:
        """For an image of which `values` is a (channels, pixels) sample."""
        knee = scaling.of_peak(KNEE)
        variance = float(compress(scaling(values), knee).var(axis=1).sum())
        wide = round(_WIDE * smoothing)
        return cls(knee=knee, smoothing=smoothing, tolerance=variance + 1e-12, wide=wide)

    @property
    def _middle(self) -> int:
        return round(_MIDDLE * self.smoothing)

    @property
    def halo(self) -> int:
        fine, near, far = (reach(scale * self.smoothing) for scale in (_FINE, _NEAR, _FAR))
        return max(fine + _STEPS * self._middle, near + far, fine + 2 * (self.wide or 0))

    @staticmethod
    def emphasis(described: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the planes for a view of the pixel alone, and for one of everything."""
        features = (len(described) - 1) // 8
        counts = [features] * 8 + [1]
        variances = np.add.reduceat(described.var(axis=1), np.arange(9) * features)
        texture, roughness = np.sqrt(variances[0] / np.where(variances, variances, np.inf))[-2:]
        weights = [1, 1, *[_CONTEXT] * 5, 1.5 * _TEXTURE * texture, _TEXTURE * roughness]
        return np.repeat(np.eye(9)[0], counts), np.repeat(weights, counts)

    @staticmethod
    def relief(described: np.ndarray) -> np.ndarray:
        """How each pixel stands out from its surroundings: its near mean less its far one."""
        _, near, far, *_ = np.split(described[:-1], 8)
        return near - far

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """The colour; its near and far means; the mean of like pixels; what is left of it without
        small bright objects, without large bright ones and without large dark ones; the texture
        of each feature; and the roughness farther around."""
        fine, near, middle, far = (
            Blur(scale * self.smoothing, usable) for scale in (_FINE, _NEAR, _MIDDLE, _FAR)
        )
        colours = compress(colours, self.knee)
        clean, mean = fine(colours), near(colours)
        detail = np.abs(colours - mean)
        roughness = np.sqrt(sum(plane * plane for plane in detail))[None]
        like = _mean_of_like(clean, floats(usable), self._middle, np.float32(1 / self.tolerance))
        opened = [_opened(clean, usable, self._middle)]
        if self.wide is not None:
            opened += [_opened(clean, usable, self.wide), -_opened(-clean, usable, self.wide)]
        textures = np.sqrt(middle(detail)), np.sqrt(far(roughness))
        return np.concatenate([colours, mean, far(colours), like, *opened, *textures])


def _opened(planes: np.ndarray, usable: np.ndarray, radius: int) -> np.ndarray:
    """The grey opening of each plane by a square, among the usable pixels."""
    eroded = _eroded(planes, usable, radius)
    return np.where(usable, -_eroded(-eroded, usable, radius), np.float32(0))


def _eroded(planes: np.ndarray, usable: np.ndarray, radius: int) -> np.ndarray:
    """The least usable value in a square. Each pass doubles the stretch that a value stands for."""
    (height, width), side, done = usable.shape, 2 * radius + 1, 1
    values = np.full((len(planes), height + side - 1, width + side - 1), np.inf, np.float32)
    np.copyto(values[:, radius : radius + height, radius : radius + width], planes, where=usable)
    while step := min(done, side - done):
        values = np.minimum(values[:, :-step], values[:, step:])
        values, done = np.minimum(values[..., :-step], values[..., step:]), done + step
    return values


@kernel
def _mean_of_like(
    planes: np.ndarray, usable: np.ndarray, step: int, sharpness: np.float32
) -> np.ndarray:
    """A bilateral filter on a sparse grid: a mean that does not cross edges."""
    count, height, width = planes.shape
    out = np.zeros_like(planes)
    weights, total = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        total[:] = 1e-20
        for down in range(-_STEPS, _STEPS + 1):
            for right in range(-_STEPS, _STEPS + 1):
                row, first = y + down * step, max(-right * step, 0)
                other, size = first + right * step, width - abs(right * step)
                if row < 0 or row >= height or size <= 0 or down**2 + right**2 > _STEPS**2 + 1:
                    continue
                weights[:] = 0
                for f in range(count):
                    here, there = planes[f, y, first:], planes[f, row, other:]
                    for x in range(size):
                        weights[x] += (here[x] - there[x]) * (here[x] - there[x])
                counts, sums = usable[row, other:], total[first:]
                for x in range(size):
                    likeness = max(np.float32(1) - weights[x] * sharpness, np.float32(0))
                    weights[x] = likeness * counts[x]
                    sums[x] += weights[x]
                for f in range(count):
                    mean, there = out[f, y, first:], planes[f, row, other:]
                    for x in range(size):
                        mean[x] += weights[x] * there[x]
        for f in range(count):
            for x in range(width):
                out[f, y, x] /= total[x]
    return out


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
