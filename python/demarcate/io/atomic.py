"""Write a file whole or not at all."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from secrets import token_hex

_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)


@contextmanager
def atomically(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """Yield a hidden name, in `drafts` or beside `path`, that becomes `path` if all goes well."""
    draft = (drafts or path.parent) / f".{token_hex(6)}.partial"
    for folder in (path.parent, draft.parent):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        patiently(lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)


def patiently(change: Callable[[], object]) -> None:
    """Rename or delete, and outlast the lock that a virus scanner holds on a file for a moment."""
    for pause in _PAUSES:
        try:
            change()
            return
        except PermissionError:
            time.sleep(pause)
    change()


def new_folder(parent: Path, prefix: str = "") -> Path:
    """A folder for drafts, with the rights that `parent` hands down.

    Those of `tempfile` are the owner's alone, and on Windows so is all that is made in them. The
    name is short because paths there end at 260 characters.
    """
    parent.mkdir(parents=True, exist_ok=True)
    while True:
        with suppress(FileExistsError):
            (folder := parent / (prefix + token_hex(3))).mkdir()
            return folder
