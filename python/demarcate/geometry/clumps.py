"""Connected components, held as runs of pixels so that their cost follows their outlines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from demarcate.core.parallel import kernel, subkernel
from demarcate.geometry.moments import as_volume


@dataclass(frozen=True, eq=False)
class Clumps:
    """The 8- or 26-connected components of an image, numbered from 0 in scan order.

    Every array has three axes, z first; a plane is a volume of one slice.
    """

    shape: tuple[int, ...]
    """The image's own shape, 2-D or 3-D."""
    runs: np.ndarray
    """(m, 4): z, y, first x, and the x after the last; ordered by clump."""
    first: np.ndarray
    """(n + 1,): clump `i` owns `runs[first[i]:first[i + 1]]`."""
    boxes: np.ndarray
    """(n, 3, 2): start and stop along each axis."""
    sizes: np.ndarray
    """(n,): pixel counts."""
    cut: np.ndarray
    """(n, 3, 2): which faces of each box lie on the image border."""

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def holes(self) -> np.ndarray:
        """For each run, the hole of its clump that follows it in its row, or -1.

        A hole is known by the first run that it follows.
        """
        return _find_holes(self.runs, self.first, self.boxes, self.ndim)

    def box(self, index: int) -> tuple[slice, ...]:
        """Where a clump lies in the image."""
        return tuple(slice(*ends) for ends in self.boxes[index, -self.ndim :].tolist())

    def crop(self, index: int) -> np.ndarray:
        """The mask of one clump within its box."""
        low, high = self.boxes[index].T
        runs = self.runs[self.first[index] : self.first[index + 1]] - low[[0, 1, 2, 2]]
        inside = np.zeros(high - low, np.int32)
        paint_runs(runs.astype(np.int32), np.ones(len(runs), np.int32), inside)
        return inside.reshape(inside.shape[-self.ndim :]) > 0

    def paint(self, values: np.ndarray) -> np.ndarray:
        """An int32 image in which each clump has its value."""
        image = np.zeros(self.shape, np.int32)
        per_run = np.repeat(values.astype(np.int32), np.diff(self.first))
        paint_runs(self.runs, per_run, as_volume(image))
        return image


def find_clumps(regions: np.ndarray) -> Clumps:
    """The components of a bool mask, or those within each label of an int32 image."""
    volume = as_volume(regions)
    runs, values, row_first = find_runs(volume)
    runs, first, boxes, sizes = _gather(runs, *_connect(runs, values, row_first, volume.shape[1]))
    cut = boxes == np.array([(0, length) for length in volume.shape])
    cut[:, : 3 - regions.ndim] = False
    return Clumps(regions.shape, runs, first, boxes, sizes, cut)


