"""Local worker processes, which are reached over pipes alone.

A local Dask cluster would run any code that another user of the machine sent to its ports. Behind
TLS it does not, but there one broken connection can take others in that process with it.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.process import BaseProcess
from queue import SimpleQueue
from typing import Any

import cloudpickle

_TRIES = 3
_SAFE_PATH = "PYTHONSAFEPATH"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class ChildrenDied(Exception):
    """Every process that was given a task died on it."""


class Children:
    """`count` processes of `threads` threads. One that dies is replaced, and its task run again."""

    def __init__(self, count: int, threads: int) -> None:
        self._threads, self._closed, self._lock = threads, False, threading.Lock()
        self._waiters = ThreadPoolExecutor(count, "demarcate-child")
        self._processes: list[BaseProcess] = []
        self._idle: SimpleQueue[Any] = SimpleQueue()
        for _ in range(count):
            self._idle.put(self._start())

    def submit(self, task: Callable[[], Any]) -> Future[Any]:
        """`task` returns its errors rather than raising them."""
        return self._waiters.submit(self._call, task)

    def close(self) -> None:
        """Stop at once: whatever still runs is wanted by nobody."""
        with self._lock:
            self._closed = True
        self._waiters.shutdown(wait=False, cancel_futures=True)
        for process in self._processes:
            process.kill()
            process.join()
        self._waiters.shutdown()

    def _start(self) -> Any:
        """A pipe to a new child; after `close`, a broken one."""
        context = multiprocessing.get_context("spawn")
        near, far = context.Pipe()
        with self._lock, far:
            if not self._closed:
                process = context.Process(target=_serve, args=(far, self._threads), daemon=True)
                # Or else it would import from the current folder, where others may put modules.
                before, os.environ[_SAFE_PATH] = os.environ.get(_SAFE_PATH, ""), "1"
                process.start()
                os.environ[_SAFE_PATH] = before
                self._processes.append(process)
        return near

    def _call(self, task: Callable[[], Any]) -> Any:
        message, pipe = cloudpickle.dumps(task), self._idle.get()
        try:
            for _ in range(_TRIES):
                try:
                    pipe.send_bytes(message)
                    return cloudpickle.loads(pipe.recv_bytes())
                except (EOFError, OSError):
                    pipe.close()
                    pipe = self._start()
            raise ChildrenDied
        finally:
            self._idle.put(pipe)


def _serve(pipe: Any, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl+C ends
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"), DEMARCATE_THREADS=str(threads))
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while True:
        try:
            task = pipe.recv_bytes()
        except EOFError:
            return
        pipe.send_bytes(cloudpickle.dumps(cloudpickle.loads(task)()))


def _end_with_parent() -> None:
    """A killed run must leave nothing behind that still writes to its folder."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
