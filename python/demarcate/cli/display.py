"""Progress on a terminal, or in the log of a server job."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID

from demarcate.core.progress import listening, log, logging_to

_LOG_INTERVAL = 15.0


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress and the log of the block on standard error."""
    console = Console(stderr=True)
    if not console.is_terminal:
        with listening(_Log()), logging_to(partial(print, file=sys.stderr, flush=True)):
            yield
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars = Progress(*columns, console=console, transient=True)
    with bars, listening(_Bars(bars)), logging_to(partial(console.out, highlight=False)):
        yield


class _Bars:
    """A bar, with the time left, for each task under way."""

    def __init__(self, bars: Progress) -> None:
        self.bars = bars
        self.open: dict[str, TaskID] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        if done < total:
            if task not in self.open:
                self.open[task] = self.bars.add_task(task, total=total, visible=False)
            shown = total > 1 or task == "Files"
            self.bars.update(self.open[task], completed=done, total=total, visible=shown)
        elif task in self.open:
            self.bars.remove_task(self.open.pop(task))


class _Log:
    """A line now and then on a task that is taking long."""

    def __init__(self) -> None:
        self.last = time.monotonic()
        self.started: dict[str, float] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if done >= total:
            self.started.pop(task, None)
        elif total > 1:
            spent = now - self.started.setdefault(task, now)
            if done and spent > _LOG_INTERVAL and now - self.last > _LOG_INTERVAL:
                self.last = now
                left = timedelta(seconds=round(spent / done * (total - done)))
                log(f"{task}: {done:,} of {total:,}, {left} left")
