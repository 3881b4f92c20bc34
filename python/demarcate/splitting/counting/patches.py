"""A batch of clumps, each in a padded box of its own, laid end to end in flat arrays.

One kernel call then serves many clumps, and a neighbouring pixel is one flat step away. Large
objects are looked at through larger pixels.
"""

from functools import cache
from typing import NamedTuple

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


class Patches(NamedTuple):
    """Per-patch arrays have three axes, z first. Per-pixel arrays are flat."""

    ndim: int
    unit: np.ndarray
    """(n,): the shortest side of a patch's pixel, over that of the image's."""
    spacing: np.ndarray
    """(n, 3): the pixel's sides in that unit."""
    cut: np.ndarray
    """(n, 3, 2): the faces that are the image border."""
    pad: np.ndarray
    shapes: np.ndarray
    """(n, 3): the size of each clump's box with the margin `pad` around it."""
    strides: np.ndarray
    steps: np.ndarray
    """(n, 8 or 26): the flat step to each of the `neighbours`."""
    starts: np.ndarray
    """(n + 1,): the first pixel of each patch."""
    inside: np.ndarray
    solid: np.ndarray
    """`inside`, continued beyond the image border."""
    distance: np.ndarray
    thickness: np.ndarray
    """The radius of the disc or ball with the patch's mean distance."""

    @classmethod
    def empty(cls, ndim: int, extents: np.ndarray, sides: np.ndarray, cut: np.ndarray) -> "Patches":
        """For boxes of these `extents`, whose pixels have these `sides`."""
        unit = sides[:, -ndim:].min(axis=1)
        spacing = sides / unit[:, None]
        pad = np.maximum(np.ceil(PAD / spacing).astype(np.int64), (1, 2, 2))
        spacing[:, : 3 - ndim], pad[:, : 3 - ndim] = 1, 0
        shapes = extents + 2 * pad
        sizes = shapes[:, ::-1].cumprod(axis=1)[:, ::-1]
        strides, starts = sizes // shapes, np.append(0, sizes[:, 0].cumsum())
        pixels = (np.zeros(starts[-1], kind) for kind in (np.uint8, np.uint8, np.float32))
        layout = pad, shapes, strides, strides @ neighbours(ndim).T, starts
        return cls._make((ndim, unit, spacing, cut, *layout, *pixels, np.zeros(len(unit))))

    @property
    def extents(self) -> np.ndarray:
        return self.shapes - 2 * self.pad

    def owners(self, pixels: np.ndarray) -> np.ndarray:
        """The patch of each of these flat indices, which are in rising order."""
        return np.arange(len(self.unit)).repeat(np.diff(pixels.searchsorted(self.starts)))

    def flat(self, points: np.ndarray, patch: np.ndarray) -> np.ndarray:
        """The flat indices of rows of z, y and x, each within the box of its patch's clump."""
        return self.starts[patch] + np.vecdot(points + self.pad[patch], self.strides[patch])

    def box(self, values: np.ndarray, patch: int) -> np.ndarray:
        """A view of one patch's part of a per-pixel array."""
        return values[self.starts[patch] : self.starts[patch + 1]].reshape(self.shapes[patch])

    def crop(self, values: np.ndarray, patch: int) -> np.ndarray:
        """Likewise, without the margin."""
        z, y, x = self.pad[patch].tolist()
        return self.box(values, patch)[z : -z or None, y:-y, x:-x]

    def measure(self, which: np.ndarray) -> None:
        """Bring `solid`, `distance` and `thickness` in line, after these patches have changed."""
        self.solid[:] = self.inside
        for t, axis, far in np.argwhere(self.cut).tolist():
            layers = self.box(self.solid, t).swapaxes(0, axis)[:: -1 if far else 1]
            layers[: self.pad[t, axis]] = layers[self.pad[t, axis]]
        fill_distances(
            self.solid, self.starts[which], self.shapes[which], self.spacing[which], self.distance
        )
        _measure_thickness(self, which)


def cut_patches(clumps: Clumps, indices: np.ndarray, sides: tuple[float, ...]) -> Patches:
    """The given clumps at the image's own resolution."""
    low, high = clumps.boxes[indices, :, 0], clumps.boxes[indices, :, 1]
    every = np.arange(len(indices))
    pixel = np.full(low.shape, (1.0, *sides)[-3:])
    patches = Patches.empty(clumps.ndim, high - low, pixel, clumps.cut[indices])
    _draw(clumps.runs, clumps.first, indices, patches.flat(-low, every), patches)
    patches.measure(every)
    return patches


def reduce_patches(
    patches: Patches, radii: np.ndarray, gaps: np.ndarray
) -> tuple[Patches, np.ndarray]:
    """Patches for objects of these `radii`, and how many pixels along each axis became one.

    A pixel is inside if most of its block is. Pixels in `gaps` stay open.
    """
    wanted = radii[:, None] / _THICKNESS[patches.ndim] / patches.spacing
    factors = np.rint(wanted).astype(np.int64).clip(1, patches.extents)
    if (factors == 1).all():
        return patches, factors
    rounding = np.where(patches.cut[:, :, 1], 0, factors // 2)
    extents, sides = (patches.extents + rounding) // factors, patches.spacing * factors
    small, same = Patches.empty(patches.ndim, extents, sides, patches.cut), factors.max(axis=1) == 1
    here, there = (same.repeat(np.diff(each.starts)) for each in (small, patches))
    small.inside[here], small.distance[here] = patches.inside[there], patches.distance[there]
    small.thickness[same] = patches.thickness[same]
    votes = patches.inside.astype(np.float32)
    votes[gaps] = -1e9
    for t in np.flatnonzero(~same).tolist():
        sums = patches.crop(votes, t)
        for axis in np.flatnonzero(factors[t] > 1):
            blocks = np.arange(0, sums.shape[axis], factors[t, axis])
            sums = np.add.reduceat(sums, blocks, axis)
        most = sums >= factors[t].prod() / 2
        small.crop(small.inside, t)[:] = most[tuple(map(slice, extents[t]))]
    small.measure(np.flatnonzero(~same))
    return small, factors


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
    runs: np.ndarray, first: np.ndarray, indices: np.ndarray, origins: np.ndarray, patches: Patches
) -> None:
    strides, inside = patches.strides, patches.inside
    for t in range(len(indices)):
        for r in range(first[indices[t]], first[indices[t] + 1]):
            start = origins[t] + runs[r, 0] * strides[t, 0] + runs[r, 1] * strides[t, 1]
            line = inside[start + runs[r, 2] : start + runs[r, 3]]
            for x in range(line.size):
                line[x] = 1


@kernel
def _measure_thickness(patches: Patches, which: np.ndarray) -> None:
    for t in which:
        pixels = slice(patches.starts[t], patches.starts[t + 1])
        mask, values = patches.inside[pixels], patches.distance[pixels]
        if values[0] > 1e10:  # the clump fills the image, so there is no background to measure from
            values[:] = max(patches.shapes[t, 1], patches.shapes[t, 2]) / 6
        count, total = 0, 0
        for p in range(mask.size):
            count += mask[p]
            total += mask[p] * np.int64(values[p] * np.float32(256))
        patches.thickness[t] = max(total / 256 / max(count, 1) - 0.35, 0.25) * (patches.ndim + 1)
