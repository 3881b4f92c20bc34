"""The one way by which a result takes its place, or leaves it, among the user's files.

An input is never touched. A file is deleted only if its content is exactly what Demarcate wrote
there. Whatever else must make way is moved aside.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from demarcate.core.errors import InputError
from demarcate.io.atomic import new_folder, patiently

SET_ASIDE = "set-aside"


def fingerprint(path: Path) -> str:
    """A hash of a file's content, or of all that a folder holds. Empty if nothing is there."""
    if path.is_symlink():
        return "link"
    if path.is_dir():
        entries = [(entry.name, fingerprint(entry)) for entry in sorted(path.iterdir())]
        return hashlib.sha256(ascii(entries).encode()).hexdigest()
    if not path.exists():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Guard:
    """Sees every write and every delete below `root`. `log` hears where files were moved."""

    def __init__(self, root: Path, inputs: Iterable[Path], log: Callable[[str], None]) -> None:
        self.root, self.log = root, log
        paths = {way for path in inputs for way in (path.absolute(), path.resolve())}
        self._inputs = _by_identity(paths)
        self._holders = _by_identity({folder for path in paths for folder in path.parents})
        self._aside: Path | None = None

    def check(self, target: Path) -> None:
        """Refuse a place that is an input, lies in one, or holds one."""
        if any(_identity(place) in self._inputs for place in (target, *target.parents)):
            raise InputError(f"{target} is an input of this run. Save the results elsewhere.")
        if _identity(target) in self._holders:
            raise InputError(f"{target} holds an input of this run. Save the results elsewhere.")

    def put(self, draft: Path, target: Path, written: str | None = None) -> None:
        """Move `draft` to `target`. `written` is the fingerprint that Demarcate left there."""
        self.check(target)
        with self.using(target):
            found = fingerprint(target)
            if found and found == fingerprint(draft):
                return
            # A file that is replaced in one step is never missing.
            if found and not (found == written and target.is_file() and draft.is_file()):
                self.clear(target, written)
            target.parent.mkdir(parents=True, exist_ok=True)
            patiently(lambda: draft.replace(target))

    def write(self, target: Path, content: bytes) -> None:
        """Write a file whole. Another of that name is moved aside."""
        folder = new_folder(target.parent, ".draft-")
        try:
            (draft := folder / "file").write_bytes(content)
            self.put(draft, target)
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def clear(self, target: Path, written: str | None = None) -> None:
        """Delete `target` if its fingerprint is still `written`, or else move it aside."""
        if not os.path.lexists(target):
            return
        self.check(target)
        with self.using(target):
            if written is None or fingerprint(target) != written:
                self._set_aside(target)
            elif target.is_dir():
                patiently(lambda: shutil.rmtree(target))
            else:
                patiently(target.unlink)

    @contextmanager
    def using(self, target: Path) -> Iterator[Path]:
        """Say which file to close, where Windows denies access to one that is open in Excel."""
        try:
            yield target
        except PermissionError:
            raise InputError(
                f"{target} is open in another program, or may not be written. Close it, and run "
                "the same command again: finished results are kept."
            ) from None

    def _set_aside(self, target: Path) -> None:
        place = target.relative_to(self.root)
        aside = self._aside
        if aside is None or os.path.lexists(aside / place):
            now = datetime.now().strftime("%Y-%m-%d_%H%M%S")
            names = (self.root / SET_ASIDE / f"{now}{f'_{n}' * (n > 1)}" for n in count(1))
            aside = next(name for name in names if not name.exists())
        (aside / place).parent.mkdir(parents=True, exist_ok=True)
        patiently(lambda: target.replace(aside / place))
        if aside != self._aside:
            self._aside = aside
            self.log(f"{place}, and whatever else has to make way, is moved to {aside}")


def _identity(path: Path) -> object:
    """The same for every spelling of one file, and None where there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino or path.resolve())


def _by_identity(paths: Iterable[Path]) -> set[object]:
    return set(map(_identity, paths)) - {None}
