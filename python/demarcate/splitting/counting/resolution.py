"""Look at large objects through larger pixels, and bring their labels back to the image's own."""

import numpy as np
from scipy import ndimage

from demarcate.core.parallel import kernel, subkernel
from demarcate.splitting.counting.patches import Patches

_THICKNESS = {2: 12.0, 3: 8.0}
"""The radius, in pixels, to which larger objects are reduced."""

_THINNEST = 2.0
"""Below this radius, a clump is taken as made of rectangles, and not as an enlarged one."""


def reductions(patches: Patches, radii: np.ndarray) -> np.ndarray:
    """(n, 3): how many pixels along each axis become one, for objects of these `radii`.

    A mask that was enlarged by repeating pixels first returns to its original grid, so that its
    steps are not mistaken for notches.
    """
    repeats = _repeats(patches.starts, patches.shapes, patches.pad, patches.inside, patches.ndim)
    repeats[patches.thickness < _THINNEST * repeats] = 1
    grid = np.ones_like(patches.extents)
    grid[:, 1:] = repeats[:, None]
    grid[:, 0] = np.where(patches.spacing[:, 0] * 1.3 < repeats, repeats, 1)
    wanted = radii[:, None] / _THICKNESS[patches.ndim] / (patches.spacing * grid)
    factors = grid * np.maximum(np.rint(wanted), 1).astype(np.int64)
    return np.minimum(factors, patches.extents)


def reduce_patches(patches: Patches, factors: np.ndarray, gaps: np.ndarray) -> Patches:
    """Patches in which a pixel is inside if most of its block is. Pixels in `gaps` stay open."""
    rounding = np.where(patches.cut[:, :, 1], 0, factors // 2)
    small = Patches(
        patches.ndim, (patches.extents + rounding) // factors, patches.sides * factors, patches.cut
    )
    votes = patches.inside.astype(np.float32)
    votes[gaps] = -1e9
    means = np.zeros(small.inside.size, np.float32)
    fine, coarse = ((each.starts, each.shapes, each.pad) for each in (patches, small))
    _add_blocks(votes, *fine, factors, means, *coarse)
    np.greater_equal(means, 0.5, out=small.inside.view(bool))
    same = (factors == 1).all(axis=1)
    small.measure(np.flatnonzero(~same))
    here, there = (np.repeat(same, np.diff(each.starts)) for each in (small, patches))
    small.solid[here], small.distance[here] = patches.solid[there], patches.distance[there]
    small.thickness[same] = patches.thickness[same]
    return small


def enlarge(labels: np.ndarray, factors: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Labels on the finer grid, with smooth boundaries and no background left."""
    nearest = ndimage.distance_transform_edt(
        labels == 0, return_distances=False, return_indices=True
    )
    out = np.empty(shape, np.int32)
    _vote(labels[tuple(nearest)], factors, out)
    return out


@kernel
def _repeats(
    starts: np.ndarray, shapes: np.ndarray, pad: np.ndarray, inside: np.ndarray, ndim: int
) -> np.ndarray:
    """For each patch, the greatest common divisor of the x and y at which its pixels change."""
    out = np.ones(len(shapes), np.int64)
    for t in range(len(shapes)):
        width, divisor = shapes[t, 2], 0
        for row in range(1, shapes[t, 0] * shapes[t, 1]):
            for x in range(1, width):
                p = starts[t] + row * width + x
                if inside[p] != inside[p - 1]:
                    divisor = np.gcd(divisor, x - pad[t, 2])
                if inside[p] != inside[p - width]:
                    divisor = np.gcd(divisor, row % shapes[t, 1] - pad[t, 1])
            if divisor == 1:
                break
        out[t] = max(divisor, 1)
    return out


@kernel
def _add_blocks(
    values: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    pad: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
    out_starts: np.ndarray,
    out_shapes: np.ndarray,
    out_pad: np.ndarray,
) -> None:
    for t in range(len(factors)):
        fz, fy, fx = factors[t, 0], factors[t, 1], factors[t, 2]
        depth = min(shapes[t, 0] - 2 * pad[t, 0], (out_shapes[t, 0] - 2 * out_pad[t, 0]) * fz)
        height = min(shapes[t, 1] - 2 * pad[t, 1], (out_shapes[t, 1] - 2 * out_pad[t, 1]) * fy)
        width = min(shapes[t, 2] - 2 * pad[t, 2], (out_shapes[t, 2] - 2 * out_pad[t, 2]) * fx)
        share = np.float32(1 / (fz * fy * fx))
        for z in range(depth):
            for y in range(height):
                row = (z + pad[t, 0]) * shapes[t, 1] + y + pad[t, 1]
                source = starts[t] + row * shapes[t, 2] + pad[t, 2]
                row = (z // fz + out_pad[t, 0]) * out_shapes[t, 1] + y // fy + out_pad[t, 1]
                target = out_starts[t] + row * out_shapes[t, 2] + out_pad[t, 2]
                for phase in range(fx):
                    for x in range((width - phase + fx - 1) // fx):
                        out[np.uint64(target + x)] += (
                            share * values[np.uint64(source + x * fx + phase)]
                        )


@kernel
def _vote(labels: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """Give each fine pixel the label with the most weight under linear interpolation."""
    found, weights = np.empty(8, np.int32), np.empty(8)
    for z in range(out.shape[0]):
        z0, z1, wz = _between(z, factors[0], labels.shape[0])
        for y in range(out.shape[1]):
            y0, y1, wy = _between(y, factors[1], labels.shape[1])
            for x in range(out.shape[2]):
                x0, x1, wx = _between(x, factors[2], labels.shape[2])
                corners, mixed = 4 if z0 == z1 else 8, False
                for c in range(corners):
                    found[c] = labels[z1 if c & 4 else z0, y1 if c & 2 else y0, x1 if c & 1 else x0]
                    mixed |= found[c] != found[0]
                out[z, y, x], best = found[0], 0.0
                for c in range(corners if mixed else 0):
                    weights[c] = (wz if c & 4 else 1 - wz) * (wy if c & 2 else 1 - wy)
                    weights[c] *= wx if c & 1 else 1 - wx
                    total = 0.0
                    for earlier in range(c + 1):
                        total += weights[earlier] * (found[earlier] == found[c])
                    if total > best:
                        out[z, y, x], best = found[c], total


@subkernel
def _between(fine: int, factor: int, length: int) -> tuple[int, int, float]:
    """The two coarse pixels around a fine one, and the weight of the second."""
    position = min(max((fine + 0.5) / factor - 0.5, 0.0), length - 1.0)
    return int(position), min(int(position) + 1, length - 1), position - int(position)
