"""Who runs a job's tasks, and where they keep what later tasks need.

These are for a job in memory. `chunked.workers` has their kin for processes and a scratch folder.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from demarcate.core.parallel import thread_count, thread_map
from demarcate.objects.clumps import Clumps


class ArrayStore:
    """Named arrays. No task changes those that it has saved or loaded."""

    def __init__(self) -> None:
        self._kept: dict[str, Any] = {}

    def save(self, name: str, **arrays: Any) -> None:
        self._kept[name] = arrays

    def load(self, name: str, *keys: str) -> list[np.ndarray]:
        return [self._kept[name][key] for key in keys]

    def save_clumps(self, name: str, clumps: Clumps) -> None:
        self._kept[name] = clumps

    def load_clumps(self, name: str) -> Clumps:
        return self._kept[name]

    def volume(self, name: str, shape: tuple[int, ...] | None = None) -> Any:
        """An int32 volume that is read and written by boxes. With a `shape`, a new one of zeros."""
        if shape is not None:
            self._kept[name] = np.zeros(shape, np.int32)
        return self._kept[name]


class Job:
    """The open input of a run. Every task gets it as its first argument."""

    store: ArrayStore
    """The executor sets it."""


J = TypeVar("J", bound=Job, covariant=True)
T = TypeVar("T")
R = TypeVar("R")


class Executor(Generic[J]):
    """Runs tasks in this process. So that others can send them away, they hold no pixels."""

    def __init__(self, job: J) -> None:
        self.job, job.store = job, ArrayStore()
        self.at_once = 4 * thread_count()
        """How many tasks keep it busy."""

    def each(self, task: Callable[[J, T], R], items: Sequence[T], title: str) -> list[R]:
        """The results of `task` in the order of `items`. A lone task reports its own progress."""
        if len(items) < 2:
            return [task(self.job, item) for item in items]
        return thread_map(partial(task, self.job), items, title)

    def finishing(self, task: Callable[[J, T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        """Each item's index and result, as they finish. The first error ends the run."""
        return enumerate(task(self.job, item) for item in items)
