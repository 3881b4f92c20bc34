"""The outline of each patch's clump, and how it bends.

A blurred mask is above one half where its outline is concave. The difference between two blurs
cancels the pixel's own offset from the outline, which leaves the curvature, in 2-D and 3-D alike.
"""

import math
from typing import NamedTuple

import numpy as np

from demarcate.core.parallel import kernel, vector_kernel
from demarcate.splitting.counting.patches import Patches

SCALES = (0.8, 1.6, 3.0)
"""The blurs, in pixels."""
_FURTHER = np.sqrt(np.diff(np.square([0, *SCALES])))
"""Each scale is blurred from the one before."""
_REACH = 2.2
"""A blur ends at this many standard deviations."""

Z, Y, X, AREA, TIGHT, FINE, BROAD, NORMAL_Z, NORMAL_Y, NORMAL_X, NOTCH = range(11)
"""The columns of `Contour.points`. TIGHT, FINE and BROAD are concavity at the three scales, and
NOTCH is the last two together. The normal points inwards, and is short where the direction is
unclear, as at a pinhole."""


class Contour(NamedTuple):
    """The inside pixels that share a face with the background, in scan order."""

    pixels: np.ndarray
    """(m,): flat indices."""
    first: np.ndarray
    """(n + 1,): the first point of each patch."""
    points: np.ndarray
    """(m, 11)"""
    rows: np.ndarray
    """Per pixel: its row in `points` plus one, or 0."""


def blurs(patches: Patches, values: np.ndarray) -> np.ndarray:
    """(3, pixels): `values` under a Gaussian of each of the `SCALES`."""
    out = np.empty((len(SCALES), values.size), np.float32)
    source = np.asarray(values, np.float32)
    padded = np.empty(3 * np.diff(patches.starts).max(), np.float32)  # a blur reaches less far
    for target, sigma in zip(out, _FURTHER, strict=True):
        for axis in range(2, 2 - patches.ndim, -1):
            _blur_axis(patches, axis, sigma, padded, source, target)
            source = target
    return out


def trace_outline(patches: Patches) -> Contour:
    """Find the outline of every patch."""
    pixels = np.flatnonzero(
        patches.inside.view(bool) & (patches.distance < 1.01 * float(patches.spacing.max()))
    )
    owners, buried = patches.owners(pixels), np.ones(len(pixels), np.uint8)
    for strides in patches.strides.T[-patches.ndim :]:
        buried &= patches.solid[pixels - strides[owners]] & patches.solid[pixels + strides[owners]]
    pixels, index = pixels[buried == 0], np.zeros(patches.inside.size, np.int32)
    index[pixels], first = np.arange(1, len(pixels) + 1), np.searchsorted(pixels, patches.starts)
    points = np.zeros((len(pixels), NOTCH + 1), np.float32)
    outline = Contour(pixels, first, points, index)
    _describe(patches, blurs(patches, patches.solid), outline)
    points[:, NOTCH] = points[:, FINE] + points[:, BROAD]
    return outline


@vector_kernel
def _blur_axis(
    patches: Patches,
    axis: int,
    sigma: float,
    padded: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
) -> None:
    """Rows run into each other, which the margins make harmless. `target` may be `source`."""
    for t in range(len(patches.unit)):
        pixels = slice(patches.starts[t], patches.starts[t + 1])
        values, out, width = source[pixels], target[pixels], sigma / patches.spacing[t, axis]
        reach, step = int(_REACH * width + 0.5), patches.strides[t, axis]
        weights, total = np.empty(reach + 1, np.float32), np.float32(-1)
        for k in range(reach + 1):
            weights[k] = math.exp(-0.5 * (k / width) ** 2)
            total += weights[k] + weights[k]
        # With zeros at both ends, the two pixels of each weight are added in one pass.
        rim = reach * step
        middle = padded[rim:]
        for p in range(rim):
            padded[p] = middle[out.size + p] = 0
        for p in range(out.size):
            middle[p] = values[p] / total
        for block in range(0, out.size, 4096):
            centre, blurred = middle[block:], out[block : block + 4096]
            for p in range(blurred.size):
                blurred[p] = centre[p]
            for k in range(1, reach + 1):
                before, after = padded[rim + block - k * step :], centre[k * step :]
                weight = weights[k]
                for p in range(blurred.size):
                    blurred[p] += weight * (before[p] + after[p])


@kernel
def _describe(patches: Patches, blurred: np.ndarray, outline: Contour) -> None:
    shapes, spacing, solid = patches.shapes, patches.spacing, patches.solid
    pixels, first, points, _ = outline
    for t in range(len(shapes)):
        volume = spacing[t, 0] * spacing[t, 1] * spacing[t, 2]
        for i in range(first[t], first[t + 1]):
            p, area, faces = pixels[i], 0.0, np.int64(0)
            for axis in range(2, 2 - patches.ndim, -1):
                step = patches.strides[t, axis]
                before, after = 1 - np.int64(solid[p - step]), 1 - np.int64(solid[p + step])
                points[i, axis] = (after - before) / 2
                area += ((before + after) * volume / spacing[t, axis]) ** 2
                faces += before | after
                slope = (blurred[1, p + step] - blurred[1, p - step]) / (2 * spacing[t, axis])
                points[i, NORMAL_Z + axis] = slope * SCALES[1] * 2.5
            row, x = divmod(p - patches.starts[t], shapes[t, 2])
            z, y = divmod(row, shapes[t, 1])
            points[i, Z] = z + points[i, Z] / faces
            points[i, Y] = y + points[i, Y] / faces
            points[i, X] = x + points[i, X] / faces
            points[i, AREA] = math.sqrt(area)
            tight, fine = (blurred[0, p] - 0.5) * SCALES[0], (blurred[1, p] - 0.5) * SCALES[1]
            points[i, TIGHT], points[i, FINE] = 2 * tight - 0.35, 2 * (fine - tight)
            points[i, BROAD] = (blurred[2, p] - 0.5) * SCALES[2] - fine
