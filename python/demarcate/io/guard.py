"""The one way by which a result takes its place, or leaves it, among the user's files.

An input is never touched. A file is deleted only if its content is exactly what Demarcate wrote
there. Whatever else must make way is moved aside.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path, PureWindowsPath

from pydantic import TypeAdapter

from demarcate.core.errors import InputError
from demarcate.core.progress import log
from demarcate.io.atomic import atomically, new_folder, patiently

SET_ASIDE, PRIVATE = "set-aside", ".demarcate"
"""The folders for what had to make way, and for what a run remembers."""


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
    """Sees every write and every delete below `root`. It logs where files were moved."""

    def __init__(self, root: Path, inputs: Iterable[Path]) -> None:
        self.root = root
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

    def check_free(self, target: Path, overwrite: bool, option: str = "overwrite") -> None:
        """Also refuse a place that is taken, unless the user has set the `option` for that."""
        self.check(target)
        if os.path.lexists(target) and not overwrite:
            advice = f", or set '{option}', which keeps your files in {self.root / SET_ASIDE}"
            raise InputError(f"{target} already exists. Save elsewhere{advice if option else ''}.")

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
            log(f"{place}, and whatever else has to make way, is moved to {aside}")


class Destination:
    """A file or folder that the user named. It is checked before the work, and written after."""

    def __init__(
        self,
        out: Path,
        inputs: Sequence[Path],
        overwrite: bool,
        option: str = "overwrite",
    ) -> None:
        self.out, self.overwrite, self.option = out.expanduser().absolute(), overwrite, option
        self._guards = [Guard(root, inputs) for root in (self.out.parent, self.out)]

    def check(self, name: str, content: bytes | None = None) -> None:
        """`name` is a path below `out`, or empty for `out` itself. Its `content` may be there."""
        if (path := self.out / name).is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        is_there = content is not None and fingerprint(path) == hashlib.sha256(content).hexdigest()
        self._guards[bool(name)].check_free(path, self.overwrite or is_there, self.option)

    def write(self, files: Mapping[str, Callable[[], bytes]]) -> None:
        """Nothing is written unless there is room for all."""
        contents = {name: make() for name, make in files.items()}
        for name, content in contents.items():
            self.check(name, content)
        for name, content in contents.items():
            self._guards[bool(name)].write(self.out / name, content)


class Ledger:
    """Remembers, at `path`, files that are written again and again, and so knows changed ones."""

    def __init__(self, guard: Guard, path: Path) -> None:
        self.guard, self.path = guard, path
        self.written: dict[str, tuple[str, str]] = {}
        """The last two fingerprints of each: a run may be killed before the newer is there."""
        with suppress(OSError, ValueError):
            stored = TypeAdapter(dict[str, tuple[str, str]]).validate_json(path.read_bytes())
            self.written = {file: both for file, both in stored.items() if is_below(file)}

    def untouched(self, file: str) -> str | None:
        """Its fingerprint, if it is as it was written."""
        with self.guard.using(self.guard.root / file) as path:
            return found if (found := fingerprint(path)) in self.written.get(file, ()) else None

    def publish(self, drafts: Path, files: Mapping[str, str]) -> None:
        """Move `files` from `drafts` to their places, and remember the fingerprint of each."""
        self.written |= {file: (self.untouched(file) or "", new) for file, new in files.items()}
        with atomically(self.path, drafts) as path:
            path.write_text(json.dumps(self.written), "ascii")
        for file in files:
            self.guard.put(drafts / file, self.guard.root / file, self.written[file][0])


def is_below(file: str) -> bool:
    """Whether a stored path can only name something in the folder that it is joined to."""
    path = PureWindowsPath(file)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _identity(path: Path) -> object:
    """The same for every spelling of one file, and None where there is none."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino or path.resolve())


def _by_identity(paths: Iterable[Path]) -> set[object]:
    return set(map(_identity, paths)) - {None}
