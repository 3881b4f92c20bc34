"""A batch of clumps, each in a padded box of its own, laid end to end in flat arrays.

One kernel call then serves many clumps, and a neighbouring pixel is one flat step away.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.clumps import Clumps
from demarcate.geometry.distance import fill_distances

PAD = 4
"""The margin around a clump, in units of the pixel's shortest side."""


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
        self.solid = np.zeros(self.starts[-1], np.uint8)
        """`inside`, continued beyond the image border."""
        self.distance = np.empty(self.starts[-1], np.float32)
        self.thickness = np.zeros(len(self))
        """The radius of the disc or ball with the patch's mean distance."""

    def __len__(self) -> int:
        return len(self.extents)

    @cached_property
    def steps(self) -> np.ndarray:
        """(n, 8 or 26): the flat step to each of the `neighbours`."""
        strides = np.ones_like(self.shapes)
        strides[:, 0], strides[:, 1] = self.shapes[:, 1] * self.shapes[:, 2], self.shapes[:, 2]
        return strides @ neighbours(self.ndim).T

    def crop(self, values: np.ndarray, patch: int) -> np.ndarray:
        """A view of one patch's part of a per-pixel array, without the margin."""
        box = values[self.starts[patch] : self.starts[patch + 1]].reshape(self.shapes[patch])
        (z, y, x), (depth, height, width) = self.pad[patch], self.extents[patch]
        return box[z : z + depth, y : y + height, x : x + width]

    def measure(self, which: np.ndarray) -> None:
        """Bring `solid`, `distance` and `thickness` of these patches in line with `inside`."""
        _measure(
            which, self.starts, self.shapes, self.pad, self.cut, self.spacing, self.inside,
            self.solid, self.distance, self.thickness,
        )  # fmt: skip
        self.thickness[which] *= self.ndim + 1


def cut_patches(clumps: Clumps, indices: np.ndarray, sides: np.ndarray) -> Patches:
    """The given clumps at the image's own resolution."""
    low, high = clumps.boxes[indices, :, 0], clumps.boxes[indices, :, 1]
    patches = Patches(clumps.ndim, high - low, np.tile(sides, (len(low), 1)), clumps.cut[indices])
    origins = low - patches.pad
    _draw(
        clumps.runs, clumps.first, indices, origins, patches.starts, patches.shapes, patches.inside
    )
    patches.measure(np.arange(len(patches)))
    return patches


@subkernel
def coordinates(index: int, shape: np.ndarray) -> tuple[int, int, int]:
    """z, y and x of a flat index within one patch."""
    row = index // shape[2]
    return row // shape[1], row % shape[1], index - row * shape[2]


@kernel
def _draw(
    runs: np.ndarray,
    first: np.ndarray,
    indices: np.ndarray,
    origins: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    inside: np.ndarray,
) -> None:
    for t in range(len(indices)):
        for r in range(first[indices[t]], first[indices[t] + 1]):
            row = (runs[r, 0] - origins[t, 0]) * shapes[t, 1] + runs[r, 1] - origins[t, 1]
            start = starts[t] + row * shapes[t, 2] - origins[t, 2]
            line = inside[start + runs[r, 2] : start + runs[r, 3]]
            for x in range(line.size):
                line[x] = 1


@kernel
def _measure(
    which: np.ndarray,
    starts: np.ndarray,
    shapes: np.ndarray,
    pad: np.ndarray,
    cut: np.ndarray,
    spacing: np.ndarray,
    inside: np.ndarray,
    solid: np.ndarray,
    distance: np.ndarray,
    mean_distances: np.ndarray,
) -> None:
    for t in which:
        low, high = starts[t], starts[t + 1]
        mask, patch, values = inside[low:high], solid[low:high], distance[low:high]
        for p in range(patch.size):
            patch[p] = mask[p]
        _continue(patch, shapes[t], pad[t], cut[t])
        fill_distances(patch, shapes[t], spacing[t], values)
        if values[0] > 1e10:  # the clump fills the image, so there is no background to measure from
            values[:] = max(shapes[t, 1], shapes[t, 2]) / 6
        count, total = 0, 0
        for p in range(mask.size):
            count += mask[p]
            total += mask[p] * np.int64(values[p] * np.float32(256))
        mean_distances[t] = max(total / 256 / max(count, 1) - 0.35, 0.25)


@subkernel
def _continue(patch: np.ndarray, shape: np.ndarray, pad: np.ndarray, cut: np.ndarray) -> None:
    """Repeat each face on the image border through its margin."""
    stride = 1
    for axis in range(2, -1, -1):
        length, margin = shape[axis], pad[axis]
        for side in range(2):
            if not cut[axis, side]:
                continue
            face, outward = (length - margin - 1, stride) if side else (margin, -stride)
            for block in range(face * stride, patch.size, length * stride):
                for k in range(1, margin + 1):
                    for p in range(block, block + stride):
                        patch[p + k * outward] = patch[p]
        stride *= length
