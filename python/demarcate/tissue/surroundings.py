"""Describe a pixel by what lies around it, to tell apart tissues of one colour."""

from typing import Self

import numpy as np
from pydantic import Field

from demarcate.core.parallel import kernel
from demarcate.options.classify import MAX_SMOOTHING
from demarcate.tissue.planes import Blur, floats, reach
from demarcate.tissue.record import Record
from demarcate.tissue.scaling import Scaling, compress
from demarcate.tissue.settings import Settings, Tuning

_FINE, _NEAR, _MIDDLE, _FAR = 2 / 3, 4 / 3, 8 / 3, 20 / 3
"""Distances, as multiples of the smoothing."""
_STEPS = 3
"""The mean of like pixels looks this many middle distances to each side."""


class Surroundings(Record):
    """Filters of the compressed colour."""

    knee: float = Field(gt=0)
    smoothing: float = Field(ge=0, le=MAX_SMOOTHING)
    tolerance: float = Field(gt=0)
    """The squared distance beyond which two colours are unlike."""

    @classmethod
    def fit(cls, values: np.ndarray, scaling: Scaling, settings: Settings) -> Self:
        """For an image of which `values` is a (channels, pixels) sample."""
        knee = scaling.of_peak(settings.tuning.knee)
        variance = float(compress(scaling(values), knee).var(axis=1).sum())
        return cls(knee=knee, smoothing=settings.smoothing, tolerance=variance + 1e-12)

    @property
    def _middle(self) -> int:
        return round(_MIDDLE * self.smoothing)

    @property
    def halo(self) -> int:
        fine, near, far = (reach(scale * self.smoothing) for scale in (_FINE, _NEAR, _FAR))
        return max(fine + _STEPS * self._middle, near + far)

    @staticmethod
    def size(features: int) -> int:
        """The number of planes in a description."""
        return 6 * features + 1

    @staticmethod
    def emphasis(described: np.ndarray, tuning: Tuning) -> tuple[np.ndarray, np.ndarray]:
        """The weights of the planes for a view of the pixel alone, and for one of everything."""
        features = len(described) // 6
        counts = [features] * 6 + [1]
        variances = np.add.reduceat(described.var(axis=1), np.arange(7) * features)
        texture, roughness = np.sqrt(variances[0] / np.where(variances, variances, np.inf))[-2:]
        context = [tuning.context, tuning.context, tuning.context]
        weights = [1, 1, *context, 1.5 * tuning.texture * texture, tuning.texture * roughness]
        return np.repeat([1.0, 0, 0, 0, 0, 0, 0], counts), np.repeat(weights, counts)

    def __call__(self, colours: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """The colour; its near and far means; the mean of like pixels; what is left of it without
        small bright objects; the texture of each feature; and the roughness farther around."""
        fine, near, middle, far = (
            Blur(scale * self.smoothing, usable) for scale in (_FINE, _NEAR, _MIDDLE, _FAR)
        )
        colours = compress(colours, self.knee)
        clean, mean = fine(colours), near(colours)
        detail = np.abs(colours - mean)
        roughness = np.sqrt(sum(plane * plane for plane in detail))[None]
        like = _mean_of_like(clean, floats(usable), self._middle, np.float32(1 / self.tolerance))
        opened = _opened(clean, usable, self._middle)
        textures = np.sqrt(middle(detail)), np.sqrt(far(roughness))
        return np.concatenate([colours, mean, far(colours), like, opened, *textures])


def _opened(planes: np.ndarray, usable: np.ndarray, radius: int) -> np.ndarray:
    """The grey opening of each plane by a square, among the usable pixels."""
    from scipy.ndimage import maximum_filter, minimum_filter

    size = (1, 2 * radius + 1, 2 * radius + 1)
    eroded = minimum_filter(np.where(usable, planes, np.inf), size)
    return np.where(usable, maximum_filter(np.where(usable, eroded, -np.inf), size), 0)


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
