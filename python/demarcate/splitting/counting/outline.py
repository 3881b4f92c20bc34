"""The outline of each patch's clump, and how it bends.

A blurred mask is above one half where its outline is concave. The difference between two blurs
cancels the pixel's own offset from the outline, which leaves the curvature, in 2-D and 3-D alike.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, vector_kernel
from demarcate.splitting.counting.patches import Patches, neighbours

SCALES = (0.8, 1.6, 3.0)
"""The blurs, in pixels."""

Z, Y, X, AREA, TIGHT, FINE, BROAD, NORMAL_Z, NORMAL_Y, NORMAL_X = range(10)
"""The columns of `Contour.points`. TIGHT, FINE and BROAD are concavity at the three scales; the
normal points inwards, and is short where the direction is unclear, as at a pinhole."""


class Contour(NamedTuple):
    """The inside pixels that share a face with the background, in scan order."""

    pixels: np.ndarray
    """(m,): flat indices."""
    first: np.ndarray
    """(n + 1,): the first point of each patch."""
    points: np.ndarray
    """(m, 10)"""
    rows: np.ndarray
    """Per pixel: its row in `points` plus one, or 0."""


def blurs(patches: Patches, values: np.ndarray) -> np.ndarray:
    """(3, pixels): `values` under a Gaussian of each of the `SCALES`."""
    out = np.empty((len(SCALES), values.size), np.float32)
    _blur_patches(
        patches.starts, patches.shapes, patches.spacing, np.asarray(values, np.float32), out
    )
    return out


def trace_outline(patches: Patches) -> Contour:
    """Find the outline of every patch."""
    index = np.zeros(patches.inside.size, np.int32)
    pixels, first = _exposed(
        patches.starts, patches.steps, patches.ndim, patches.inside, patches.solid, index
    )
    points = np.zeros((len(pixels), 10), np.float32)
    _describe(
        pixels, first, patches.starts, patches.shapes, patches.spacing, patches.steps,
        neighbours(patches.ndim), patches.solid, blurs(patches, patches.solid), points,
    )  # fmt: skip
    return Contour(pixels, first, points, index)


@kernel
def _blur_patches(
    starts: np.ndarray,
    shapes: np.ndarray,
    spacing: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Blur each scale from the one before."""
    for t in range(len(shapes)):
        source, done = values[starts[t] : starts[t + 1]], 0.0
        for level in range(len(SCALES)):
            result, stride = out[level, starts[t] : starts[t + 1]], np.int64(1)
            sigma = math.sqrt(SCALES[level] ** 2 - done**2)
            for k in range(2 if shapes[t, 0] == 1 else 3):
                _blur_axis(source, result, stride, sigma / spacing[t, 2 - k])
                source, stride = result, stride * shapes[t, 2 - k]
            done = SCALES[level]


@vector_kernel
def _blur_axis(source: np.ndarray, target: np.ndarray, stride: np.int64, sigma: float) -> None:
    """Rows run into each other, which the margins make harmless. `target` may be `source`."""
    reach, size = int(2.2 * sigma + 0.5), source.size
    weights, total = np.empty(reach + 1, np.float32), -1.0
    for k in range(reach + 1):
        weights[k] = math.exp(-0.5 * (k / sigma) ** 2)
        total += 2 * weights[k]
    weights /= total
    # With zeros at both ends, the two pixels of each weight are added in one pass.
    rim = reach * stride
    padded = np.zeros(size + 2 * rim, np.float32)
    middle = padded[rim : rim + size]
    for p in range(size):
        middle[p] = source[p]
    for block in range(0, size, 4096):
        centre, blurred = middle[block : block + 4096], target[block : block + 4096]
        for p in range(blurred.size):
            blurred[p] = weights[0] * centre[p]
        for k in range(1, reach + 1):
            before, after = padded[rim + block - k * stride :], padded[rim + block + k * stride :]
            weight = weights[k]
            for p in range(blurred.size):
                blurred[p] += weight * (before[p] + after[p])


@kernel
def _exposed(
    starts: np.ndarray,
    steps: np.ndarray,
    ndim: int,
    inside: np.ndarray,
    solid: np.ndarray,
    index: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    first, count = np.zeros(len(starts), np.int64), 0
    for t in range(len(steps)):
        for s in range(0, 2 * ndim, 2):
            step = steps[t, s]
            low, high = starts[t] + step, starts[t + 1] - step
            flags, clump_inside = index[low:high], inside[low:high]
            before, after = solid[low - step : high - step], solid[low + step : high + step]
            for p in range(flags.size):
                flags[p] |= clump_inside[p] & ~(before[p] & after[p])
    for p in range(index.size):
        count += index[p]
    pixels, count = np.empty(count + 1, np.int64), 0
    for t in range(len(steps)):
        flags = index[starts[t] : starts[t + 1]]
        for p in range(flags.size):
            pixels[count] = starts[t] + p
            count += flags[p]
            flags[p] *= count
        first[t + 1] = count
    return pixels[:count], first


@kernel
def _describe(
    pixels: np.ndarray,
    first: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    spacing: np.ndarray,
    steps: np.ndarray,
    offsets: np.ndarray,
    solid: np.ndarray,
    blurred: np.ndarray,
    points: np.ndarray,
) -> None:
    for t in range(len(shapes)):
        volume = spacing[t, 0] * spacing[t, 1] * spacing[t, 2]
        for i in range(first[t], first[t + 1]):
            p, area, faces = pixels[i], 0.0, np.int64(0)
            for k in range(2 if len(offsets) == 8 else 3):
                axis, step = 2 - k, steps[t, 2 * k]
                before, after = 1 - np.int64(solid[p - step]), 1 - np.int64(solid[p + step])
                points[i, axis] = (after - before) / 2
                area += ((before + after) * volume / spacing[t, axis]) ** 2
                faces += before | after
                slope = (blurred[1, p + step] - blurred[1, p - step]) / (2 * spacing[t, axis])
                points[i, NORMAL_Z + axis] = slope * SCALES[1] * 2.5
            row, x = divmod(p - starts[t], shapes[t, 2])
            z, y = divmod(row, shapes[t, 1])
            points[i, Z] = z + points[i, Z] / faces
            points[i, Y] = y + points[i, Y] / faces
            points[i, X] = x + points[i, X] / faces
            points[i, AREA] = math.sqrt(area)
            tight, fine = (blurred[0, p] - 0.5) * SCALES[0], (blurred[1, p] - 0.5) * SCALES[1]
            points[i, TIGHT], points[i, FINE] = 2 * tight - 0.35, 2 * (fine - tight)
            points[i, BROAD] = (blurred[2, p] - 0.5) * SCALES[2] - fine
