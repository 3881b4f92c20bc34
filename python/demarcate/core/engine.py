"""Where work runs: in this process, in child processes, or on the user's Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from demarcate import __version__
from demarcate.core.children import Children, ChildrenDied
from demarcate.core.errors import Cancelled, InputError
from demarcate.core.parallel import thread_count

if TYPE_CHECKING:
    from distributed import Client

T = TypeVar("T")
R = TypeVar("R")

_WORTH_WORKERS = 12.0
"""Seconds of work left from which starting worker processes pays."""

_USABLE = 0.75
"""The share of the memory that workers may fill."""

_IN_FLIGHT = 1024
_DIED = "Workers died on it, most likely for lack of memory."


class Engine:
    """Runs tasks. Local workers start only when asked for, or when the work left is long."""

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        worker_bytes: Callable[[], int] = lambda: 1,
        log: Callable[[str], None] = lambda line: None,
    ) -> None:
        self.workers, self.scheduler = workers, scheduler
        self._worker_bytes, self._log = worker_bytes, log
        self._client: Client | None = None
        self._children: Children | None = None
        self._exits = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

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
            run = self._on_cluster if self.scheduler else self._on_children
            yield from run(function, items, done)

    def _needs_workers(self, done: int, spent: float, total: int) -> bool:
        if self._children or self.scheduler:
            return True
        if self.workers is not None:
            return self.workers > 1 and total > 1
        left = spent / (done - 1) * (total - done) if done > 1 else 0
        return total - done > 1 and left > _WORTH_WORKERS and self._affordable > 1

    @cached_property
    def _affordable(self) -> int:
        """A worker for each core, or as many as the memory holds."""
        return max(min(thread_count(), int(_USABLE * memory_here()) // self._worker_bytes()), 1)

    def _on_children(
        self, function: Callable[[T], R], items: Sequence[T], first: int
    ) -> Iterator[tuple[int, R | Exception]]:
        if self._children is None:
            count = self.workers or self._affordable
            self._children = Children(count, max(thread_count() // count, 1))
            self._exits.callback(self._children.close)
        indices = {
            self._children.submit(_Task(function, items[index])): index
            for index in range(first, len(items))
        }
        try:
            for future in futures.as_completed(indices):
                try:
                    result = future.result()
                except ChildrenDied:
                    result = InputError(_DIED)
                yield indices.pop(future), result
        finally:
            for future in indices:
                future.cancel()

    def _on_cluster(
        self, function: Callable[[T], R], items: Sequence[T], first: int
    ) -> Iterator[tuple[int, R | Exception]]:
        from distributed import KilledWorker, as_completed

        client = self._client = self._client or self._connect()
        waiting = iter(range(first, len(items)))
        running, indices = as_completed(loop=client.loop), {}

        def submit(count: int) -> None:
            for index in islice(waiting, count):
                task = _Task(function, items[index])
                future = client.submit(task, pure=False, priority=-index)
                indices[future.key] = index
                running.add(future)

        submit(_IN_FLIGHT)
        for future in running:
            try:
                result = future.result()
            except KilledWorker:
                result = InputError(_DIED)
            yield indices.pop(future.key), result
            submit(1)

    def _connect(self) -> "Client":
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout=5, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"No Dask scheduler answers at {self.scheduler}.") from None
        self._exits.enter_context(client)
        if not client.nthreads():
            self._log(f"The Dask scheduler at {self.scheduler} has no workers. Waiting for one.")
        return client


def memory_here() -> int:
    """The bytes that this Dask worker, or else this machine, container or cluster job, may use."""
    from distributed import get_worker
    from distributed.system import memory_limit

    with suppress(ValueError):  # this is no Dask worker
        return int(get_worker().memory_manager.memory_limit or memory_limit())
    return int(memory_limit())


class _Task:
    """A call that Dask treats as opaque, and that checks the worker's version."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        self.function, self.item, self.version = function, item, __version__

    def __call__(self) -> Any:
        if self.version != __version__:
            return InputError(f"A worker has Demarcate {__version__}; install {self.version}.")
        return guarded(self.function, self.item)


def guarded(function: Callable[[T], R], item: T) -> R | Exception:
    """The result, or the error in its place."""
    try:
        return function(item)
    except Cancelled:
        raise
    except Exception as error:
        return error
