"""Give the objects that tasks have found, batch by batch, the IDs of a run over the whole image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from demarcate.core.executor import Job
from demarcate.core.grid import Batch
from demarcate.geometry.clumps import Clumps, find_clumps, paint_runs, ranges
from demarcate.geometry.moments import as_volume
from demarcate.objects.index import ClumpIndex
from demarcate.objects.labels import Kept, joined, keep
from demarcate.objects.store import Known, Part


class Partition(NamedTuple):
    """The objects in the box of one batch, numbered from 1, clump after clump."""

    labels: np.ndarray
    known: Known
    """It has no "id". Its "clump" counts the batch's clumps from 1."""

    @property
    def size(self) -> int:
        return len(self.known["clump"])


def numbered(labels: np.ndarray, clumps: Clumps, confidence: np.ndarray) -> Partition:
    """Renumber `labels`, which fill `clumps`, in place and as `split` numbers its objects.

    Each is connected, and label `i + 1` has `confidence[i]`.
    """
    cells, volume = find_clumps(labels), as_volume(labels)
    owners = cells.firsts_in(clumps.paint(np.arange(len(clumps))))
    order = np.argsort(owners, kind="stable")
    sure = confidence[cells.firsts_in(labels) - 1]
    numbers = (np.argsort(order) + 1).astype(np.int32)
    paint_runs(cells.runs, np.repeat(numbers, np.diff(cells.first)), volume)
    counts = np.bincount(owners)[owners[order]]
    return Partition(labels, {"clump": owners[order] + 1, "k": counts, "confidence": sure[order]})


KeptPartition = tuple[Kept, Known]


def kept(job: Job, batch: Batch, partition: Partition) -> KeptPartition:
    """What the batch's task returns."""
    return keep(job, f"objects-{batch.number}", partition.labels, batch.box), partition.known


class Assembly:
    """Gathers parts, field after field. Unless they `restart`, IDs and clumps are counted on."""

    def __init__(self, job: Job, restart: bool = False) -> None:
        self.job, self.restart = job, restart
        self.parts: list[Part] = []
        self._ids = self._clumps = 0

    def add(self, index: ClumpIndex, partitions: Sequence[KeptPartition]) -> None:
        """`partitions` has one for each batch of `index`."""
        for field, batches in index.batches.items():
            found = [partitions[batch.number] for batch in batches]
            counts = np.zeros(len(index.sizes[field]), np.int64)
            for batch, (_, known) in zip(batches, found, strict=True):
                counts[batch.clumps] = np.bincount(known["clump"] - 1, minlength=len(batch.clumps))
            firsts = self._ids + np.cumsum(counts) - counts + 1
            ids = [ranges(firsts[batch.clumps], counts[batch.clumps]) for batch in batches]
            pieces = [(p[0], b.box, n) for p, b, n in zip(found, batches, ids, strict=True)]
            labels = joined(self.job, pieces, field.ndim)
            for batch, (_, known), numbers in zip(batches, found, ids, strict=True):
                clumps = batch.clumps[known["clump"] - 1] + self._clumps + 1
                columns = {"id": numbers, **known, "clump": clumps}
                self.parts.append(Part(field, batch.box, columns, labels))
            if not self.restart:
                self._ids += int(counts.sum())
                self._clumps += int(np.flatnonzero(counts).max(initial=-1)) + 1
