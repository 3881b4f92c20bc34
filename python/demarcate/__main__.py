"""The `demarcate` command as a process. `python -m demarcate` is the same."""

import gc
import os
import sys
import time
from threading import Thread

_STARTING_SECONDS = 4
"""Of processor time."""


def run() -> int:
    """The libraries make many lasting objects, which the collector need not look through."""
    gc.disable()
    Thread(target=_collect_once_started, daemon=True).start()
    from demarcate.cli import main

    status = main()
    if "jpype" in sys.modules:
        # A thread of Java's that calls Python while that shuts down would abort the process.
        sys.stdout.flush()
        os._exit(status)
    gc.freeze()
    return status


def _collect_once_started() -> None:
    while time.process_time() < _STARTING_SECONDS:
        time.sleep(0.5)
    gc.enable()


if __name__ == "__main__":
    sys.exit(run())
