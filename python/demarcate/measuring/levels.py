"""The background and the noise of a channel, from a sample that does not depend on chunks."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import ndimage

from demarcate.core.grid import box_over, slices

_SAMPLE_PIXELS = 2**22
_BOXES_ACROSS = 4
_SMOOTHING = 5
_MAD_TO_SD = 1.4826
_FITTED_POINTS = 2**13
QUADRATIC, QUARTIC = 6, 15
"""The terms of such polynomials in y and x."""
_DARKEST = 0.02
"""The share of the image from which the search for the ground starts."""
_LITTLE = 0.1
"""Of the image away from the nuclei."""
_FAINT = 0.1
"""Of a bright cell's cytoplasm."""


class Level(NamedTuple):
    background: float
    """Where the light is uneven, its median."""
    noise: float
    """The standard deviation of a pixel."""
    tolerance: float = 0.0
    """What lies within this of the background is ground."""
    is_bare: bool = True
    """Otherwise no ground shows, and the background is only the darkest cytoplasm."""
    surface: "Surface | None" = None
    """Where the light is uneven."""

    def at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The background at these pixels."""
        if self.surface is None:
            return np.full(np.broadcast(y, x).shape, self.background)
        return self.surface.at(y, x)


class Surface(NamedTuple):
    """A polynomial over a plane of `shape`. It stays within the `limits` that were seen."""

    shape: Sequence[int]
    coefficients: np.ndarray
    """Of its `polynomial_terms`."""
    limits: tuple[float, float] = (-np.inf, np.inf)

    def at(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        down, across = _factors(y, x, self.shape, len(self.coefficients))
        return np.einsum("...i,...i", down * self.coefficients, across).clip(*self.limits)


def polynomial_terms(y: np.ndarray, x: np.ndarray, shape: Sequence[int], count: int) -> np.ndarray:
    """A row for each place, the lowest degrees first. All but the first have a mean of 0."""
    return np.multiply(*_factors(y, x, shape, count))


def _factors(y: np.ndarray, x: np.ndarray, shape: Sequence[int], count: int) -> list[np.ndarray]:
    degree, along_x = np.array(np.tril_indices(5))[:, :count]
    axes = zip((y, x), shape[-2:], (degree - along_x, along_x), strict=True)
    return [legendre.legvander(2 * place / n - 1, 4)[..., orders] for place, n, orders in axes]


def places_in(shape: Sequence[int], chosen: np.ndarray) -> np.ndarray:
    """Rows of y and x, from flat indices into the stacked `sample_boxes` of `shape`."""
    boxes = np.array(sample_boxes(shape))
    number, *_, y, x = np.unravel_index(chosen, (len(boxes), *np.diff(boxes[0]).ravel()))
    return boxes[number, -2:, 0].T + np.array([y, x])


def sample_boxes(shape: Sequence[int]) -> list[np.ndarray]:
    """All of a small plane or volume, or boxes spread evenly over a large one."""
    if math.prod(shape) <= _SAMPLE_PIXELS:
        return [box_over(shape)]
    side, spans = round(_SAMPLE_PIXELS ** (1 / len(shape)) / _BOXES_ACROSS), []
    for n in (1, *shape)[-3:]:
        starts = np.linspace(0, max(n - side, 0), np.clip(n // side, 1, _BOXES_ACROSS)).astype(int)
        spans.append(np.column_stack([starts, np.minimum(starts + side, n)]))
    return list(map(np.array, product(*spans)))


def pixel_noise(values: np.ndarray, where: np.ndarray) -> float:
    """From second differences along y and x, which edges and gentle slopes hardly move."""
    rough = np.abs(np.diff(np.diff(values, 2, axis=-1), 2, axis=-2))[where[..., 1:-1, 1:-1]]
    rough = rough[np.isfinite(rough)]
    return _MAD_TO_SD * float(np.median(rough)) / 6 if rough.size else 0.0


def lowest_peak(values: np.ndarray, width: float) -> float:
    """The lowest peak of a histogram, if peaks reach `width` to either side."""
    values = np.sort(values)
    middle = int(values.size * _DARKEST)
    for _ in range(20):
        middle = int(np.searchsorted(values, values[middle] + width, "right")) // 2
    return float(values[middle])


def level_of(
    samples: Sequence[np.ndarray], shape: Sequence[int], nuclei: np.ndarray | None = None
) -> Level:
    """The background is the darkest peak in the histogram of the smoothed image.

    The samples are the `sample_boxes` of `shape`. The `nuclei` in them tell if it is bare ground.
    """
    values = np.stack(samples).astype(np.float32)
    valid = np.isfinite(values)
    signal = valid & (values != 0)
    noise = pixel_noise(values, signal)
    if noise > 0 and values[signal].min() > 3 * noise:
        valid = signal  # noise cannot have made these zeros
    smooth = ndimage.uniform_filter(np.where(valid, values, 0), _SMOOTHING, axes=(-2, -1))
    smooth[~ndimage.minimum_filter(valid, _SMOOTHING, axes=(-2, -1))] = np.nan
    free = ~np.isnan(smooth)
    if nuclei is not None:
        free &= ~ndimage.maximum_filter(nuclei > 0, 9, axes=(-2, -1))
    if not len(usable := np.flatnonzero(free if free.any() else ~np.isnan(smooth))):
        return Level(math.nan, noise, is_bare=False)
    chosen = usable[np.random.default_rng(0).integers(len(usable), size=_FITTED_POINTS)]
    points = smooth.ravel()[chosen].astype(float)
    # Ground is never quite even, and in an 8-bit image it may show no noise at all.
    tolerance = max(3 * noise / _SMOOTHING, 0.01 * np.ptp(np.quantile(points, [_DARKEST, 0.9])))
    tolerance = max(tolerance, -0.005 * points.min())  # nor is glass, which comes negated
    level = Level(lowest_peak(points, tolerance), noise, float(tolerance))
    y, x = places_in(shape, chosen)
    level = _under_uneven_light(level, points, y, x, shape)
    if nuclei is None:
        return level
    for each, box in zip(smooth, sample_boxes(shape), strict=True):
        each -= level.at(*np.ogrid[slices(box, ndim=2)])
    # A little ground in one corner does not tell how the light falls elsewhere.
    ground = smooth.ravel()[chosen] <= tolerance
    ninths = np.histogram2d(y[ground], x[ground], 3, [(0, n) for n in shape[-2:]])[0]
    is_enough = ground.mean() > _LITTLE or np.count_nonzero(ninths) > 4
    if is_enough and free.any() and _is_bare(smooth, nuclei, free, tolerance):
        return level
    return Level(0.0, *level[1:3]) if _is_cleared(values) else level._replace(is_bare=False)


def _under_uneven_light(
    level: Level, points: np.ndarray, y: np.ndarray, x: np.ndarray, shape: Sequence[int]
) -> Level:
    """With the simplest surface that clearly makes the ground a sharper peak, if any does."""

    def sharpness(rest: np.ndarray) -> float:
        below, on, above, _ = np.bincount(np.digitize(rest, width * np.array([-1, 1, 3])), None, 4)
        return float(on - above - 2 * below) / len(rest)

    width, rest = level.tolerance, points - level.background
    best = sharpness(rest)
    for count in (QUADRATIC, QUARTIC) if width > 0 else ():
        terms, weights = polynomial_terms(y, x, shape, count), np.ones(len(points))
        # Quantile regression lays it under the image, and then it settles on the ground nearby.
        for turn in range(40):
            weighted = terms.T * weights
            fitted = np.linalg.lstsq(weighted @ terms, weighted @ points)[0]
            rest = points - terms @ fitted
            under = np.where(rest > 0, _DARKEST, 1) / np.maximum(np.abs(rest), width / 4)
            weights = under if turn < 30 or rest.min() >= width else rest < width
        if sharpness(rest) > max(best, 0) * 1.1 + _DARKEST:
            best, ground = sharpness(rest), (points - rest)[rest < width]
            surface = Surface(shape, fitted, (ground.min(), ground.max()))
            level = level._replace(background=float(np.median(ground)), surface=surface)
    return level


def _is_bare(above: np.ndarray, nuclei: np.ndarray, free: np.ndarray, tolerance: float) -> bool:
    """Whether the darkest pixels are ground, and not the cytoplasm of the dimmest cells.

    Cytoplasm reaches up to its nucleus. That of a cell whose nucleus is as dark holds no marker,
    and serves as ground. No nuclei are darker than ground.
    """
    dark = above <= tolerance
    if 2 * (dark & free).sum() > free.sum() or not nuclei.any():
        return True
    around = ndimage.maximum_filter(nuclei, 13, axes=(-2, -1))[free]
    ids = np.unique(around[around > 0])
    inside = nuclei > 0
    rings = ndimage.median(above[free], around, ids)
    own = ndimage.mean(np.nan_to_num(above[inside]), nuclei[inside], ids)
    near = max(tolerance, _FAINT * np.quantile(rings, 0.9))
    apart = [nuclei.size, *[1] * (nuclei.ndim - 1)]  # the samples are no neighbours
    nearest = ndimage.distance_transform_edt(~inside, apart, False, True)[:, dark & free]
    dim = ids[(rings <= max(2 * tolerance, near)) & (np.abs(own - rings) > near)]
    is_cytoplasm = np.isin(nuclei[tuple(nearest)], dim)
    is_lowest = np.quantile(own, _DARKEST) > -2 * tolerance
    return bool(is_lowest and 2 * is_cytoplasm.sum() < len(is_cytoplasm))


def _is_cleared(values: np.ndarray) -> bool:
    """Whether zeros lie between the cells. Padding lies around them all."""
    between = zero = values == 0
    for axis in (-2, -1):
        seen = np.cumsum(~zero, axis, np.int32)
        between = between & (seen > 0) & (seen < seen.max(axis, keepdims=True))
    return bool(between.mean() > _DARKEST)
