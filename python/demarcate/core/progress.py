"""Progress, and lines for a log, from the work to whichever front end is listening."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Takes the task's name, the steps done and the steps in all. It may raise `Cancelled`."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_write: ContextVar[Callable[[str], object] | None] = ContextVar("write", default=warnings.warn)


@contextmanager
def _set(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def listening(listener: Listener | None) -> AbstractContextManager[None]:
    """Send this thread's reports to `listener`, or nowhere if it is None."""
    return _set(_listener, listener)


def logging_to(write: Callable[[str], object] | None) -> AbstractContextManager[None]:
    """Likewise, the lines of `log`."""
    return _set(_write, write)


def log(line: str) -> None:
    """Tell the user something as it happens. Where no front end listens, it is a warning."""
    if write := _write.get():
        write(line)


def report(task: str, done: int, total: int) -> None:
    """Tell the listener how far `task` is. This is also where work gets cancelled."""
    if listener := _listener.get():
        listener(task, done, total)


def steps(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Yield `items`, with a report before the first and after each."""
    report(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(task, done, total)
