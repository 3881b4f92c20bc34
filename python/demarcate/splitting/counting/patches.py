"""A batch of clumps, each in a padded box of its own, laid end to end in flat arrays.

One kernel call then serves many clumps, and a neighbouring pixel is one flat step away. Large
objects are looked at through larger pixels.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.distance import fill_distances

PAD = 4
"""The margin around a clump, in units of the pixel's shortest side."""

_THICKNESS = {2: 12.0, 3: 8.0}
"""The radius, in pixels, to which larger objects are reduced."""


@cache
def neighbours(ndim: int) -> np.ndarray:
    """The 8 or 26 offsets, nearest first; each forward offset is followed by its opposite."""
    forward = (np.argwhere(np.ones((3, 3, 3))) - 1)[14 : 18 if ndim == 2 else 27]
    forward = forward[np.argsort(np.abs(forward).sum(axis=1), kind="stable")]
    return np.stack([forward, -forward], axis=1).reshape(-1, 3)


@dataclass(eq=False)
class Patches:
    """Per-patch arrays have three axes, z first. Per-pixel arrays are flat."""

    ndim: int
    extents: np.ndarray
    """(n, 3): the size of each clump's box."""
    sides: np.ndarray
    """(n, 3): the size of a patch's pixel, in units of the image pixel's shortest side."""
    cut: np.ndarray
    """(n, 3, 2): the faces that are the image border."""

    def __post_init__(self) -> None:
        self.unit = self.sides[:, -self.ndim :].min(axis=1)
        self.spacing = self.sides / self.unit[:, None]
        self.spacing[:, : 3 - self.ndim] = 1
        self.pad = np.maximum(np.ceil(PAD / self.spacing).astype(np.int64), (1, 2, 2))
        self.pad[:, : 3 - self.ndim] = 0
        self.shapes = self.extents + 2 * self.pad
        self.starts = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self.shapes.prod(axis=1), out=self.starts[1:])
        self.inside = np.zeros(self.starts[-1], np.uint8)
        self.solid = np.empty_like(self.inside)
        """`inside`, continued beyond the image border."""
        self.distance = np.zeros(self.starts[-1], np.float32)
        self.thickness = np.zeros(len(self))
        """The radius of the disc or ball with the patch's mean distance."""

    def __len__(self) -> int:
        return len(self.extents)

    @cached_property
    def strides(self) -> np.ndarray:
        """(n, 3): the flat step along each axis."""
        _, height, width = self.shapes.T
        return np.column_stack([height * width, width, np.ones_like(width)])

    @cached_property
    def steps(self) -> np.ndarray:
        """(n, 8 or 26): the flat step to each of the `neighbours`."""
        return self.strides @ neighbours(self.ndim).T

    def owners(self, pixels: np.ndarray) -> np.ndarray:
        """The patch of each of these flat indices, which are in rising order."""
        return np.repeat(np.arange(len(self)), np.diff(np.searchsorted(pixels, self.starts)))

    def flat(self, points: np.ndarray, patch: np.ndarray) -> np.ndarray:
        """The flat indices of rows of z, y and x, each within the box of its patch's clump."""
        return self.starts[patch] + np.vecdot(points + self.pad[patch], self.strides[patch])

    def box(self, values: np.ndarray, patch: int) -> np.ndarray:
        """A view of one patch's part of a per-pixel array."""
        return values[self.starts[patch] : self.starts[patch + 1]].reshape(self.shapes[patch])

    def crop(self, values: np.ndarray, patch: int) -> np.ndarray:
        """Likewise, without the margin."""
        (z, y, x), (depth, height, width) = self.pad[patch].tolist(), self.extents[patch].tolist()
        return self.box(values, patch)[z : z + depth, y : y + height, x : x + width]

    def measure(self, which: np.ndarray) -> None:
        """Bring `solid`, `distance` and `thickness` in line, after these patches have changed."""
        self.solid[:] = self.inside
        for t, axis, far in np.argwhere(self.cut).tolist():
            layers = self.box(self.solid, t).swapaxes(0, axis)[:: -1 if far else 1]
            layers[: self.pad[t, axis]] = layers[self.pad[t, axis]]
        fill_distances(
            self.solid, self.starts[which], self.shapes[which], self.spacing[which], self.distance
        )
        _mean_distances(which, self.starts, self.shapes, self.inside, self.distance, self.thickness)
        self.thickness[which] *= self.ndim + 1


