"""Run compiled code on all cores.

Kernels release the GIL and run on Python threads. Numba's own `parallel=True` is avoided: its
default threading layer aborts the process when two Java threads enter it at once.
"""

import gc
import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from demarcate.core.errors import InputError
from demarcate.core.progress import steps

T = TypeVar("T")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_POOL_NAME = "demarcate-kernel"
_REORDERED = {"reassoc", "contract", "arcp", "nsz"}
_njit = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def kernel(function: F) -> F:
    """Compile `function` on first use, keep the code on disk, and run it without the GIL."""
    return _compiled(function, fastmath=False)


def vector_kernel(function: F) -> F:
    """Like `kernel`, but sums may be reordered, so that loops over floats vectorise."""
    return _compiled(function, fastmath=_REORDERED)


def subkernel(function: F) -> F:
    """For a function that only kernels call, and that makes no array. Python cannot call it.

    It needs no wrapper and counts no references, so it compiles and runs more quickly.
    """
    return cast(F, _njit(function, fastmath=False, no_cpython_wrapper=True, _nrt=False))


def vector_subkernel(function: F) -> F:
    """A `subkernel` whose sums may be reordered."""
    return cast(F, _njit(function, fastmath=_REORDERED, no_cpython_wrapper=True, _nrt=False))


def _compiled(function: F, fastmath: bool | set[str]) -> F:
    compiled: Any = _njit(function, fastmath=fastmath)
    compiled.compile = partial(_without_collection, compiled.compile)
    with suppress(RuntimeError):  # no folder can be written to, so each process compiles anew
        compiled.enable_caching()
        # Numba would check only the kernel's own file, whose code holds that of its callees.
        compiled._cache._cache_file._source_stamp = _source_digest(function.__module__)
        # With Numba's numbered files, workers that compile at once can load each other's code.
        compiled._cache._cache_file._data_name = lambda _: f"{os.urandom(8).hex()}.nbc"
    return cast(F, compiled)


def _without_collection(compile_for: Callable[[T], R], signature: T) -> R:
    """Numba makes so many objects that collecting them as it goes takes a seventh of its time."""
    if not gc.isenabled():
        return compile_for(signature)
    gc.disable()
    try:
        return compile_for(signature)
    finally:
        gc.enable()


@cache
def _source_digest(module: str) -> str:
    """Of a module's source, and of all that it imports from its package, however indirectly."""
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _source(name)
            waiting += imported
    return hashlib.sha256("".join(sources.values()).encode()).hexdigest()


@cache
def _source(module: str) -> tuple[str, list[str]]:
    """A module's text, if it is one, and the names that it imports from its package."""
    package = module.partition(".")[0]
    root = Path(sys.modules[package].__file__ or "").parents[1]
    path = root.joinpath(*module.split(".")).with_suffix(".py")
    text, imported = path.read_text("utf-8") if path.is_file() else "", []
    for origin, names in re.findall(rf"(?m)^from ({package}\S*) import (.*)", text):
        imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
    return text, imported


def thread_count() -> int:
    """The cores that this process may use, or `DEMARCATE_THREADS` where that is set."""
    given = os.environ.get("DEMARCATE_THREADS", "").strip() or str(_CORES)
    if not given.isdecimal() or not int(given):
        raise InputError(
            f"DEMARCATE_THREADS is {given!r}. Set it to a whole number, or unset it for all cores."
        )
    return int(given)


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits the object but not its threads."""
    return ThreadPoolExecutor(threads, _POOL_NAME)


def thread_map(function: Callable[[T], R], items: Sequence[T], task: str) -> list[R]:
    """Apply `function` to `items` on all cores, in order, with progress under the name `task`."""
    threads = thread_count()
    nested = threading.current_thread().name.startswith(_POOL_NAME)
    if threads == 1 or len(items) < 2 or nested:
        return list(steps(map(function, items), task, len(items)))
    futures = [_pool(threads, os.getpid()).submit(function, item) for item in items]
    try:
        return [future.result() for future in steps(futures, task, len(futures))]
    finally:
        for future in futures:
            future.cancel()