def find_runs(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs of equal non-zero value in scan order, their values, and each row's first run."""
    flat = np.require(volume, bool if volume.dtype == bool else np.int32, ["C", "W"]).reshape(-1)
    return _encode(flat.view(np.uint8) if flat.dtype == bool else flat, np.array(volume.shape))


@subkernel
def find_root(parent: np.ndarray, node: Any) -> int:
    """The root of `node` in a union-find forest, which is flattened on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _encode(flat: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rows, width = shape[0] * shape[1], shape[2]
    most, later = rows, flat[1:]
    for p in range(later.size):
        most += (later[p] != flat[p]) & (later[p] != 0)
    runs, values = np.empty((most, 4), np.int32), np.empty(most, np.int32)
    row_first = np.zeros(rows + 1, np.int64)
    count = 0
    for row in range(rows):
        line = flat[row * width : (row + 1) * width]
        current = 0
        for x in range(width):
            if line[x] != current:
                if current != 0:
                    runs[count - 1, 3] = x
                current = line[x]
                if current != 0:
                    runs[count, 0], runs[count, 1] = row // shape[1], row % shape[1]
                    runs[count, 2], runs[count, 3], values[count] = x, width, current
                    count += 1
        row_first[row + 1] = count
    return runs[:count], values[:count], row_first


@kernel
def _connect(
    runs: np.ndarray, values: np.ndarray, row_first: np.ndarray, height: int
) -> tuple[np.ndarray, int]:
    """The component of each run, and the number of components."""
    parent = np.empty(len(runs), np.int64)
    for run in range(len(runs)):
        parent[run] = run
    for row in range(len(row_first) - 1):
        z, y = row // height, row % height
        for dz, dy in ((0, -1), (-1, 0), (-1, -1), (-1, 1)):
            if z + dz < 0 or not 0 <= y + dy < height:
                continue
            earlier = row + dz * height + dy
            start, stop = row_first[earlier], row_first[earlier + 1]
            for run in range(row_first[row], row_first[row + 1]):
                while start < stop and runs[start, 3] < runs[run, 2]:
                    start += 1
                for other in range(start, stop):
                    if runs[other, 2] > runs[run, 3]:
                        break
                    if values[other] == values[run]:
                        a, b = find_root(parent, run), find_root(parent, other)
                        parent[max(a, b)] = min(a, b)
    count = 0
    for run in range(len(runs)):  # a parent precedes its children, so it is numbered already
        if parent[run] == run:
            parent[run] = count
            count += 1
        else:
            parent[run] = parent[parent[run]]
    return parent, count


@kernel
def _gather(
    runs: np.ndarray, owner: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sort runs by clump, and find each clump's box and size."""
    first, filled = np.zeros(count + 1, np.int64), np.zeros(count, np.int64)
    boxes, sizes = np.zeros((count, 3, 2), np.int64), np.zeros(count, np.int64)
    for i in owner:
        first[i + 1] += 1
    for i in range(count):
        first[i + 1] += first[i]
    ordered = np.empty((len(runs), 4), np.int32)
    for run in range(len(runs)):
        i = owner[run]
        for axis in range(3):
            low, high = runs[run, axis], runs[run, 3] if axis == 2 else runs[run, axis] + 1
            boxes[i, axis, 0] = min(boxes[i, axis, 0], low) if filled[i] else low
            boxes[i, axis, 1] = max(boxes[i, axis, 1], high)
        for column in range(4):
            ordered[first[i] + filled[i], column] = runs[run, column]
        filled[i] += 1
        sizes[i] += runs[run, 3] - runs[run, 2]
    return ordered, first, boxes, sizes


@kernel
def _find_holes(runs: np.ndarray, first: np.ndarray, boxes: np.ndarray, ndim: int) -> np.ndarray:
    """Join the spaces between runs by faces. Node 0 is the outside; node r + 1 follows run r."""
    parent = np.zeros(len(runs) + 1, np.int64)
    for i in range(len(boxes)):
        spaces = 0
        for r in range(first[i], first[i + 1] - 1):
            if runs[r, 0] == runs[r + 1, 0] and runs[r, 1] == runs[r + 1, 1]:
                parent[r + 1], spaces = r + 1, spaces + 1
        for dz, dy in ((0, -1), (0, 1), (-1, 0), (1, 0)):
            if not spaces or (dz and ndim == 2):
                break
            other, last = first[i], first[i + 1] - 1
            for r in range(first[i], last):
                if not parent[r + 1]:
                    continue
                z, y, start, stop = runs[r, 0] + dz, runs[r, 1] + dy, runs[r, 3], runs[r + 1, 2]
                while other < last and (
                    runs[other + 1, 0] < z
                    or (runs[other + 1, 0] == z and runs[other + 1, 1] < y)
                    or (
                        runs[other + 1, 0] == z
                        and runs[other + 1, 1] == y
                        and runs[other + 1, 2] <= start
                    )
                ):
                    other += 1
                if runs[other, 0] != z or runs[other, 1] != y or runs[other, 2] > start:
                    parent[find_root(parent, r + 1)] = 0
                    continue
                for k in range(other, last + 1):
                    if runs[k, 0] != z or runs[k, 1] != y or runs[k, 3] >= stop:
                        break
                    a, b = find_root(parent, r + 1), find_root(parent, k + 1)
                    parent[max(a, b)] = min(a, b)
    holes = np.empty(len(runs), np.int64)
    for r in range(len(runs)):
        holes[r] = find_root(parent, r + 1) - 1
    return holes


@kernel
def paint_runs(runs: np.ndarray, values: np.ndarray, volume: np.ndarray) -> None:
    """Give the pixels of each run its value."""
    for run in range(len(runs)):
        line = volume[runs[run, 0], runs[run, 1], runs[run, 2] : runs[run, 3]]
        for x in range(line.size):
            line[x] = values[run]
