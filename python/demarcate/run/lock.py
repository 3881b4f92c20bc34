"""Keep a second run out of an output folder."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import locket

from demarcate.core.errors import InputError

PRIVATE = ".demarcate"


@contextmanager
def holding(root: Path, log: Callable[[str], None]) -> Iterator[Path]:
    """Hold `root`, and yield an empty folder for drafts. A run with no result leaves no trace."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Name a folder for the results.")
    existed, private = root.exists(), root / PRIVATE
    private.mkdir(parents=True, exist_ok=True)
    (private / "lock").touch()
    held, drafts = ExitStack(), private / "drafts"
    try:
        held.enter_context(locket.lock_file(str(private / "lock"), timeout=0))
    except locket.LockError:
        raise InputError(f"Another run is writing to {root}. Wait for it.") from None
    except OSError:
        log(f"The file system of {root} has no locks. Start no other run there during this one.")
    try:
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir(exist_ok=True)
        yield drafts
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        held.close()
        if not any(private.glob("records/*.json")):
            shutil.rmtree(private, ignore_errors=True)
            if not existed:
                with suppress(OSError):
                    root.rmdir()
