"""The `demarcate` command as a process. `python -m demarcate` is the same."""

import gc
import sys
from threading import Timer

_STARTING_SECONDS = 5


def run() -> int:
    """The libraries make many lasting objects, which the collector need not look through."""
    gc.disable()
    timer = Timer(_STARTING_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    from demarcate.cli import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
