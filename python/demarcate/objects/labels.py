"""Where the labels of one plane or volume are kept. Each of these gives any box of them.

A box is as in `core.grid`, and the labels are int32 with the field's own axes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from demarcate.core.errors import InputError
from demarcate.core.executor import Job, Scratch
from demarcate.core.grid import slices
from demarcate.geometry.runs import encode, paint

Labels = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class DenseLabels:
    array: np.ndarray

    def __call__(self, box: np.ndarray) -> np.ndarray:
        return self.array[slices(box, ndim=self.array.ndim)]


@dataclass(frozen=True, eq=False)
class Renumbered:
    """Other labels, of which `old[i]` becomes `new[i]`. `old` rises, and has all of them."""

    labels: Labels
    old: np.ndarray
    new: np.ndarray

    @classmethod
    def of(cls, labels: Labels, old: np.ndarray, new: np.ndarray) -> "Renumbered":
        if not isinstance(labels, Renumbered):
            return cls(labels, old, new)
        return cls(labels.labels, labels.old, renumbered(labels.new, old, new))

    def __call__(self, box: np.ndarray) -> np.ndarray:
        return renumbered(self.labels(box), self.old, self.new)


@dataclass(frozen=True, eq=False)
class RunLabels:
    """Runs in a scratch folder, in pieces that tasks have saved with `keep`."""

    scratch: Scratch
    name: str
    ndim: int

    def __call__(self, box: np.ndarray) -> np.ndarray:
        volume = paint(*self.runs(box), box)
        return volume if self.ndim == 3 else volume[0]

    def runs(self, box: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """All the runs of the pieces that `box` overlaps, and the label of each."""
        names, boxes = self.scratch.load(self.name, "names", "boxes")
        near = ((boxes[..., 0] < box[:, 1]) & (boxes[..., 1] > box[:, 0])).all(axis=1)
        runs, labels = [np.zeros((0, 4), np.int32)], [np.zeros(0, np.int64)]
        for name in names[near].tolist():
            piece, owners = self.scratch.load(name, "runs", "owners")
            runs.append(piece)
            labels.append(self.scratch.load(f"{name}-ids", "ids")[0][owners - 1])
        return np.concatenate(runs), np.concatenate(labels)


Kept = np.ndarray | str
"""Labels from 1 that fill a box, or the name under which they are in the scratch folder."""


def keep(job: Job, name: str, numbers: np.ndarray, box: np.ndarray) -> Kept:
    """What a task returns in place of `numbers`: on a worker, they stay on disk."""
    if not isinstance(job.store, Scratch):
        return numbers
    runs, owners = encode(numbers, box)
    job.store.save(name, runs=runs, owners=owners)
    return name


def joined(job: Job, pieces: Sequence[tuple[Kept, np.ndarray, np.ndarray]], ndim: int) -> Labels:
    """A field's labels from its pieces: each is what was kept, its box, and each number's label."""
    first, _, ids = pieces[0]
    if isinstance(first, np.ndarray):
        numbers = np.arange(1, len(ids) + 1)
        is_same = np.array_equal(ids, numbers)
        return DenseLabels(first if is_same else renumbered(first, numbers, ids))
    assert isinstance(job.store, Scratch)
    used = [piece for piece in pieces if len(piece[2])]
    for name, _, ids in used:
        job.store.save(f"{name}-ids", ids=ids)
    names, boxes = np.array([p[0] for p in used], str), np.reshape([p[1] for p in used], (-1, 3, 2))
    job.store.save(f"{first}-field", names=names, boxes=boxes)
    return RunLabels(job.store, f"{first}-field", ndim)


def renumbered(labels: np.ndarray, old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """With `new[i]` for `old[i]`, and 0 for any other label. `old` rises."""
    highest = int(max(labels.max(initial=0), old.max(initial=0)))
    if highest > max(labels.size, 2**16):
        places = np.searchsorted(old, labels)
        known = np.append(old, -1)[places] == labels
        return np.append(new, 0).astype(np.int32)[places] * known
    table = np.zeros(highest + 1, np.int32)
    table[old] = new
    return table[labels]


def on_border(labels: np.ndarray, count: int, box: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For each label from 0 in `box`, whether it touches a face of the field `whole`."""
    touches, faces = np.zeros(count + 1, bool), (box == whole) & (whole[:, 1:] > 1)
    for axis, side in np.argwhere(faces[-labels.ndim :]).tolist():
        touches[labels.take(-side, axis)] = True
    return touches


def numbered_from_one(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The IDs that occur, and int32 labels in which the i-th of them is i + 1."""
    values = labels[labels != 0]
    if values.size and values.min() < 0:
        raise InputError("Labels cannot be negative. Set the background to 0.")
    if values.max(initial=0) > labels.size:
        ids = np.unique(values).astype(np.int64)
    else:
        ids = np.flatnonzero(np.bincount(values.astype(np.intp)))
    if len(ids) == ids.max(initial=0):
        return ids, np.require(labels, np.int32, ["C", "W"])
    return ids, np.ascontiguousarray(renumbered(labels, ids, np.arange(1, len(ids) + 1)))
