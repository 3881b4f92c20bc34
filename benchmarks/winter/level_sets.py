"""Repulsive level sets and their voted seeds, after Qi et al. as Winter et al. describe them."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from demarcate.core.parallel import vector_kernel

_ROUND = 10
_MOST_ROUNDS = 60
_TIME_STEP = 0.3
_FINE_PIXELS = 50_000
"""A larger box is evolved on every second pixel, and the level sets are interpolated."""


def voted_seeds(
    inside: np.ndarray, count: int, spacing: Sequence[float], reach: float, blur: float
) -> np.ndarray:
    """The `count` best peaks of Gaussian votes that edge pixels cast `reach` along their normal.

    Lengths are in the units of `spacing`. Seeds are kept two standard deviations apart.
    """
    step = np.array(spacing)[:, None]
    smooth = ndimage.gaussian_filter(inside.astype(np.float32), 1.5 * step.min() / step[:, 0])
    edge = inside & ~ndimage.binary_erosion(inside, border_value=1)
    normals = np.array([slope[edge] for slope in np.gradient(smooth, *spacing)])
    normals /= np.maximum(np.linalg.norm(normals, axis=0), 1e-9)
    targets = np.rint(np.array(np.nonzero(edge)) + reach * normals / step).astype(int)
    ballots = np.ravel_multi_index(tuple(targets), inside.shape, mode="clip")
    votes = np.bincount(ballots, minlength=inside.size).reshape(inside.shape).astype(np.float32)
    votes = ndimage.gaussian_filter(votes, blur / step[:, 0], mode="constant", truncate=3)
    is_peak = votes == ndimage.maximum_filter(votes, 3)
    pixels = np.array(np.nonzero(inside))
    merit = (votes / max(votes.max(), 1e-9) + is_peak)[inside]
    seeds = []
    for _ in range(count):
        seeds.append(pixels[:, merit.argmax()])
        apart = np.linalg.norm((pixels - seeds[-1][:, None]) * step, axis=0)
        merit -= 3 * (apart < 2 * blur) + 1000 * (apart == 0)
    return np.array(seeds)


def evolve(
    inside: np.ndarray,
    spacing: Sequence[float],
    seeds: np.ndarray,
    radii: np.ndarray,
    smoothness: float,
    repulsion: float,
) -> np.ndarray:
    """Grow a contour from a ball at each seed. Each pixel goes to the highest level set.

    A contour advances over foreground that no other holds, and retreats from the background. Its
    length is penalised by `smoothness`, and its overlap with the others by `repulsion`.
    """
    stride = 2 if inside.size > _FINE_PIXELS else 1
    mask = np.pad(inside[(slice(None, None, stride),) * inside.ndim], 1)
    unit = min(spacing) * stride
    grid = np.ix_(*((np.arange(n) - 1) * stride for n in mask.shape))
    levels = np.empty((len(seeds), mask.size), np.float32)
    for level, seed, radius in zip(levels, seeds, radii, strict=True):
        squares = sum(((x - c) * h) ** 2 for x, c, h in zip(grid, seed, spacing, strict=True))
        level[:] = (radius - np.sqrt(squares)).ravel() / unit
    image = mask.ravel().astype(np.float32)
    offsets, scales = np.array(mask.strides), (min(spacing) / np.array(spacing)).astype(np.float32)
    owners = np.full(np.count_nonzero(mask), -2)
    for _ in range(_MOST_ROUNDS):
        _advance(levels, image, offsets, scales, smoothness, repulsion)
        within = levels[:, mask.ravel()]
        previous, owners = owners, np.where(within.max(axis=0) > -1, within.argmax(axis=0), -1)
        if np.mean(previous != owners) < 1e-3:
            break
    labels = np.zeros(inside.shape, np.int32)
    pixels = np.array(np.nonzero(inside)) / stride + 1
    heights = [ndimage.map_coordinates(x.reshape(mask.shape), pixels, order=1) for x in levels]
    labels[inside] = np.argmax(heights, axis=0) + 1
    return labels


@vector_kernel
def _advance(
    levels: np.ndarray,
    image: np.ndarray,
    offsets: np.ndarray,
    scales: np.ndarray,
    smoothness: float,
    repulsion: float,
) -> None:
    """One round of explicit upwind steps on flattened arrays."""
    f, size = np.float32, len(image)
    free, held = np.empty(size, np.float32), np.empty(size, np.float32)
    speed, slope = np.empty(size, np.float32), np.empty(size, np.float32)
    for _ in range(_ROUND):
        free[:], held[:] = 1, 0
        for k in range(len(levels)):
            for i in range(size):
                free[i] *= f(1) - _heaviside(levels[k, i])
                held[i] += _heaviside(levels[k, i])
        for k in range(len(levels)):
            level = levels[k]
            for i in range(size):
                own = _heaviside(level[i])
                region = image[i] * free[i] / (f(1) - own) - (f(1) - image[i])
                speed[i] = max(region - f(repulsion) * (held[i] - own), f(-1))
            _upwind_slope(level, speed, offsets, scales, slope)
            bend = _curvature_flow(level, offsets, scales)
            for i in range(size):
                level[i] += f(_TIME_STEP) * (speed[i] * slope[i] + f(smoothness) * bend[i])


@vector_kernel
def _heaviside(x: np.float32) -> np.float32:
    """A smooth step that never quite reaches 1."""
    return min(max(np.float32(0.5) * x + np.float32(0.5), np.float32(0)), np.float32(0.999))


@vector_kernel
def _upwind_slope(
    level: np.ndarray, speed: np.ndarray, offsets: np.ndarray, scales: np.ndarray, out: np.ndarray
) -> None:
    out[:] = 0
    for axis in range(len(offsets)):
        s, scale = offsets[axis], scales[axis]
        before, here, after = level[: -2 * s], level[s:-s], level[2 * s :]
        sign, total = speed[s:-s], out[s:-s]
        for i in range(len(here)):
            rise, fall = max(before[i], after[i]) - here[i], here[i] - min(before[i], after[i])
            total[i] += (max(rise if sign[i] > 0 else fall, np.float32(0)) * scale) ** 2
    for i in range(len(out)):
        out[i] = np.sqrt(out[i])


@vector_kernel
def _curvature_flow(level: np.ndarray, offsets: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """The divergence of the unit normal, times the slope."""
    f = np.float32
    slopes = np.zeros((len(offsets), len(level)), np.float32)
    length, flow = np.full(len(level), f(1e-6)), np.zeros(len(level), np.float32)
    for axis in range(len(offsets)):
        s, half = offsets[axis], f(0.5) * scales[axis]
        before, after, slope, total = (
            level[: -2 * s],
            level[2 * s :],
            slopes[axis, s:-s],
            length[s:],
        )
        for i in range(len(slope)):
            slope[i] = (after[i] - before[i]) * half
            total[i] += slope[i] * slope[i]
    for i in range(len(level)):
        length[i] = np.sqrt(length[i])
    for axis in range(len(offsets)):
        s, half = offsets[axis], f(0.5) * scales[axis]
        before, after, total = slopes[axis, : -2 * s], slopes[axis, 2 * s :], flow[s:]
        here, ahead = length[s:], length[2 * s :]
        for i in range(len(after)):
            total[i] += (after[i] / ahead[i] - before[i] / length[i]) * half * here[i]
    return flow
