"""Connected components, held as runs of pixels so that their cost follows their outlines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from demarcate.core.grid import Sides, box_over, extent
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

    @classmethod
    def of(cls, runs: np.ndarray, first: np.ndarray, box: np.ndarray, field: Sides) -> "Clumps":
        """From runs within a `box` of a plane or volume of the shape `field`."""
        (z, y, x, ends), starts = runs.T, first[:-1]
        boxes = np.empty((len(starts), 3, 2), np.int64)
        for axis, (low, high) in enumerate(((z, z + 1), (y, y + 1), (x, ends))):
            boxes[:, axis].T[:] = (
                np.minimum.reduceat(low, starts),
                np.maximum.reduceat(high, starts),
            )
        sizes = np.add.reduceat(ends - x, starts, dtype=np.int64)
        cut = boxes == box_over(field) - box[:, :1]
        cut[:, : 3 - len(field)] = False
        return cls(extent(box)[-len(field) :], runs, first, boxes, sizes, cut)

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
        depth, height, width = (1, *self.shape)[-3:]
        owners = np.repeat(np.arange(len(self)), np.diff(self.first))
        starts = scan_index(self.runs, (depth, height, width))
        starts += owners * ((depth + 1) * (height + 2) * (width + 2))
        stops = starts + (self.runs[:, 3] - self.runs[:, 2])
        # Node r is the space before run r, and node 0 stands for all that lead out of a row.
        spaces = np.flatnonzero(np.diff(starts // (width + 2)) == 0) + 1
        nodes, far = np.zeros(len(starts) + 1, np.int64), 2**62
        nodes[spaces] = spaces
        steps = (width + 2) * np.array([-1, 1, -height - 2, height + 2])[: 2 * self.ndim - 2]
        every = np.append(-far, stops), np.append(starts, far)
        pairs = meeting(stops[spaces - 1] + 1, starts[spaces] - 1, steps, *every)
        pairs = np.column_stack([spaces[pairs[:, 0]], nodes[pairs[:, 1]]])
        return lowest_joined(pairs, len(nodes))[nodes[1:]] - 1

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

    def labels(self) -> np.ndarray:
        """With the clumps numbered from 1."""
        return self.paint(np.arange(1, len(self) + 1))

    def firsts_in(self, image: np.ndarray) -> np.ndarray:
        """The value at each clump's first pixel."""
        return as_volume(image)[*self.runs[self.first[:-1], :3].T]


def find_clumps(regions: np.ndarray) -> Clumps:
    """The components of a bool mask, or those within each label of an int32 image."""
    volume = as_volume(regions)
    runs, values = find_runs(volume)
    lows = scan_index(runs, volume.shape)
    highs, steps = lows + (runs[:, 3] - runs[:, 2]), row_steps(volume.shape)
    pairs = meeting(lows, highs, steps[steps < 0], lows, highs)
    if volume.dtype != bool:
        pairs = pairs.compress(values[pairs[:, 0]] == values[pairs[:, 1]], axis=0)
    lowest = lowest_joined(pairs, len(runs))
    order = stable_order(lowest, len(runs))
    runs, first = runs.take(order, axis=0), np.flatnonzero(np.append(lowest[order] == order, True))
    return Clumps.of(runs, first, box_over(regions.shape), regions.shape)


def find_runs(volume: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The runs of equal non-zero value in scan order, and their values."""
    _, height, width = volume.shape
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
    return runs, values[kept]


def scan_index(points: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where rows of z, y, x come in a scan of a field of `shape` with a rim of one pixel."""
    z, y, x = points.T[:3]
    return ((z + np.int64(1)) * (shape[1] + 2) + y + 1) * (shape[2] + 2) + x + 1


def row_steps(shape: tuple[int, ...]) -> np.ndarray:
    """What takes a `scan_index` to each row around it, and the 0 that leaves it in its own."""
    planes = (-1, 0, 1) if shape[0] > 1 else (0,)
    return (shape[2] + 2) * np.array([z * (shape[1] + 2) + y for z in planes for y in (-1, 0, 1)])


@kernel
def meeting(
    lows: np.ndarray, highs: np.ndarray, steps: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Rows of i and j: span i, moved by one of `steps`, overlaps span j or shares an end with it.

    The spans from `lows` to `highs` follow one another, and so do those from `starts` to `stops`.
    """
    pairs, count = np.empty((len(steps) * (3 * len(lows) + len(starts)), 2), np.int64), 0
    for step in steps:
        first = 0
        for i in range(len(lows)):
            while first < len(starts) and stops[first] < lows[i] + step:
                first += 1
            for j in range(first, len(starts)):
                if starts[j] > highs[i] + step:
                    break
                pairs[count, 0], pairs[count, 1] = i, j
                count += 1
    return pairs[:count]


def stable_order(keys: np.ndarray, most: int) -> np.ndarray:
    """What sorts keys from 0 to `most`. NumPy sorts narrow integers in linear time."""
    return keys.astype(np.min_scalar_type(most)).argsort(kind="stable")


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`counts` consecutive numbers from each of `starts`."""
    return np.arange(counts.sum()) + (starts - counts.cumsum() + counts).repeat(counts)


def best_of_each(groups: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """For each group in rising order, the index of its first member with the most merit."""
    order = np.argsort(-merits, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]


def roots(parents: np.ndarray) -> np.ndarray:
    """Where each chain of indices ends."""
    while (parents != parents[parents]).any():
        parents = parents[parents]
    return parents


def lowest_joined(pairs: np.ndarray, count: int, most: int | None = None) -> np.ndarray:
    """Each node's lowest fellow, when the `pairs` in turn join groups of up to `most` nodes."""
    lowest = np.arange(count)
    _join(pairs, most or count, np.ones_like(lowest), lowest)
    return lowest


@subkernel
def find_root(parent: np.ndarray, node: Any) -> int:
    """The root of `node` in a union-find forest, which is flattened on the way."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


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
