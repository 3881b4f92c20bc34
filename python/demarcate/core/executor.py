"""Who runs a job's tasks, and where they keep what later tasks need.

In memory, each field is one tile, tasks are plain calls, and nothing is written. For a file that
stays on disk, the same tasks go to workers, which share a scratch folder.
"""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Generic, TypeVar
from uuid import uuid4

import numpy as np

from demarcate.core.engine import Engine
from demarcate.core.fields import Field
from demarcate.core.grid import Grid
from demarcate.core.image import Image
from demarcate.core.parallel import thread_count, thread_map
from demarcate.core.progress import steps

T = TypeVar("T")
R = TypeVar("R")


class ArrayStore:
    """Named arrays. No task changes those that it has saved or loaded."""

    def __init__(self) -> None:
        self._kept: dict[str, Any] = {}

    def save(self, name: str, **arrays: Any) -> None:
        self._kept[name] = arrays

    def load(self, name: str, *keys: str) -> list[np.ndarray]:
        return [self._kept[name][key] for key in keys]

    def save_record(self, name: str, record: Any) -> None:
        """A dataclass of arrays and tuples."""
        self._kept[name] = record

    def load_record(self, name: str, kind: type[T]) -> T:
        return self._kept[name]

    def volume(self, name: str, shape: tuple[int, ...] | None = None) -> Any:
        """An int32 volume that is read and written by boxes. With a `shape`, a new one of zeros."""
        if shape is not None:
            self._kept[name] = np.zeros(shape, np.int32)
        return self._kept[name]


class Scratch(ArrayStore):
    """Named arrays in a folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, name: str, **arrays: Any) -> None:
        """A task that runs twice never leaves half a file."""
        draft = self.folder / f"{uuid4().hex}.npz"
        np.savez(draft, **arrays)
        draft.replace(self.folder / f"{name}.npz")

    def load(self, name: str, *keys: str) -> list[np.ndarray]:
        with np.load(self.folder / f"{name}.npz", allow_pickle=False) as arrays:
            return [arrays[key] for key in keys]

    def save_record(self, name: str, record: Any) -> None:
        self.save(name, **{part.name: getattr(record, part.name) for part in fields(record)})

    def load_record(self, name: str, kind: Any) -> Any:
        pairs = zip(fields(kind), self.load(name, *(p.name for p in fields(kind))), strict=True)
        return kind(*(a if part.type is np.ndarray else tuple(a.tolist()) for part, a in pairs))

    def volume(self, name: str, shape: tuple[int, ...] | None = None) -> Any:
        import zarr

        if shape is None:
            return zarr.open_array(self.folder / name, mode="r")
        chunks = (1, 1024, 1024) if shape[0] == 1 else (16, 256, 256)
        return zarr.create_array(self.folder / name, shape=shape, chunks=chunks, dtype=np.int32)


class Job:
    """The open input of a command. Every task gets it as its first argument."""

    store: ArrayStore
    """The executor sets it."""


J = TypeVar("J", bound=Job, covariant=True)


class Executor(Generic[J]):
    """Runs tasks in this process. So that others can send them away, they hold no pixels."""

    def __init__(self, job: J) -> None:
        self.job, job.store = job, ArrayStore()
        self.at_once = 4 * thread_count()
        """How many tasks keep it busy."""

    def grids(self, image: Image, fields: Sequence[Field], budget: int) -> list[Grid]:
        """What is worked through in one go: here, each field as one tile."""
        return [Grid.single(image, field) for field in fields]

    def each(self, task: Callable[[J, T], R], items: Sequence[T], title: str) -> list[R]:
        """The results of `task` in the order of `items`. A lone task reports its own progress."""
        if len(items) < 2:
            return [task(self.job, item) for item in items]
        return thread_map(partial(task, self.job), items, title)

    def finishing(self, task: Callable[[J, T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        """Each item's index and result, as they finish. The first error ends the run."""
        return enumerate(task(self.job, item) for item in items)


@dataclass(frozen=True)
class Chunks:
    """How to work through an input that stays on disk."""

    reopen: Callable[[], Any]
    """Gives the request. It is pickled, and called once in each process."""
    engine: Engine
    scratch: Path
    side: int | None
    """In pixels, or None for chunks that suit the file."""


class Workers(Executor[J]):
    """Each process opens the job once, for itself."""

    grid: Grid
    """The one that `grids` gave."""

    def __init__(self, open_job: Callable[[Any], J], chunks: Chunks) -> None:
        self.chunks, self.at_once = chunks, 256
        self._open = partial(_opened_job, open_job, chunks.reopen, chunks.scratch)
        self.job = self._open()

    def grids(self, image: Image, fields: Sequence[Field], budget: int) -> list[Grid]:
        self.grid = Grid.over(image, fields, budget, self.chunks.side)
        return [self.grid]

    def each(self, task: Callable[[J, T], R], items: Sequence[T], title: str) -> list[R]:
        results = dict(steps(self.finishing(task, items), title, len(items))) if items else {}
        return [results[index] for index in range(len(items))]

    def finishing(self, task: Callable[[J, T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        sent: Callable[[T], R] = partial(_run, self._open, task)
        for index, result in self.chunks.engine.attempt(sent, items):
            if isinstance(result, Exception):
                raise result
            yield index, result


def executor_for(open_job: Callable[[Any], J], request: Any, chunks: Chunks | None) -> Executor[J]:
    """`open_job` makes the job of a request."""
    return Executor(open_job(request)) if chunks is None else Workers(open_job, chunks)


@contextmanager
def in_chunks(
    reopen: Callable[[], Any], engine: Engine, drafts: Path, side: int | None
) -> Iterator[Chunks]:
    """With a scratch folder in `drafts`, which the workers must see. It is removed afterwards."""
    (scratch := drafts / uuid4().hex).mkdir(parents=True)
    try:
        yield Chunks(reopen, engine, scratch, side)
    finally:
        _opened.pop(scratch, None)
        shutil.rmtree(scratch, ignore_errors=True)


_opened: dict[Path, Any] = {}
"""This process's one open job, under its scratch folder."""
_opening = Lock()


def _opened_job(open_job: Callable[[Any], J], reopen: Callable[[], Any], scratch: Path) -> J:
    with _opening:
        if scratch not in _opened:
            _opened.clear()
            _opened[scratch] = job = open_job(reopen())
            job.store = Scratch(scratch)
        return _opened[scratch]


def _run(open_job: Callable[[], Any], task: Callable[..., Any], item: Any) -> Any:
    return task(open_job(), item)
