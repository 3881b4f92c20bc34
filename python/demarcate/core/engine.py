"""Where work runs: in this process, in child processes, or on the user's Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cached_property, partial
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from demarcate import __version__
from demarcate.core.children import Children, ChildrenDied
from demarcate.core.errors import Cancelled, InputError
from demarcate.core.parallel import thread_count
from demarcate.core.progress import log

T = TypeVar("T")
R = TypeVar("R")

_WORTH_WORKERS = 12.0
"""Seconds of work left from which starting worker processes pays."""

_USABLE = 0.75
"""The share of the memory that workers may fill."""

_Pool = tuple[Callable[[Callable[[], Any]], Any], int]
"""What takes a task and gives its future, and how many tasks it is given at a time."""


class Engine(ExitStack):
    """Runs tasks. Local workers start only when asked for, or when the work left is long."""

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        worker_bytes: Callable[[], int] = lambda: 1,
    ) -> None:
        super().__init__()
        self.workers, self.scheduler = workers, scheduler
        self._worker_bytes = worker_bytes
        self._pool: _Pool | None = None

    def attempt(
        self, function: Callable[[T], R], items: Sequence[T]
    ) -> Iterator[tuple[int, R | Exception]]:
        """Yield each item's index with its result or its error, in the order that they finish."""
        done, spent = 0, 0.0
        # The first task runs here and is not timed: it compiles what all workers then load.
        while done < len(items) and not self._needs_workers(done, spent, len(items)):
            start = time.perf_counter()
            result = guarded(function, items[done])
            spent += time.perf_counter() - start if done else 0
            yield done, result
            done += 1
        if done < len(items):
            yield from self._on_workers(function, items, done)

    def _needs_workers(self, done: int, spent: float, total: int) -> bool:
        if self._pool or self.scheduler:
            return True
        if self.workers is not None:
            return self.workers > 1 and total > 1
        left = spent / (done - 1) * (total - done) if done > 1 else 0
        return total - done > 1 and left > _WORTH_WORKERS and self._affordable > 1

    @cached_property
    def _affordable(self) -> int:
        """A worker for each core, or as many as the memory holds.

        The first tasks have run here, so this process shows what a network takes.
        """
        import psutil

        each = max(self._worker_bytes(), psutil.Process().memory_info().rss)
        return max(min(thread_count(), int(_USABLE * memory_here()) // each), 1)

    def _on_workers(
        self, function: Callable[[T], R], items: Sequence[T], first: int
    ) -> Iterator[tuple[int, R | Exception]]:
        submit, at_once = self._pool = self._pool or (
            self._connect(self.scheduler) if self.scheduler else self._start()
        )
        from distributed import KilledWorker

        waiting, running = iter(range(first, len(items))), dict[int, Any]()
        finished: SimpleQueue[int] = SimpleQueue()
        for _ in range(first, len(items)):
            for index in islice(waiting, at_once - len(running)):
                running[index] = submit(partial(_work, __version__, function, items[index]))
                running[index].add_done_callback(lambda _, index=index: finished.put(index))
            try:
                result = running.pop(index := finished.get()).result()
            except (ChildrenDied, KilledWorker):
                result = InputError("Workers died on it, most likely for lack of memory.")
            yield index, result

    def _start(self) -> _Pool:
        count = self.workers or self._affordable
        children = Children(count, max(thread_count() // count, 1))
        return self.enter_context(closing(children)).submit, 4 * count

    def _connect(self, address: str) -> _Pool:
        """Dask takes the credentials for TLS from its own settings."""
        from distributed import Client

        try:
            client = Client(address, timeout=5, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Check that, and Dask's TLS settings."
            ) from None
        self.enter_context(client)
        if not address.startswith(("tls:", "wss:")):
            log(f"{address} has no TLS. Whoever can reach it can run code on its workers.")
        if not client.nthreads():
            log(f"The Dask scheduler at {address} has no workers. Waiting for one.")
        return partial(client.submit, pure=False, fifo_timeout=0), 1024


def memory_here() -> int:
    """The bytes that this Dask worker, or else this machine, container or cluster job, may use."""
    from distributed import get_worker
    from distributed.system import memory_limit

    with suppress(ValueError):  # this is no Dask worker
        return int(get_worker().memory_manager.memory_limit or memory_limit())
    return int(memory_limit())


def _work(version: str, function: Callable[[T], R], item: T) -> R | Exception:
    """One task on a worker, for a run of this `version`."""
    if version != __version__:
        return InputError(f"A worker has Demarcate {__version__}; install {version}.")
    import dask

    # Dask would send each read of a frame back to the scheduler. The setting is not undone, since
    # the worker's other threads share it.
    dask.config.set(scheduler="synchronous")
    return guarded(function, item)


def guarded(function: Callable[[T], R], item: T) -> R | Exception:
    """The result, or the error in its place."""
    try:
        return function(item)
    except Cancelled:
        raise
    except Exception as error:
        return error
