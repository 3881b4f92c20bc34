"""Run a job's tasks on an engine's workers, which share a scratch folder."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np
import zarr

from demarcate.commands.results import result_path
from demarcate.core.engine import Engine
from demarcate.core.progress import steps
from demarcate.objects.clumps import Clumps
from demarcate.pipeline.executor import ArrayStore, Executor, J, R, T

_opened: dict[Path, Any] = {}
"""This process's one open job, under its scratch folder."""
_opening = Lock()


@dataclass(frozen=True)
class Target:
    """Where the results go, and in what chunks they are made."""

    folder: Path
    """A new one. Workers must see it, and its parent, which takes the scratch folder."""
    name: str
    chunk_size: int | None
    """In pixels, or None for chunks that suit the file."""

    def path(self, kind: str, suffix: str) -> Path:
        return result_path(self.folder, kind, self.name, suffix)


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

    def save_clumps(self, name: str, clumps: Clumps) -> None:
        self.save(name, **{part.name: getattr(clumps, part.name) for part in fields(Clumps)})

    def load_clumps(self, name: str) -> Clumps:
        shape, *arrays = self.load(name, *(part.name for part in fields(Clumps)))
        return Clumps(tuple(shape.tolist()), *arrays)

    def volume(self, name: str, shape: tuple[int, ...] | None = None) -> Any:
        if shape is None:
            return zarr.open_array(self.folder / name, mode="r")
        chunks = (1, 1024, 1024) if shape[0] == 1 else (16, 256, 256)
        return zarr.create_array(self.folder / name, shape=shape, chunks=chunks, dtype=np.int32)


class Workers(Executor[J]):
    """Each process opens the job once, for itself."""

    def __init__(self, open_job: Callable[[], J], scratch: Path, engine: Engine) -> None:
        self.open_job, self.scratch, self.engine = open_job, scratch, engine
        self.job, self.at_once = _job(open_job, scratch), 256

    def each(self, task: Callable[[J, T], R], items: Sequence[T], title: str) -> list[R]:
        results = dict(steps(self.finishing(task, items), title, len(items))) if items else {}
        return [results[index] for index in range(len(items))]

    def finishing(self, task: Callable[[J, T], R], items: Sequence[T]) -> Iterator[tuple[int, R]]:
        sent: Callable[[T], R] = partial(_run, self.open_job, self.scratch, task)
        for index, result in self.engine.attempt(sent, items):
            if isinstance(result, Exception):
                raise result
            yield index, result


@contextmanager
def workers_for(open_job: Callable[[], J], target: Target, engine: Engine) -> Iterator[Workers[J]]:
    """The scratch folder is removed afterwards."""
    scratch = target.folder.parent / uuid4().hex
    scratch.mkdir(parents=True)
    try:
        yield Workers(open_job, scratch, engine)
    finally:
        _opened.pop(scratch, None)
        shutil.rmtree(scratch, ignore_errors=True)


def _job(open_job: Callable[[], J], scratch: Path) -> J:
    with _opening:
        if scratch not in _opened:
            _opened.clear()
            _opened[scratch] = job = open_job()
            job.store = Scratch(scratch)
        return _opened[scratch]


def _run(open_job: Callable[[], Any], scratch: Path, task: Callable[..., Any], item: Any) -> Any:
    return task(_job(open_job, scratch), item)
