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
        depth, height, width = np.add((1, *self.shape)[-3:], 1).tolist()
        z, y, *ends = self.runs.T
        rows = (np.repeat(np.arange(len(self)) * depth, np.diff(self.first)) + z) * height + y
        starts, stops = (rows * width + x for x in ends)
        # Node r is the space before run r, and node 0 stands for all that lead out of a row.
        nodes, spaces = np.zeros(len(rows) + 1, np.int64), np.flatnonzero(rows[1:] == rows[:-1]) + 1
        nodes[spaces] = spaces
        steps = width * np.array([-1, 1, -height, height])[: 2 * self.ndim - 2, None]
        low = np.searchsorted(starts, stops[spaces - 1] + steps, "right").ravel()
        counts = np.searchsorted(stops, starts[spaces] + steps).ravel() + 1 - low
        pairs = np.repeat(np.tile(spaces, len(steps)), counts), nodes[ranges(low, counts)]
        return lowest_joined(np.column_stack(pairs), len(nodes))[nodes[1:]] - 1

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
    owners = np.arange(len(runs))
    count = _connect(runs, values, row_first, volume.shape[1], owners)
    runs = runs.take(np.argsort(owners, kind="stable"), axis=0)
    first = np.append(0, np.cumsum(np.bincount(owners, minlength=count)))
    (z, y, x, ends), starts = runs.T, first[:-1]
    boxes = np.empty((count, 3, 2), np.int64)
    for axis, (low, high) in enumerate(((z, z + 1), (y, y + 1), (x, ends))):
        boxes[:, axis].T[:] = np.minimum.reduceat(low, starts), np.maximum.reduceat(high, starts)
    sizes = np.add.reduceat(ends - x, starts, dtype=np.int64)
    cut = boxes == np.array([(0, length) for length in volume.shape])
    cut[:, : 3 - regions.ndim] = False
    return Clumps(regions.shape, runs, first, boxes, sizes, cut)


def find_runs(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The runs of equal non-zero value in scan order, their values, and each row's first run."""
    depth, height, width = volume.shape
    flat = np.asarray(volume, bool if volume.dtype == bool else np.int32).reshape(-1)
    begins = np.ones(flat.size + 1, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:-1])
    begins[:: max(width, 1)] = True
    edges = np.flatnonzero(begins)
    values = flat[edges[:-1]].astype(np.int32)
    kept = np.flatnonzero(values != 0)
    runs, rows = np.empty((len(kept), 4), np.int32), edges[kept] // width
    runs[:, 0] = rows // height
    runs[:, 1] = rows - runs[:, 0] * height
    runs[:, 2], runs[:, 3] = edges[kept] - rows * width, edges[kept + 1] - rows * width
    return runs, values[kept], np.searchsorted(rows, np.arange(depth * height + 1))


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`counts` consecutive numbers from each of `starts`."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)


def lowest_joined(pairs: np.ndarray, count: int, most: int | None = None) -> np.ndarray:
    """Each node's lowest fellow, when the `pairs` in turn join groups of up to `most` nodes."""
    roots = np.arange(count)
    _join(pairs, most or count, np.ones_like(roots), roots)
    return roots


@subkernel
def find_root(parent: np.ndarray, node: Any) -> int:
    """The root of `node` in a union-find forest, which is flattened on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _connect(
    runs: np.ndarray, values: np.ndarray, row_first: np.ndarray, height: int, parent: np.ndarray
) -> int:
    """Turn `parent`, which counts the runs, into their components. Returns the number of those."""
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
    return count


@kernel
def _join(pairs: np.ndarray, most: int, sizes: np.ndarray, parent: np.ndarray) -> None:
    for i in range(len(pairs)):
        a, b = find_root(parent, pairs[i, 0]), find_root(parent, pairs[i, 1])
        if a != b and sizes[a] + sizes[b] <= most:
            parent[max(a, b)], sizes[min(a, b)] = min(a, b), sizes[a] + sizes[b]
    for node in range(len(parent)):
        parent[node] = parent[parent[node]]


@kernel
def paint_runs(runs: np.ndarray, values: np.ndarray, volume: np.ndarray) -> None:
    """Give the pixels of each run its value."""
    for run in range(len(runs)):
        line = volume[runs[run, 0], runs[run, 1], runs[run, 2] : runs[run, 3]]
        for x in range(line.size):
            line[x] = values[run]
