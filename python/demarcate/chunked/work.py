"""What the tasks of one chunked run share: the open input and a scratch folder."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Generic, TypeVar
from uuid import uuid4

import numpy as np

from demarcate.commands.results import result_path
from demarcate.core.engine import Engine
from demarcate.core.progress import steps

S = TypeVar("S", covariant=True)
T = TypeVar("T")
R = TypeVar("R")

_opened: dict[Path, Any] = {}
"""This process's one open input, under its run's scratch folder."""
_opening = Lock()


@dataclass(frozen=True)
class Target:
    """Where the results go, and in what chunks they are made."""

    folder: Path
    name: str
    chunk_size: int | None

    def path(self, kind: str, suffix: str) -> Path:
        return result_path(self.folder, kind, self.name, suffix)


@dataclass(frozen=True)
class Work(Generic[S]):
    """It is small and picklable, and goes to the workers with every task."""

    open_source: Callable[[], S]
    scratch: Path

    @property
    def source(self) -> S:
        """The input, opened once in each process."""
        with _opening:
            if self.scratch not in _opened:
                _opened.clear()
                _opened[self.scratch] = self.open_source()
            return _opened[self.scratch]

    def save(self, name: str, **arrays: Any) -> None:
        """Keep arrays for later tasks. A task that runs twice never leaves half a file."""
        draft = self.scratch / f"{uuid4().hex}.npz"
        np.savez(draft, **arrays)
        draft.replace(self.scratch / f"{name}.npz")

    def load(self, name: str, *keys: str) -> list[np.ndarray]:
        with np.load(self.scratch / f"{name}.npz", allow_pickle=False) as arrays:
            return [arrays[key] for key in keys]


@dataclass(frozen=True)
class Crew(Generic[S]):
    """The parent's side: it hands out tasks."""

    work: Work[S]
    engine: Engine

    def each(self, task: Callable[[Work[S], T], R], items: Sequence[T], title: str) -> list[R]:
        """The results of `task` in the order of `items`."""
        results = dict(steps(self.finishing(task, items), title, len(items)))
        return [results[index] for index in range(len(items))]

    def finishing(
        self, task: Callable[[Work[S], T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R]]:
        """Each item's index and result, as they finish. The first error ends the run."""
        for index, result in self.engine.attempt(partial(task, self.work), items):
            if isinstance(result, Exception):
                raise result
            yield index, result


@contextmanager
def crew_for(open_source: Callable[[], S], parent: Path, engine: Engine) -> Iterator[Crew[S]]:
    """A crew with a scratch folder in `parent`, which is removed afterwards."""
    scratch = parent / uuid4().hex
    scratch.mkdir(parents=True)
    try:
        yield Crew(Work(open_source, scratch), engine)
    finally:
        _opened.pop(scratch, None)
        shutil.rmtree(scratch, ignore_errors=True)
