"""Progress reports from algorithms to whichever front end is listening."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Takes the task's name, the steps done and the steps in all. It may raise `Cancelled`."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's reports to `listener`, or nowhere if it is None."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int) -> None:
    """Tell the listener how far `task` is. This is also where work gets cancelled."""
    listener = _listener.get()
    if listener is not None:
        listener(task, done, total)


def steps(items: Iterable[T], task: str, total: int) -> Iterator[T]:
    """Yield `items`, with a report before the first and after each."""
    report(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        report(task, done, total)
