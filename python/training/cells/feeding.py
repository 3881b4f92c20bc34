"""Keep a GPU busy: many processes draw batches, and each batch is shown in several turns."""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from demarcate.teaching.batches import TrainingBatch

_APART = 50
"""The steps between two showings of one batch."""


class _Batches(IterableDataset):
    def __init__(self, source: Callable[[int], Callable[[], TrainingBatch]]) -> None:
        self.source = source

    def __iter__(self) -> Iterator[list[Tensor]]:
        worker = get_worker_info()
        draw = self.source(worker.id if worker else 0)
        while True:
            yield [torch.from_numpy(part).half() for part in draw()]


def fed(
    source: Callable[[int], Callable[[], TrainingBatch]],
    workers: int,
    showings: int,
    device: torch.device,
) -> Iterator[list[Tensor]]:
    """The parts of larger batches. `source` takes a worker's number, and gives what draws its."""
    loader = DataLoader(
        _Batches(source), None, num_workers=workers, pin_memory=device.type == "cuda"
    )
    recent: deque[list[Tensor]] = deque(maxlen=_APART * showings)
    for step, batch in enumerate(loader):
        recent.append([part.to(device, non_blocking=True) for part in batch])
        ages = np.arange(showings) * _APART % len(recent)
        chosen = [
            turned(recent[-1 - age], step - age + 3 * k) for k, age in enumerate(ages.tolist())
        ]
        near = len(batch[1])
        inputs, pixels, *blocks = zip(*chosen, strict=True)
        ordered = [
            [p[:near] for p in part] + [p[near:] for p in part] for part in (inputs, *blocks)
        ]
        ordered.insert(1, list(pixels))
        yield [torch.cat(parts).float() for parts in ordered]


def turned(batch: list[Tensor], way: int) -> list[Tensor]:
    """The parts of a `TrainingBatch`, mirrored and transposed in one of the eight ways."""
    inputs, pixels, cover, *rest = batch
    axes = [axis for axis in (2, 3) if way >> (axis - 2) & 1]
    inputs, pixels, cover = (part.flip(axes) for part in (inputs, pixels, cover))
    for axis in axes:
        pixels[:, axis - 1].neg_()
    if way & 4:
        pixels = torch.cat([pixels[:, :1], pixels[:, 1:3].flip(1), pixels[:, 3:]], dim=1)
        inputs, pixels, cover = (part.transpose(2, 3) for part in (inputs, pixels, cover))
    return [inputs, pixels, cover, *rest]
