"""Describe a pixel by what lies around it, to tell apart tissues of one colour."""

from typing import Self

import numpy as np
from pydantic import Field

from demarcate.core.parallel import kernel
from demarcate.tissue.options import MAX_SMOOTHING
from demarcate.tissue.planes import Blur, floats, reach
from demarcate.tissue.record import StoredPart
from demarcate.tissue.scaling import KNEE, Scaling, compress

_FINE, _NEAR, _MIDDLE, _FAR, _WIDE = 2 / 3, 4 / 3, 8 / 3, 20 / 3, 8
"""Distances, as multiples of the smoothing."""
_CONTEXT, _TEXTURE = 0.7, 0.2
"""How much the wider surroundings and the local contrast count beside the pixel."""
_STEPS = 3
"""The mean of like pixels looks this many middle distances to each side."""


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