def cut_patches(clumps: Clumps, indices: np.ndarray, sides: np.ndarray) -> Patches:
    """The given clumps at the image's own resolution."""
    low, high = clumps.boxes[indices, :, 0], clumps.boxes[indices, :, 1]
    patches = Patches(clumps.ndim, high - low, np.tile(sides, (len(low), 1)), clumps.cut[indices])
    origins = patches.flat(-low, np.arange(len(low)))
    _draw(clumps.runs, clumps.first, indices, origins, patches.strides, patches.inside)
    patches.measure(np.arange(len(patches)))
    return patches


def reductions(patches: Patches, radii: np.ndarray) -> np.ndarray:
    """(n, 3): how many pixels along each axis become one, for objects of these `radii`."""
    wanted = radii[:, None] / _THICKNESS[patches.ndim] / patches.spacing
    return np.rint(wanted).astype(np.int64).clip(1, patches.extents)


def reduce_patches(patches: Patches, factors: np.ndarray, gaps: np.ndarray) -> Patches:
    """Patches in which a pixel is inside if most of its block is. Pixels in `gaps` stay open."""
    rounding = np.where(patches.cut[:, :, 1], 0, factors // 2)
    small = Patches(
        patches.ndim, (patches.extents + rounding) // factors, patches.sides * factors, patches.cut
    )
    votes = patches.inside.astype(np.float32)
    votes[gaps] = -1e9
    means, everyone = np.zeros(small.inside.size, np.float32), np.arange(len(small))
    fine, coarse = ((each.flat(0 * factors, everyone), each.strides) for each in (patches, small))
    extents = np.minimum(patches.extents, small.extents * factors)
    _add_blocks(votes, *fine, extents, factors, means, *coarse)
    np.greater_equal(means, 0.5, out=small.inside.view(bool))
    same = (factors == 1).all(axis=1)
    here, there = (np.repeat(same, np.diff(each.starts)) for each in (small, patches))
    small.distance[here], small.thickness[same] = patches.distance[there], patches.thickness[same]
    small.measure(np.flatnonzero(~same))
    return small


@kernel
def enlarge(labels: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    """Give each fine pixel the label with the most weight under linear interpolation, if any."""
    found, weights = np.zeros(8, np.int32), np.zeros(8, np.float32)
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
                    if found[c] and total > best:
                        out[z, y, x], best = found[c], total


@subkernel
def _between(fine: int, factor: int, length: int) -> tuple[int, int, float]:
    """The two coarse pixels around a fine one, and the weight of the second."""
    position = min(max((fine + 0.5) / factor - 0.5, 0.0), length - 1.0)
    return int(position), min(int(position) + 1, length - 1), position - int(position)


@kernel
def _draw(
    runs: np.ndarray,
    first: np.ndarray,
    indices: np.ndarray,
    origins: np.ndarray,
    strides: np.ndarray,
    inside: np.ndarray,
) -> None:
    for t in range(len(indices)):
        for r in range(first[indices[t]], first[indices[t] + 1]):
            start = origins[t] + runs[r, 0] * strides[t, 0] + runs[r, 1] * strides[t, 1]
            line = inside[start + runs[r, 2] : start + runs[r, 3]]
            for x in range(line.size):
                line[x] = 1


@kernel
def _mean_distances(
    which: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    inside: np.ndarray,
    distance: np.ndarray,
    means: np.ndarray,
) -> None:
    for t in which:
        mask, values = inside[starts[t] : starts[t + 1]], distance[starts[t] : starts[t + 1]]
        if values[0] > 1e10:  # the clump fills the image, so there is no background to measure from
            values[:] = max(shapes[t, 1], shapes[t, 2]) / 6
        count, total = 0, 0
        for p in range(mask.size):
            count += mask[p]
            total += mask[p] * np.int64(values[p] * np.float32(256))
        means[t] = max(total / 256 / max(count, 1) - 0.35, 0.25)


@kernel
def _add_blocks(
    values: np.ndarray,
    origins: np.ndarray,
    strides: np.ndarray,
    extents: np.ndarray,
    factors: np.ndarray,
    out: np.ndarray,
    out_origins: np.ndarray,
    out_strides: np.ndarray,
) -> None:
    """Add to `out` the mean of each block of `values`."""
    for t in range(len(factors)):
        fz, fy, fx = factors[t, 0], factors[t, 1], factors[t, 2]
        share = np.float32(1 / (fz * fy * fx))
        for z in range(extents[t, 0]):
            for y in range(extents[t, 1]):
                row = values[origins[t] + z * strides[t, 0] + y * strides[t, 1] :]
                target = out_origins[t] + z // fz * out_strides[t, 0] + y // fy * out_strides[t, 1]
                for phase in range(fx):
                    for x in range((extents[t, 2] - phase + fx - 1) // fx):
                        out[np.uint64(target + x)] += share * row[np.uint64(x * fx + phase)]
